import pMap from "p-map";
import { NAMESPACES, namespacePath, policiesPath } from "../../src/kube/paths.ts";
import { parseConfig } from "../../src/stack/config/parse.ts";
import { stackModel } from "../../src/stack/config/stack-model.ts";
import { allPolicies, namespaceManifests } from "../../src/stack/manifests/stack.ts";
import { median } from "./measure.ts";
import { DESTROY, previews, Rig, TARGET, UP, waitUntil } from "./rig.ts";
import { atMost, number, type Section, seconds, sized } from "./section.ts";

const JOINERS = sized(5000);

/**
 * Each turn has a name of its own, as pull requests do. The namespace controller waits five seconds before it acts on a
 * deletion, but only by chance on that of a name that it has just dealt with.
 */
async function upAndDestroy(rig: Rig, first: number): Promise<{ seconds: number; up: number }> {
  const runs = [];
  for (let turn = 0; turn < sized(3); turn++) {
    rig.declare("preview", previews(1, first + turn));
    const up = await rig.time("pulumi", UP);
    const destroy = await rig.time("pulumi", DESTROY);
    runs.push({ seconds: up.seconds + destroy.seconds, up: up.seconds });
  }
  return median(runs);
}

/** Writes what other stacks would have, straight to the API server. */
async function addJoiners({ cluster: { client } }: Rig): Promise<void> {
  const { config } = parseConfig({ external: ["payments"], namespaces: previews(JOINERS) }, () => ({ file: "" }));
  const others = stackModel("nsjoin/others", config);
  const create = async (namespace: (typeof others.namespaces)[number]) => {
    const manifests = namespaceManifests(namespace, others);
    await client.create(NAMESPACES, manifests.namespace);
    for (const policy of allPolicies(manifests)) await client.create(policiesPath(namespace.name), policy);
  };
  await pMap(others.namespaces, create, { concurrency: 16 });
  const lastAccount = `${namespacePath(`pr-${JOINERS - 1}`)}/serviceaccounts/default`;
  await waitUntil("the controllers have caught up", () => client.get(lastAccount));
}

export const joiners: Section = {
  name: "joiners",
  description: "up and destroy of a one-preview stack, when its target has 5,000 joiners and when it has none",
  run: (scratch) =>
    Rig.use(scratch, async (rig) => {
      await rig.stack("platform", "separate", TARGET);
      await rig.time("pulumi", UP);
      await rig.stack("preview", "separate", previews(1), ["payments"]);
      const alone = await upAndDestroy(rig, JOINERS);
      await addJoiners(rig);
      const crowded = await upAndDestroy(rig, 2 * JOINERS);
      return [
        {
          name: "`up` and `destroy` of a one-preview stack, median of 3",
          value: `${seconds(alone.seconds)}, of which up ${seconds(alone.up)}`,
        },
        {
          name: `when its target has ${number(JOINERS)} joiners`,
          value: `${seconds(crowded.seconds)}, of which up ${seconds(crowded.up)}`,
        },
        atMost("ratio", crowded.seconds / alone.seconds, 1.2),
      ];
    }),
};
