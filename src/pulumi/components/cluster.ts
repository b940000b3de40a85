import { setImmediate as nextTurn } from "node:timers/promises";
import { Provider as KubernetesProvider } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { parseConfig } from "../../stack/config/parse.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Enforcement, FleetSettings } from "../../stack/model/mode.ts";
import type { Rancher } from "../../stack/model/rancher-ids.ts";
import type { Platform, Tower, Waiver } from "../../stack/model/stack.ts";
import { type CheckedStack, checkBeforeApply, rethrowForPulumi } from "../checks/before-apply.ts";
import { providerArgs } from "./kubernetes.ts";
import { registerAccounts, registerTenancy } from "./tenancy.ts";
import type { GuardArgs, Pods, Port, ProjectArgs } from "./values.ts";

export interface ClusterArgs {
  /** The kubeconfig context. Default: the stack's `kubernetes:context`. There is no falling back to the current one. */
  readonly context?: string;
  /** Sets apart the resources of each cluster in a program that has several. Default: none. */
  readonly name?: string;
  /** The kind of cluster. Default: `kubernetes`. */
  readonly platform?: Platform;
  /** Scrapers and agents that may reach every namespace. Default: none. */
  readonly systemPeers?: readonly {
    readonly namespace: string;
    readonly pods?: Pods;
    readonly ports?: readonly Port[];
  }[];
  /** Gates, as `target/gate`, that may close although other stacks have joined them. Default: none. */
  readonly closeGates?: readonly string[];
  /** How long the deletion of one namespace may take. Default: `10m`. */
  readonly teardownTimeout?: string;
  /** Findings to let pass for a time, each with its reason. Default: none. */
  readonly waivers?: readonly Waiver[];
  /** The Ansible Tower that makes joins of strategy `tower`. Default: none. */
  readonly tower?: Partial<Tower> & Pick<Tower, "url" | "joinTemplate">;
  /** Has the API server decide who may join, for the whole cluster. Default: false. */
  readonly guard?: boolean | GuardArgs;
  /** Roles for pipelines and who holds them, by name. Default: none. */
  readonly projects?: Readonly<Record<string, ProjectArgs>>;
  /** The Rancher in which the projects are made too. Default: none. */
  readonly rancher?: Rancher;
  /** The cluster's name and labels, as `enforcement` selects it. Default: no labels. */
  readonly cluster?: FleetSettings["cluster"];
  /** Where the rules warn, and where they refuse. Default: they refuse. */
  readonly enforcement?: Enforcement;
  /** Tower's token, which is kept secret. `TOWER_OAUTH_TOKEN` comes first. Default: the stack's `nsjoin:towerToken`. */
  readonly towerToken?: pulumi.Input<string>;
}

/** A namespace's entry in a stack's config, as its components have filled it in. */
export interface Declaration {
  readonly gates: Record<string, object>;
  readonly joins: { readonly to: string }[];
}

class NsjoinProvider extends pulumi.ProviderResource {
  constructor(name: string) {
    super("nsjoin", name, {});
  }
}

/** A resource that waits for its step holds far more memory than one that is done. */
const NAMESPACES_AT_ONCE = 64;

let defaultCluster: Cluster | undefined;

/**
 * Where namespaces go, and the settings that they share. All of a cluster's namespaces, gates and joins are declared
 * together, with no `await` between them, so that they are checked as one stack before any of them is applied.
 */
export class Cluster {
  readonly context: string;
  /** The Kubernetes provider of the namespaces, which their workloads can share. */
  readonly provider: KubernetesProvider;
  /** @internal */
  readonly nsjoinProvider: pulumi.ProviderResource;
  /** @internal */
  readonly towerToken: pulumi.Output<string> | undefined;
  /** @internal The last resource of each of its namespaces, by name. */
  readonly lastResources = new Map<string, Promise<pulumi.Resource>>();
  /** @internal The guard and the projects, which every namespace waits for. */
  readonly prerequisites: pulumi.Resource[] = [];
  readonly #name: string | undefined;
  readonly #settings: object;
  readonly #declarations = new Map<string, Declaration>();
  readonly #limit = pLimit(Number.POSITIVE_INFINITY);
  #checked: Promise<CheckedStack> | undefined;
  #isSealed = false;

  constructor(args: ClusterArgs = {}) {
    const { context = new pulumi.Config("kubernetes").get("context"), name, towerToken, ...settings } = args;
    if (!context) {
      throw new pulumi.RunError(
        "Set kubernetes:context, or give the Cluster a context. Without one, the current context would be used, whatever it is.",
      );
    }
    this.context = context;
    this.#name = name;
    this.#settings = settings;
    this.towerToken = towerToken ? pulumi.secret(towerToken) : new pulumi.Config("nsjoin").getSecret("towerToken");
    this.provider = new KubernetesProvider(name ?? "cluster", providerArgs(context));
    this.nsjoinProvider = new NsjoinProvider(name ?? "cluster");
    // These are applied even if no namespace is declared.
    if (args.guard || args.projects) this.#checked = this.#checkDeclarations().catch(rethrowForPulumi);
  }

  /** The cluster of namespaces that name none. */
  static default(): Cluster {
    defaultCluster ??= new Cluster();
    return defaultCluster;
  }

  /** @internal For a stack that was read whole from config, and has been checked already. */
  static ofCheckedStack(context: string, checked: CheckedStack): Cluster {
    const cluster = new Cluster({ context });
    // Only here: in a user's program one namespace may wait for another, which might never get its turn.
    cluster.#limit.concurrency = NAMESPACES_AT_ONCE;
    cluster.#checked = Promise.resolve(cluster.#withPrerequisites(checked));
    return cluster;
  }

  /** @internal The name of the Pulumi resource for a live object, which never depends on a component's name. */
  resourceName(object: string): string {
    return this.#name ? `${this.#name}/${object}` : object;
  }

  /** @internal */
  declare(name: string, declaration: Declaration): Promise<CheckedStack> {
    this.assertOpen(`The namespace "${name}"`);
    if (this.#declarations.has(name)) throw new pulumi.RunError(`The namespace "${name}" is declared twice.`);
    this.#declarations.set(name, declaration);
    this.#checked ??= this.#checkDeclarations().catch(rethrowForPulumi);
    return this.#checked;
  }

  /** @internal Registers one namespace's resources when its turn comes, which lasts until the last of them is done. */
  registerWithinLimit(register: () => pulumi.Resource): Promise<pulumi.Resource> {
    return new Promise((resolve, reject) => {
      this.#limit(() => {
        const last = register();
        resolve(last);
        return new Promise((done) => last.urn.apply(done));
      }).catch(reject);
    });
  }

  /** @internal */
  assertOpen(what: string): void {
    if (!this.#isSealed) return;
    throw new pulumi.RunError(
      `${what} comes too late. Declare all of a cluster's namespaces, gates and joins together, with no await or apply between them.`,
    );
  }

  async #checkDeclarations(): Promise<CheckedStack> {
    await nextTurn();
    this.#isSealed = true;
    const targets = [...this.#declarations.values()].flatMap(({ joins }) => joins.map(({ to }) => to));
    const external = [...new Set(targets)].filter((name) => !this.#declarations.has(name));
    const locate = () => ({ file: "nsjoin components" });
    const { config } = parseConfig(
      { ...this.#settings, external, namespaces: Object.fromEntries(this.#declarations) },
      locate,
    );
    const stack = stackModel(`${pulumi.getProject()}/${pulumi.getStack()}`, config);
    return this.#withPrerequisites(await checkBeforeApply(stack, this.context, locate));
  }

  #withPrerequisites(checked: CheckedStack): CheckedStack {
    this.prerequisites.push(...registerTenancy(checked.stack, this));
    registerAccounts(checked, this);
    return checked;
  }
}
