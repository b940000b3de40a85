import { spawnSync } from "node:child_process";
import { join } from "node:path";
import pMap from "p-map";
import type { NetworkPolicy } from "../../src/kube/objects.ts";
import { NAMESPACES, policiesPath } from "../../src/kube/paths.ts";
import { defaultSpecs } from "../../src/stack/manifests/default-policies.ts";
import { towerPolicy } from "../../src/stack/manifests/tower.ts";
import { startLocalCluster } from "../local-cluster.ts";
import { NSJOIN, timed } from "./measure.ts";
import { type Section, seconds, sized, times } from "./section.ts";

/** How many times as long as prune kubectl may run. */
const CUT_OFF = 5;
const TEAMS = Array.from({ length: 10 }, (_, i) => `team-${i}`);
const STALE = TEAMS.flatMap((into) =>
  Array.from({ length: sized(500) }, (_, i) => towerPolicy({ into, from: `pr-${i}` })),
);
const DEFAULTS = TEAMS.flatMap((namespace) =>
  Object.entries(defaultSpecs("kubernetes")).map(
    ([name, spec]): NetworkPolicy => ({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { namespace, name },
      spec,
    }),
  ),
);

export const prune: Section = {
  name: "prune",
  description: "deleting 5,000 stale policies from a local API server, with prune and with kubectl delete",
  async run(scratch) {
    const { client, kubeconfig, stop } = await startLocalCluster({
      folder: join(scratch, "cluster"),
      contexts: ["bench"],
    });
    const env = [`KUBECONFIG=${kubeconfig}`, `KUBECACHEDIR=${join(scratch, "cache")}`];
    const create = (policies: NetworkPolicy[]) =>
      pMap(policies, (policy) => client.create(policiesPath(policy.metadata.namespace), policy), { concurrency: 16 });
    const measure = async (...command: string[]) => {
      await create(STALE);
      const run = timed("env", [...env, ...command]);
      const { length } = await client.list("/apis/networking.k8s.io/v1/networkpolicies");
      if (length !== DEFAULTS.length) throw new Error(`${command[0]} left ${length} policies, not ${DEFAULTS.length}.`);
      return run.seconds;
    };
    try {
      for (const name of TEAMS)
        await client.create(NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata: { name } });
      await create(DEFAULTS);
      const backup = join(scratch, "backup.json");
      const own = await measure(process.execPath, NSJOIN, "prune", "--cluster", "--yes", "--backup", backup);
      // kubectl is handed the list that prune had to work out.
      const kubectl = ["delete", "--filename", backup];
      const unwaiting = await measure("kubectl", ...kubectl, "--wait=false");

      // By default kubectl goes on to confirm each deletion, for many minutes, so it is stopped well past the target.
      await create(STALE);
      const started = performance.now();
      const timeout = Math.ceil(own * CUT_OFF * 1000);
      const { status, error } = spawnSync("env", [...env, "kubectl", ...kubectl], { timeout, stdio: "ignore" });
      const plain = (performance.now() - started) / 1000;
      const wasStopped = (error as NodeJS.ErrnoException | undefined)?.code === "ETIMEDOUT";
      if (status !== 0 && !wasStopped) throw new Error(`kubectl delete failed: ${error?.message ?? status}`);
      const over = wasStopped ? "over " : "";
      return [
        { name: "`nsjoin prune --cluster --yes`, with its reading, proof, backup and rechecks", value: seconds(own) },
        { name: "`kubectl delete -f`", value: over + seconds(plain) },
        {
          name: "prune is faster by",
          value: over + times(plain / own),
          target: { text: "at least 3", met: plain / own >= 3 },
        },
        { name: "`kubectl delete -f --wait=false`", value: seconds(unwaiting) },
        { name: "prune is faster than that by", value: times(unwaiting / own) },
      ];
    } finally {
      await stop();
    }
  },
};
