import type * as pulumi from "@pulumi/pulumi";
import { splitGate } from "../../stack/model/names.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import type { JoinSettings } from "./args.generated.ts";
import { Deferred, JOIN_TYPE, type PartOptions, partOptions } from "./deferred.ts";
import { assertCall, assertInstance, assertPlain } from "./inputs.ts";
import { Namespace } from "./namespace.ts";

export interface JoinArgs extends JoinSettings {
  /** The namespace that joins. Everything that the join creates lives in it or on it. */
  readonly joiner: Namespace;
  /** The target: a Namespace of this program, or `target` or `target/gate`, which another stack may own. */
  readonly to: Namespace | string;
}

/** Lets one namespace through another's gate, without writing to the target. */
export class Join extends Deferred {
  /** @internal */
  readonly registered: Promise<pulumi.Inputs>;

  constructor(resourceName: string, args: JoinArgs, options?: PartOptions) {
    assertCall("Join", resourceName, args);
    const owner = `The join ${quote(resourceName)}`;
    assertPlain(owner, args);
    assertInstance(owner, "joiner", args.joiner, Namespace);
    if (typeof args.to !== "string") assertInstance(owner, "to, unless it is a name,", args.to, Namespace);
    const { joiner, to, ...settings } = args;
    super(JOIN_TYPE, resourceName, {}, partOptions(joiner, options));
    const { declaration } = joiner;
    const keys = { ...settings, to: typeof to === "string" ? to : to.declaration.name };
    const { to: target, gate = settings.gate ?? DEFAULT_GATE } = splitGate(keys.to);
    const declaredTarget = typeof to === "string" ? undefined : to.declaration;
    declaration.addJoin(`${target}/${gate}`, { keys, component: this, target: declaredTarget });
    declaration.addOptions(options);
    this.registered = declaration.complete.promise.then(() => ({ joiner: declaration.name, target, gate }));
  }
}
