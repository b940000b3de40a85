import type * as pulumi from "@pulumi/pulumi";
import { gateLabel } from "../../stack/model/labels.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import type { GateSettings } from "./args.generated.ts";
import { Deferred, GATE_TYPE, type PartOptions, partOptions } from "./deferred.ts";
import { assertCall, assertInstance, assertPlain } from "./inputs.ts";
import { Namespace } from "./namespace.ts";

export interface GateArgs extends GateSettings {
  /** The target that the gate opens. */
  readonly namespace: Namespace;
  /** The name by which joins ask for it. A profile's gate of that name is added to. Default: `default`. */
  readonly name?: string;
}

/** A target's consent to be joined: one policy, however many namespaces join. */
export class Gate extends Deferred {
  /** The label that a joiner carries. */
  readonly label: string;
  /** @internal */
  readonly registered: Promise<pulumi.Inputs>;

  constructor(resourceName: string, args: GateArgs, options?: PartOptions) {
    assertCall("Gate", resourceName, args);
    const owner = `The gate ${quote(resourceName)}`;
    assertPlain(owner, args);
    assertInstance(owner, "namespace", args.namespace, Namespace);
    const { namespace, name = DEFAULT_GATE, ...keys } = args;
    super(GATE_TYPE, resourceName, {}, partOptions(namespace, options));
    const { declaration } = namespace;
    declaration.addGate(name, { keys, component: this });
    declaration.addOptions(options);
    this.label = gateLabel(declaration.name, name);
    this.registered = declaration.last.promise.then(() => ({ label: this.label }));
  }
}
