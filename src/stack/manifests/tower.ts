import type { NetworkPolicy } from "../../kube/objects.ts";
import { TOWER_LABEL } from "../model/labels.ts";
import type { TowerRule } from "../model/tower-rules.ts";

/** The policy that a rule's job is taken to write. nsjoin judges it, and never writes it. */
export function towerPolicy({ into, from }: TowerRule): NetworkPolicy {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: `allow-from-${from}`, namespace: into },
    spec: {
      podSelector: {},
      policyTypes: ["Ingress"],
      ingress: [{ from: [{ namespaceSelector: { matchLabels: { [TOWER_LABEL]: from } } }] }],
    },
  };
}
