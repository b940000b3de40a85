import type { NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { isolates, rulesOf } from "../../reach/evaluator/openings.ts";
import { removalEffects } from "../../reach/removal.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { defaultSpecs } from "../../stack/manifests/default-policies.ts";
import { DNS, egressSpecs } from "../../stack/manifests/egress.ts";
import { policy } from "../../stack/manifests/policy.ts";
import { OPENSHIFT_PEER_LABELS } from "../../stack/model/labels.ts";
import { ALLOW_SAME_NAMESPACE, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Platform } from "../../stack/model/stack.ts";
import { selectsOnly } from "./allowances.ts";

/** Finds out which of nsjoin's default policies a cluster has in effect, under any name and in any spelling. */

/** Whether the cluster has OpenShift's DNS, or a namespace to which OpenShift has given its range of user ids. */
export function isOpenShift({ namespaces }: Snapshot): boolean {
  const hasRange = ({ object }: SnapshotNamespace) => object?.metadata.annotations?.["openshift.io/sa.scc.uid-range"];
  return Boolean(namespaces.get(DNS.openshift.namespace)?.object) || namespaces.values().some(hasRange);
}

/** Whether most namespaces admit OpenShift's router, monitoring and host network today. */
export function admitsPlatformPeers({ policies }: Snapshot, names: readonly string[]): boolean {
  const forEveryPod = policies.filter(({ spec }) => requirements(spec.podSelector).length === 0);
  const byNamespace = Map.groupBy(forEveryPod, ({ metadata }) => metadata.namespace);
  const admitting = names.filter((name) => {
    const rules = (byNamespace.get(name) ?? []).flatMap((own) => rulesOf(own, "Ingress"));
    const peers = rules.flatMap(({ peers, ports }) => (ports.length === 0 ? peers : []));
    return Object.entries(OPENSHIFT_PEER_LABELS).every((label) => peers.some((peer) => selectsOnly(peer, ...label)));
  });
  return admitting.length > names.length / 2;
}

/** The namespaces with ingress policies that do not let each of their pods reach each other pod. */
export function closedInside(today: Snapshot, names: readonly string[]): Set<string> {
  const restricted = new Set(today.policies.filter((own) => isolates(own, "Ingress")).map(namespaceOf));
  return restricted.intersection(lacking(today, names, defaultSpecs("kubernetes")[ALLOW_SAME_NAMESPACE]));
}

/** The namespaces where each pod's egress is restricted, and still allows all that `egress: restricted` does. */
export function withRestrictedEgress(today: Snapshot, names: readonly string[], platform: Platform): Set<string> {
  const specs = egressSpecs(
    { kind: "restricted", cidrs: [], to: [], apiServer: false },
    { platform, systemPeers: [], dnsCidrs: [] },
  );
  const allowsAll = (own: NetworkPolicy) =>
    requirements(own.spec.podSelector).length === 0 &&
    rulesOf(own, "Egress").some(({ peers, ports }) => peers.length + ports.length === 0);
  return new Set(names)
    .difference(lacking(today, names, specs[RESTRICT_EGRESS]))
    .difference(new Set(today.policies.filter(allowsAll).map(namespaceOf)));
}

/** The namespaces in which adding a policy with this spec would change something. */
function lacking(today: Snapshot, names: readonly string[], spec: PolicySpec = {}): Set<string> {
  // No real policy's name has a space.
  const trials = names.map((name) => policy(name, "on trial", spec));
  const effects = removalEffects({ ...today, policies: [...today.policies, ...trials] }, trials);
  return new Set(effects.map(({ policy }) => namespaceOf(policy)));
}

function namespaceOf({ metadata }: NetworkPolicy): string {
  return metadata.namespace;
}
