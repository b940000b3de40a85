import type { Direction, Lifetime } from "../../stack/model/stack.ts";

export interface JoinGraph {
  readonly nodes: readonly GraphNode[];
  readonly edges: readonly GraphEdge[];
}

export interface GraphNode extends Isolation {
  /** The name of its first namespace. */
  readonly id: string;
  /** More than one where alike namespaces are folded. */
  readonly namespaces: readonly string[];
  /**
   * `unlabelled` has no lifetime, `external` is another stack's, and `missing` is named but not in the source. A
   * `selector` stands for the many bearers of a label, each of which has a node of its own too.
   */
  readonly kind: Lifetime | "unlabelled" | "external" | "missing" | "selector";
  readonly global: boolean;
  readonly gates: readonly GraphGate[];
  /** The namespaces that it admits, whose arrows a crowded picture leaves out. */
  readonly admits?: readonly string[];
}

/** How a namespace differs from one that has just the default policies. An absent key means that it does not. */
export interface Isolation {
  /** Whether any namespace at all can reach every pod and port, some of them, or perhaps some. */
  readonly open?: "wholly" | "partly" | "unknown";
  /** Whether a policy admits address blocks. */
  readonly exposed?: true;
  /** Whether its own pods cannot all reach each other. */
  readonly closedInside?: true;
  readonly restrictedEgress?: true;
}

export interface GraphGate {
  readonly name: string;
  /** Its ports and pods in words, where the source has its policy. */
  readonly admits?: string;
  /** The patterns of the namespaces that may join, if the gate has any. */
  readonly allow?: readonly string[];
}

export interface GraphEdge {
  readonly joiner: string;
  readonly target: string;
  readonly direction: Direction;
  /** Absent where a policy of the target admits the other namespace without a gate. */
  readonly gate?: string;
  /** The selector of such a policy, unless it names the namespace. */
  readonly label?: string;
  /** Whether the joiner is an opt-in system peer that the target admits. */
  readonly systemPeer?: true;
  /** When a join or a grant lapses. */
  readonly until?: string;
  /** Why the gate does not let the joiner in. */
  readonly fault?: "no such gate" | "denied";
}
