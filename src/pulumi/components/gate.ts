import { gateLabel } from "../../stack/model/labels.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { Deferred, GATE_TYPE, type PartOptions } from "./deferred.ts";
import type { Namespace } from "./namespace.ts";
import type { Pods, Port } from "./values.ts";

export interface GateArgs {
  /** The target that the gate opens. */
  readonly namespace: Namespace;
  /** The name by which joins ask for it. Default: `default`. */
  readonly name?: string;
  /** The pods that joiners may reach. Default: every pod. */
  readonly pods?: Pods;
  /** The ports that joiners may reach. Default: every port. */
  readonly ports?: readonly Port[];
  /** Namespaces that the gate refuses, whatever their labels. Default: none. */
  readonly deny?: readonly string[];
  /** Under restricted egress, lets the gate's pods out to its inbound joiners. Default: false. */
  readonly reachJoiners?: boolean;
}

/** A target's consent to be joined: one policy, however many namespaces join. */
export class Gate extends Deferred {
  /** The label that a joiner carries. */
  readonly label: string;
  /** @internal */
  readonly registered: Promise<unknown>;

  constructor(resourceName: string, { namespace, name = DEFAULT_GATE, ...gate }: GateArgs, options?: PartOptions) {
    super(GATE_TYPE, resourceName, {}, { ...options, parent: namespace });
    this.label = gateLabel(namespace.plainName, name);
    this.registered = namespace.registered;
    namespace.addGate(name, gate, this);
  }
}
