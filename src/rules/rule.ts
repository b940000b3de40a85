import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import type { Lifetime } from "../stack/model/stack.ts";
import type { Rule } from "./catalogue.ts";

export type { Rule };

/** What a policy's rules need to know beyond the policy. */
export interface Surroundings {
  /** Long-lived, unless the namespace is known to be short-lived. */
  lifetime(namespace: string): Lifetime;
  /** The namespaces that a long-lived one may admit by name. */
  readonly systemPeers: readonly string[];
  /** The policies of the same namespace, where they are known. */
  readonly neighbours?: readonly NetworkPolicy[];
}

/** Judges one policy alone, and returns a message for each fault. */
export interface PolicyRule extends Rule {
  check(policy: NetworkPolicy, surroundings: Surroundings): string[];
}

/** Judges a namespace together with all of its policies. */
export interface NamespaceRule extends Rule {
  check(namespace: NamespaceObject, policies: readonly NetworkPolicy[]): { name: string; message: string }[];
}
