import { DEFAULT_GATE, type Direction, type Strategy } from "../../stack/model/stack.ts";
import { towerRules } from "../../stack/model/tower-rules.ts";
import { Deferred, JOIN_TYPE, type PartOptions } from "./deferred.ts";
import type { Namespace } from "./namespace.ts";
import { registerTowerRule } from "./resources.ts";
import type { Pods } from "./values.ts";

export interface JoinArgs {
  /** The namespace that joins. Everything that the join creates lives in it or on it. */
  readonly joiner: Namespace;
  /** The target: a namespace of this program, or the name of a long-lived one that another stack owns. */
  readonly to: Namespace | string;
  /** The name of the target's gate. Default: `default`. */
  readonly gate?: string;
  /** `outbound` is joiner to target, and `inbound` is target to joiner. Default: `outbound`. */
  readonly direction?: Direction;
  /** The joiner's pods that the target may reach and, under restricted egress, that may go out. Default: every pod. */
  readonly pods?: Pods;
  /** `tower` has the cluster's Ansible Tower write the old pair of policies. Default: `native`. */
  readonly strategy?: Strategy;
}

/** Lets one namespace through another's gate, without writing to the target. */
export class Join extends Deferred {
  /** @internal */
  readonly registered: Promise<unknown>;

  constructor(resourceName: string, { joiner, to, gate = DEFAULT_GATE, ...join }: JoinArgs, options?: PartOptions) {
    super(JOIN_TYPE, resourceName, {}, { ...options, parent: joiner });
    const { direction = "outbound", strategy = "native" } = join;
    const target = typeof to === "string" ? to : to.plainName;
    joiner.addJoin({ ...join, gate, to: target }, this);
    const rules = towerRules(joiner.plainName, { to: target, direction, strategy });
    this.registered = joiner.checked.then(({ stack }) =>
      Promise.all([joiner.registered, ...rules.map((rule) => registerTowerRule(rule, stack, joiner.cluster, this))]),
    );
  }
}
