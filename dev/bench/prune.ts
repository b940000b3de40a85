import { join } from "node:path";
import pMap from "p-map";
import { NAMESPACES, policiesPath } from "../../src/cluster/paths.ts";
import type { NetworkPolicy } from "../../src/kube/objects.ts";
import { defaultSpecs } from "../../src/manifests/base-policies.ts";
import { towerPolicy } from "../../src/manifests/tower.ts";
import { startLocalCluster } from "../local-cluster.ts";
import { NSJOIN, timed } from "./measure.ts";
import { type Section, seconds, times } from "./section.ts";

const TEAMS = Array.from({ length: 10 }, (_, i) => `team-${i}`);
const STALE = TEAMS.flatMap((into) => Array.from({ length: 500 }, (_, i) => towerPolicy({ into, from: `pr-${i}` })));
const DEFAULTS = TEAMS.flatMap((namespace) =>
  Object.entries(defaultSpecs("kubernetes")).map(
    ([name, spec]): NetworkPolicy => ({
      ...{ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" },
      ...{ metadata: { namespace, name }, spec },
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
    const create = (policies: NetworkPolicy[]) =>
      pMap(policies, (policy) => client.create(policiesPath(policy.metadata.namespace), policy), { concurrency: 16 });
    const measure = async (...command: string[]) => {
      await create(STALE);
      const run = timed("env", [`KUBECONFIG=${kubeconfig}`, `KUBECACHEDIR=${join(scratch, "cache")}`, ...command]);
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
      const unwaiting = await measure("kubectl", "delete", "--filename", backup, "--wait=false");
      const plain = await measure("kubectl", "delete", "--filename", backup);
      return [
        { name: "nsjoin prune --yes", value: seconds(own) },
        { name: "kubectl delete -f", value: seconds(plain) },
        { name: "faster by", value: times(plain / own), target: { text: "at least 3", met: plain / own >= 3 } },
        { name: "kubectl delete -f --wait=false", value: seconds(unwaiting) },
        { name: "faster than that by", value: times(unwaiting / own) },
      ];
    } finally {
      await stop();
    }
  },
};
