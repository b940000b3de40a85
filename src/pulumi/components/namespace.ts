import * as pulumi from "@pulumi/pulumi";
import type { Labels, PolicySpec } from "../../kube/objects.ts";
import type { ContainerLimits } from "../../kube/resource-limits.ts";
import type { Lifetime, Reclaim } from "../../stack/model/stack.ts";
import type { CheckedStack } from "../checks/before-apply.ts";
import { Cluster, type Declaration } from "./cluster.ts";
import { Deferred } from "./deferred.ts";
import { registerResources } from "./resources.ts";
import type { EgressArgs, ExposureArgs, SelectionArgs } from "./values.ts";

export interface NamespaceArgs {
  /** Whether the namespace outlives the namespaces that join it. */
  readonly lifetime: Lifetime;
  /** The name in Kubernetes. Default: the component's name. */
  readonly name?: string;
  /** Where it goes. Default: the cluster of the stack's `kubernetes:context`. */
  readonly cluster?: Cluster;
  /** Lets this long-lived namespace reach every other. Default: false. */
  readonly global?: boolean;
  /** Labels of the Namespace. Default: only nsjoin's own. */
  readonly labels?: Labels;
  /** Annotations of the Namespace. Default: only nsjoin's own. */
  readonly annotations?: Record<string, string>;
  /** The cluster's profiles whose keys it gets, in order. Its own keys come last. Default: none. */
  readonly profile?: string | readonly string[];
  /** Inherited keys or entries to leave out, such as `quota` or `labels.team`. Default: none. */
  readonly drop?: readonly string[];
  /** The opt-in system peers that may reach it. Default: none. */
  readonly admit?: readonly (string | (SelectionArgs & { readonly peer: string }))[];
  /** Ways in from address blocks or from anyone, by name. Default: none. */
  readonly expose?: Record<string, ExposureArgs>;
  /** `closed` leaves out `allow-from-same-namespace`. Default: `open`. */
  readonly inside?: "open" | "closed";
  /** `restricted` lets pods out only to their namespace, DNS, global namespaces and joins. Default: `open`. */
  readonly egress?: "open" | "restricted" | EgressArgs;
  /** The hard limits of a ResourceQuota. Default: none. */
  readonly quota?: Record<string, string | number>;
  /** A LimitRange for each container. Default: none. */
  readonly limits?: { readonly [Key in keyof ContainerLimits]?: Record<string, string | number> };
  /** Raw NetworkPolicy specs, by name. Default: none. */
  readonly policies?: Record<string, PolicySpec>;
  /** When `nsjoin expired` starts to list it: a date, or a time with its zone. Default: never. */
  readonly expires?: string;
  /** The same, counted from its creation: `72h`, `7d`. Default: never. */
  readonly ttl?: string;
  /** What leaving the stack does. Default: `retain` if long-lived or adopted, and otherwise `delete`. */
  readonly reclaim?: Reclaim;
  /** Takes an existing namespace: `true` if it never had an owner, or `from` its last owner. Default: false. */
  readonly adopt?: boolean | { readonly from: string };
  /** `false` gives an adopted namespace no policies yet. Default: true. */
  readonly isolate?: boolean;
  /** The `project/stack` that may take the namespace, with its gates and joins in force. Default: none. */
  readonly handTo?: string;
  /** The project whose subjects get its role in this namespace. Default: none. */
  readonly project?: string | readonly string[];
}

/** A namespace with its default policies, owned by this stack. */
export class Namespace extends Deferred {
  /** The namespace's name. A resource that uses it is created after the policies, and deleted before them. */
  readonly name: pulumi.Output<string>;
  readonly cluster: Cluster;
  /** @internal */
  readonly plainName: string;
  /** @internal */
  readonly registered: Promise<pulumi.Resource>;
  /** @internal */
  readonly checked: Promise<CheckedStack>;
  readonly #declaration: Declaration;
  readonly #gates = new Map<string, pulumi.Resource>();
  readonly #joins: pulumi.Resource[] = [];

  constructor(resourceName: string, args: NamespaceArgs, options?: pulumi.ComponentResourceOptions) {
    super("nsjoin:index:Namespace", resourceName, {}, options);
    const { name = resourceName, cluster = Cluster.default(), ...entry } = args;
    this.plainName = name;
    this.cluster = cluster;
    this.#declaration = { ...entry, gates: {}, joins: [] };
    const parents = { namespace: this, gates: this.#gates, joins: this.#joins };
    this.checked = cluster.declare(name, this.#declaration);
    this.registered = this.checked.then((checked) =>
      cluster.registerWithinLimit(() => registerResources(name, checked, cluster, parents)),
    );
    cluster.lastResources.set(name, this.registered);
    this.name = pulumi.output(this.registered.then((last) => last.urn.apply(() => name)));
  }

  /** @internal */
  addGate(name: string, gate: object, component: pulumi.Resource): void {
    const what = `The gate ${this.plainName}/${name}`;
    this.cluster.assertOpen(what);
    if (this.#gates.has(name)) throw new pulumi.RunError(`${what} is declared twice.`);
    this.#gates.set(name, component);
    this.#declaration.gates[name] = gate;
  }

  /** @internal */
  addJoin(join: { to: string; gate: string }, component: pulumi.Resource): void {
    this.cluster.assertOpen(`The join of "${this.plainName}" to ${join.to}/${join.gate}`);
    this.#joins.push(component);
    this.#declaration.joins.push(join);
  }
}
