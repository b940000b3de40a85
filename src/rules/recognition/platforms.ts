import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { peersOf, rulesOf } from "../../reach/evaluator/openings.ts";
import type { SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { OPENSHIFT_PEER_LABELS } from "../../stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { naming } from "./named-peers.ts";
import { isToolsLabel } from "./other-owner.ts";

/** What Kubernetes, its distributions and its network plugins put in a cluster themselves. */

const PLATFORM_NAMESPACE = /^(kube-.*|openshift(-.*)?|cattle-.*|fleet-(default|local|system)|cluster-fleet-.*)$/;
const ADD_ON_NAMESPACE = /^(gke-(managed|gmp)-.*|gmp-(system|public)|calico-(system|apiserver)|tigera-operator)$/;
const RANCHER_POLICY = /^(np-.+|hp-.+|hn-nodes)$/;

const OPENSHIFT_PEERS = [
  ...Object.entries(OPENSHIFT_PEER_LABELS),
  ["network.openshift.io/policy-group", "ingress"],
  [NAME_LABEL, "openshift-kube-apiserver-operator"],
];

export function isPlatformNamespace({ name, labels, object }: SnapshotNamespace): boolean {
  const isRanchers = object?.metadata.annotations?.["management.cattle.io/system-namespace"] === "true";
  const isProviders =
    labels["addonmanager.kubernetes.io/mode"] === "Reconcile" || labels["kubernetes.azure.com/managedby"] === "aks";
  return isRanchers || isProviders || PLATFORM_NAMESPACE.test(name) || ADD_ON_NAMESPACE.test(name);
}

export function isRancherPolicy({ metadata: { name, labels } }: NetworkPolicy): boolean {
  return labels?.["cattle.io/creator"] === "norman" && RANCHER_POLICY.test(name);
}

/** Flux writes these when it is installed or upgraded, and its users cannot edit them. */
function isFluxPolicy({ metadata: { name, labels } }: NetworkPolicy): boolean {
  return labels?.["app.kubernetes.io/part-of"] === "flux" && /^allow-(egress|scraping|webhooks)$/.test(name);
}

/** Whether a policy admits OpenShift's router, monitoring, host network or API server, and nothing else. */
function isOpenShiftPolicy(policy: NetworkPolicy): boolean {
  const rules = rulesOf(policy, "Ingress");
  return (
    !DEFAULT_POLICY_NAMES.includes(policy.metadata.name) &&
    !policy.spec.policyTypes?.includes("Egress") &&
    !policy.spec.egress?.length &&
    rules.length > 0 &&
    rules.every(({ peers }) => peers.length > 0 && peers.every(isOpenShiftPeer))
  );
}

function isOpenShiftPeer({ namespaceSelector }: Peer): boolean {
  return requirements(namespaceSelector).some(
    ({ key, operator, values = [] }) =>
      operator === "In" && values.every((value) => OPENSHIFT_PEERS.some(([k, v]) => k === key && v === value)),
  );
}

export function isPlatformPolicy(policy: NetworkPolicy): boolean {
  return (
    isRancherPolicy(policy) || isFluxPolicy(policy) || isOpenShiftPolicy(policy) || isAmongPlatformNamespaces(policy)
  );
}

/** A platform's policies name its optional parts whether or not they are installed. */
function isAmongPlatformNamespaces(policy: NetworkPolicy): boolean {
  const isPlatforms = (name: string) => PLATFORM_NAMESPACE.test(name);
  return (
    isPlatforms(policy.metadata.namespace) &&
    peersOf(policy).every((peer) => naming(peer)?.names.every(isPlatforms) ?? true)
  );
}

/** Whether the platform or a tool writes this label of the namespace. Only OpenShift writes the pod security labels. */
export function isPlatformLabel(key: string, { object }: SnapshotNamespace): boolean {
  const isOnOpenShift = object?.metadata.annotations?.["openshift.io/sa.scc.uid-range"] !== undefined;
  return (
    key === NAME_LABEL ||
    isToolsLabel(key) ||
    key === "field.cattle.io/projectId" ||
    key.startsWith("olm.operatorgroup.uid/") ||
    (isOnOpenShift && key.startsWith("pod-security.kubernetes.io/"))
  );
}
