import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import type { Expectation, Lifetime, Platform } from "../stack/model/stack.ts";
import type { Rule } from "./catalogue.ts";
import type { Network } from "./network.ts";

export type { Rule };

/** What the rules need to know beyond the object that they judge. */
export interface RuleContext {
  /** Long-lived, unless the namespace is known to be short-lived. */
  lifetime(namespace: string): Lifetime;
  /** The namespaces that a long-lived one may admit by name. */
  readonly systemPeers: readonly string[];
  /** The policies of the same namespace, where they are known. */
  readonly neighbours?: readonly NetworkPolicy[];
  /** The other namespaces, where they are known. */
  readonly network?: Network;
  /** Whether a namespace that `network` lacks can be taken not to exist. */
  readonly listsNamespaces?: boolean;
  readonly platform?: Platform;
  /** The expectations that advice must not break. */
  readonly expect?: readonly Expectation[];
  /** Whether the stack has a Tower, so that a join may be Tower's unless it says otherwise. */
  readonly hasTower?: boolean;
}

/** Judges one policy alone, and returns a message for each fault. */
export interface PolicyRule extends Rule {
  check(policy: NetworkPolicy, ruleContext: RuleContext): string[];
}

/** Judges a namespace together with all of its policies. */
export interface NamespaceRule extends Rule {
  check(
    namespace: NamespaceObject,
    policies: readonly NetworkPolicy[],
    ruleContext?: Partial<RuleContext>,
  ): { name: string; message: string }[];
}
