export { applyStack } from "./components/apply-stack.ts";
export { Cluster, type ClusterArgs } from "./components/cluster.ts";
export { Gate, type GateArgs } from "./components/gate.ts";
export { Join, type JoinArgs } from "./components/join.ts";
export { Namespace, type NamespaceArgs } from "./components/namespace.ts";
export type { Pods, Port } from "./components/values.ts";
export type { StackOutputs } from "./model/outputs.ts";
export type { Direction, Lifetime, Platform, Reclaim, Strategy, Tower, Waiver } from "./model/stack.ts";
