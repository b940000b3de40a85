import type { Peer, PolicySpec } from "../../kube/objects.ts";
import { OPENSHIFT_PEER_LABELS } from "../model/labels.ts";
import { ALLOW_GLOBAL, ALLOW_SAME_NAMESPACE, DEFAULT_DENY } from "../model/names.ts";
import type { Namespace, Platform } from "../model/stack.ts";
import { GLOBAL_PEER } from "./policy.ts";

/** The default policies, by name. A namespace that is closed inside has no `allow-from-same-namespace`. */
export function defaultSpecs(platform: Platform, inside: Namespace["inside"] = "open"): Record<string, PolicySpec> {
  const platformPeers = Object.entries(platform === "openshift" ? OPENSHIFT_PEER_LABELS : {}).map(
    ([key, value]): Peer => ({ namespaceSelector: { matchLabels: { [key]: value } } }),
  );
  const closed: PolicySpec = { podSelector: {}, policyTypes: ["Ingress"] };
  return {
    [DEFAULT_DENY]: closed,
    ...(inside === "open" && { [ALLOW_SAME_NAMESPACE]: { ...closed, ingress: [{ from: [{ podSelector: {} }] }] } }),
    [ALLOW_GLOBAL]: { ...closed, ingress: [{ from: [GLOBAL_PEER, ...platformPeers] }] },
  };
}
