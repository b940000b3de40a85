import pMap from "p-map";
import { NAMESPACES, policiesPath } from "../../src/cluster/paths.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { allPolicies, namespaceManifests } from "../../src/manifests/stack.ts";
import { stackModel } from "../../src/model/stack.ts";
import { median } from "./measure.ts";
import { previews, Rig, TARGET, UP } from "./rig.ts";
import { atMost, type Section, seconds } from "./section.ts";

const JOINERS = 5000;

async function upAndDestroy(rig: Rig): Promise<number> {
  const runs = [];
  for (let turn = 0; turn < 3; turn++) {
    const [up, destroy] = [
      await rig.time("pulumi", UP),
      await rig.time("pulumi", ["destroy", "--yes", "--skip-preview"]),
    ];
    runs.push({ seconds: up.seconds + destroy.seconds });
  }
  return median(runs).seconds;
}

/** Writes what other stacks would have, straight to the API server. */
async function addJoiners({ cluster: { client } }: Rig): Promise<void> {
  const config = parseConfig({ external: ["payments"], namespaces: previews(JOINERS, 1) }, () => ({ file: "" }));
  const others = stackModel("nsjoin/others", config);
  const create = async (namespace: (typeof others.namespaces)[number]) => {
    const manifests = namespaceManifests(namespace, others);
    await client.create(NAMESPACES, manifests.namespace);
    for (const policy of allPolicies(manifests)) await client.create(policiesPath(namespace.name), policy);
  };
  await pMap(others.namespaces, create, { concurrency: 16 });
}

export const joiners: Section = {
  name: "joiners",
  description: "up and destroy of a one-preview stack, when its target has 5,000 joiners and when it has none",
  run: (scratch) =>
    Rig.use(scratch, async (rig) => {
      await rig.stack("platform", TARGET);
      await rig.sandbox.run("pulumi", UP);
      await rig.stack("preview", previews(1), ["payments"]);
      const alone = await upAndDestroy(rig);
      await addJoiners(rig);
      const crowded = await upAndDestroy(rig);
      return [
        { name: "no other joiners", value: seconds(alone) },
        { name: "5,000 joiners", value: seconds(crowded) },
        atMost("slower by", crowded / alone, 1.2),
      ];
    }),
};
