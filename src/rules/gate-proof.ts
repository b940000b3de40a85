import type { LabelSelector, NetworkPolicy, PolicyPort } from "../kube/objects.ts";
import { LABEL_VALUE, namespaceNamed, requirements } from "../kube/selector.ts";
import { accessChanges } from "../reach/change.ts";
import { snapshotOf } from "../reach/snapshot/snapshot.ts";
import { gatePolicy } from "../stack/manifests/gates-and-joins.ts";
import { gateLabel } from "../stack/model/labels.ts";
import { parsePort } from "../stack/model/ports.ts";
import { DEFAULT_GATE, type Namespace } from "../stack/model/stack.ts";

/** What a rule gives to the pods of one peer, wherever those pods are. */
export interface Access {
  readonly pods: LabelSelector | undefined;
  readonly from: LabelSelector | undefined;
  readonly ports: PolicyPort[] | undefined;
}

/** A gate as a stack file has it, with each selector in full. */
export interface GateConfig {
  readonly pods?: LabelSelector;
  readonly from?: LabelSelector;
  readonly ports?: readonly (string | number)[];
}

/** Thousands of policies in one cluster can have the same shape, and the proof depends on nothing else. */
const PROVED = new Map<string, boolean>();
const MOST_REMEMBERED = 1000;

/** Whether a gate is valid, and lets a joiner make exactly the connections that `access` does. */
export function givesSameAccess(gate: GateConfig, access: Access): boolean {
  const key = JSON.stringify([gate, access]);
  if (PROVED.size > MOST_REMEMBERED) PROVED.clear();
  const isSame = PROVED.get(key) ?? prove(gate, access);
  PROVED.set(key, isSame);
  return isSame;
}

function prove(config: GateConfig, { pods, from, ports }: Access): boolean {
  const parsed = config.ports?.flatMap((port) => parsePort(String(port)) ?? []);
  const values = [config.pods, config.from].flatMap(requirements).flatMap(({ values = [] }) => values);
  if (parsed?.length !== config.ports?.length || !values.every((value) => LABEL_VALUE.test(value))) return false;

  const target = { name: "target", egress: { kind: "open" } } as Namespace;
  const byGate = gatePolicy(target, { ...config, ports: parsed, name: DEFAULT_GATE, deny: [], reachJoiners: false });
  const ingress = [{ from: [{ namespaceSelector: namespaceNamed("joiner"), podSelector: from }], ports }];
  const byRule = { ...byGate, spec: { podSelector: pods, ingress } };
  const labels = { [gateLabel(target.name, DEFAULT_GATE)]: "outbound" };
  const clusterWith = (policy: NetworkPolicy) =>
    snapshotOf({
      namespaces: [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "joiner", labels } }],
      policies: [policy],
    });
  return accessChanges(clusterWith(byRule), clusterWith(byGate)).length === 0;
}
