import type * as pulumi from "@pulumi/pulumi";
import { quote } from "../../wording.ts";
import { output } from "../sdk.ts";
import type { NamespaceSettings } from "./args.generated.ts";
import { Cluster } from "./cluster.ts";
import { Declaration } from "./declaration.ts";
import { Deferred, NAMESPACE_TYPE } from "./deferred.ts";
import { assertCall, assertInstance, assertPlain } from "./inputs.ts";
import { refuseProgram } from "./stopping.ts";

export interface NamespaceArgs extends NamespaceSettings {
  /** The name in Kubernetes. Default: the component's name. */
  readonly name?: string;
  /** Where it goes. Default: where its Kubernetes provider leads, or else the stack's `kubernetes:context`. */
  readonly cluster?: Cluster;
  /** The profiles whose keys it gets, in order. Its own keys come last. Default: none. */
  readonly profile?: string | readonly string[];
  /** Labels of the Namespace. They may be Outputs, but not secrets. Default: only nsjoin's own. */
  readonly labels?: pulumi.Input<Readonly<Record<string, pulumi.Input<string>>>>;
  /** Annotations of the Namespace. They may be Outputs, but not secrets. Default: only nsjoin's own. */
  readonly annotations?: pulumi.Input<Readonly<Record<string, pulumi.Input<string>>>>;
}

/** A namespace with its default policies, owned by this stack. */
export class Namespace extends Deferred {
  /** The namespace's name. A resource that uses it is created after the policies, and deleted before them. */
  readonly name: pulumi.Output<string>;
  /** The cluster that it is in. */
  readonly cluster: Cluster;
  /** @internal */
  readonly registered: Promise<pulumi.Inputs>;
  readonly #declaration: Declaration;

  constructor(resourceName: string, args: NamespaceArgs, options?: pulumi.ComponentResourceOptions) {
    assertCall("Namespace", resourceName, args);
    const { cluster, labels, annotations, ...plain } = args;
    assertPlain("A Namespace", { name: plain.name ?? resourceName });
    const owner = `The namespace ${quote(plain.name ?? resourceName)}`;
    assertPlain(owner, plain);
    if (cluster !== undefined) assertInstance(owner, "cluster", cluster, Cluster);
    if ("gates" in plain || "joins" in plain) {
      throw refuseProgram(`${owner} takes no gates or joins. Make a Gate or a Join for each.`);
    }
    super(NAMESPACE_TYPE, resourceName, {}, options);
    const { name = resourceName, ...keys } = plain;
    const provider = this.getProvider("kubernetes:core/v1:Namespace");
    this.cluster = cluster ?? (provider ? Cluster.behind(provider) : Cluster.default());
    this.#declaration = new Declaration(name, { ...keys, labels, annotations }, this);
    this.#declaration.addOptions(options, !cluster);
    this.cluster.declare(this.#declaration);
    const last = this.#declaration.last.promise;
    this.name = output(last.then(({ urn }) => urn.apply(() => name)));
    this.registered = last.then(() => ({ name: this.name }));
  }

  /** @internal A getter is not among the properties that Pulumi walks when a program exports the component. */
  get declaration(): Declaration {
    return this.#declaration;
  }
}
