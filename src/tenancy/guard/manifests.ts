import type { Subject } from "../../kube/rbac.ts";
import { noAllowFromInLongLived } from "../../rules/no-allow-from.ts";
import { trustedPeers } from "../../rules/stack-findings.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type AdmissionObject, admissionObjects, type ValidationAction } from "./admission.ts";
import { allowFromRules } from "./allow-from.ts";
import { consentRules } from "./consent.ts";
import { egressRules } from "./egress.ts";
import { joinRules } from "./joins.ts";
import { keptPolicyRules, managedObjectRules } from "./managed-objects.ts";
import { markRules } from "./marks.ts";
import { recordRules } from "./records.ts";

/** The guard's admission policies and their bindings, or nothing if the stack has no guard. */
export function guardManifests(stack: Stack, actions: readonly ValidationAction[]): AdmissionObject[] {
  if (!stack.guard) return [];
  const { owner, platform, rancher } = stack;
  // The guard would otherwise stop the platform's own controllers.
  const controllers = [...(platform === "openshift" ? OPENSHIFT : []), ...(rancher ? RANCHER : [])];
  const guard = { ...stack.guard, exempt: [...controllers, ...stack.guard.exempt] };
  const systemPeers = trustedPeers(stack);
  const waivers = stack.waivers.filter(({ rule }) => nameFilter([rule])(noAllowFromInLongLived.name));
  return [
    ...joinRules(guard),
    markRules(guard, { owner, systemPeers, waivers }),
    allowFromRules(guard, systemPeers, waivers),
    keptPolicyRules(guard),
    managedObjectRules(guard),
    ...egressRules(guard, stack.namespaces),
    recordRules(guard),
    consentRules(guard),
  ].flatMap((rules) => admissionObjects(rules, actions, owner));
}

const account = (namespace: string, name: string): Subject => ({ kind: "ServiceAccount", namespace, name });

/** OpenShift's operators that write the labels which its default policy trusts. */
const OPENSHIFT = [
  // It creates openshift-ingress with the router's label, and is the only one of these that is not a cluster admin.
  account("openshift-ingress-operator", "ingress-operator"),
  // It labels openshift-host-network, and adds the router's label there when the router uses the host's network.
  account("openshift-network-operator", "cluster-network-operator"),
  // It applies the monitoring namespaces, with their label.
  account("openshift-cluster-version", "cvo-dedicated-sa"),
];

/** Rancher writes no guarded label. With project network isolation it writes `np-default` and `hn-nodes`, as one of these. */
const RANCHER = ["cattle", "kontainer-engine", "rancher"].map((name) => account("cattle-system", name));
