import { namespacedName } from "../kube/paths.ts";
import type { Level } from "./evaluator/evaluator.ts";
import { rulesInForce } from "./evaluator/openings.ts";
import { concerns, type Gap, type GapCause, gapInWords } from "./snapshot/gaps.ts";
import type { Caveat, Snapshot } from "./snapshot/snapshot.ts";

/** Every reason why the real network may differ from the evaluator's answer, for all namespaces or those `concerned`. */
export function caveats(snapshot: Snapshot, level: Level, concerned = (_namespace: string) => true): Caveat[] {
  const policies = snapshot.policies.filter(({ metadata }) => concerned(metadata.namespace));
  const withRule = (test: (rule: ReturnType<typeof rulesInForce>[number]) => boolean) =>
    policies.filter((policy) => rulesInForce(policy).some(test)).map(namespacedName);
  const hostPods = snapshot.workloads.filter(({ namespace, hostNetwork }) => hostNetwork && concerned(namespace));
  const names = [...snapshot.namespaces.keys()].filter(concerned);

  const found: Caveat[] = [
    ...sourceCaveats(
      snapshot,
      (gap) => names.length === snapshot.namespaces.size || names.some((name) => concerns(gap, name)),
    ),
    {
      kind: "external",
      message:
        "External namespaces are left out, as their gates are not in this source. Add their --stack or --cluster",
      subjects: [...snapshot.external].filter(concerned),
    },
    {
      kind: "host-network",
      message: "Host-network pods are shown as ordinary pods, but most network plugins treat them as their node",
      subjects: [...new Set(hostPods.map(({ namespace, name }) => `${namespace}/${name}`))],
    },
    {
      kind: "address-block",
      message:
        snapshot.plugin === "cilium"
          ? "Cilium matches no pod and no node with an address block, so these admit neither, nor an API server that runs on nodes"
          : "Address blocks are taken to cover no pods. Some network plugins let them match pod addresses",
      subjects: snapshot.plugin === "calico" ? [] : withRule(({ peers }) => peers.some(({ ipBlock }) => ipBlock)),
    },
    {
      kind: "named-port",
      message:
        "A named port counts as every port of its protocol, since a pod picks the number. --workloads resolves it",
      subjects:
        level === "namespaces" ? withRule(({ ports }) => ports.some(({ port }) => typeof port === "string")) : [],
    },
    {
      kind: "implied-namespace",
      message: "Namespaces that the source uses but does not declare are taken to have only their name label",
      subjects: [...snapshot.namespaces.values()]
        .filter(({ name, object }) => !object && concerned(name))
        .map(({ name }) => name),
    },
  ];
  return found.filter(({ subjects }) => subjects.length > 0);
}

/** A cluster's reader has its own words for what is forbidden. */
const NOT_JUDGED: Partial<Record<GapCause, string>> = {
  unreadable: "Not judged, since it cannot be read or built. Correct it, or do without it with --exclude",
  unbuilt:
    "Not judged, since nsjoin downloads nothing and runs neither plugins nor Helm. Accept that with --exclude, and add your own build's output with --files - if you have one",
  unplaced:
    "Not judged, since its namespace is not known. Name the folder of what applies it, or do without it with --exclude",
  generated: "Not judged, since a tool makes it. An answer that such a policy could change is unknown",
  elsewhere: "Not judged, since what it deploys is not among the files",
  excluded: "Not judged, as you asked",
};

/** What the reader says of the source itself: what it did not read, and what it found odd. */
export function sourceCaveats(
  snapshot: Pick<Snapshot, "gaps" | "unjudged">,
  isRelevant = (_gap: Gap) => true,
): Caveat[] {
  const byCause = Map.groupBy(snapshot.gaps.filter(isRelevant), ({ cause }) => cause);
  const ofGaps = Object.entries(NOT_JUDGED).flatMap(([cause, message]): Caveat[] => {
    // Those that can hide the most come first, since only the first few are printed.
    const gaps = byCause.get(cause as GapCause)?.toSorted((a, b) => weight(b) - weight(a));
    return gaps ? [{ kind: "not-judged", message, subjects: [...new Set(gaps.map(gapInWords))] }] : [];
  });
  return [...ofGaps, ...snapshot.unjudged];
}

function weight({ kinds, namespaces }: Gap): number {
  return kinds.includes("NetworkPolicy") ? Number(!namespaces) + 1 : 0;
}
