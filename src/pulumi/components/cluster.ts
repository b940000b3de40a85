import { setImmediate as nextTurn } from "node:timers/promises";
import type { Provider as KubernetesProvider } from "@pulumi/kubernetes/provider.js";
import type * as pulumi from "@pulumi/pulumi";
import { quote } from "../../wording.ts";
import { Config, isMocked, resourceName, secret } from "../sdk.ts";
import { applyDeclarations, type ResolvedCluster } from "./apply-declarations.ts";
import type { ClusterSettings } from "./args.generated.ts";
import { identityOf, providerAddress, resolveAddress } from "./cluster-address.ts";
import { type Declaration, tooLate } from "./declaration.ts";
import { assertPlain } from "./inputs.ts";
import { workloadProvider } from "./kubernetes.ts";
import { perRun } from "./program-run.ts";
import { declareShared, type SharedCluster } from "./shared-clusters.ts";
import { inBackground, refuseProgram, rethrowForPulumi } from "./stopping.ts";

/**
 * A setting that is left out comes from the stack's config, such as `nsjoin:platform`. `expect` adds to the stack's list,
 * and an entry of `profiles` or `defaults` replaces the stack's entry of the same name.
 */
export interface ClusterArgs extends ClusterSettings {
  /** The context. Default: that of `kubeconfig`, or else the stack's `kubernetes:context`. Never the machine's current one. */
  readonly context?: string;
  /** A kubeconfig's text or path, which is kept secret. Default: the machine's own kubeconfig. */
  readonly kubeconfig?: pulumi.Input<string>;
  /** Sets apart the resources of each cluster in a program that has several. Default: none. */
  readonly name?: string;
  /** Tower's token, which is kept secret. `TOWER_OAUTH_TOKEN` comes first. Default: the stack's `nsjoin:towerToken`. */
  readonly towerToken?: pulumi.Input<string>;
}

const run = perRun(() => ({
  default: undefined as Cluster | undefined,
  byProvider: new Map<pulumi.ProviderResource, Cluster>(),
}));

/**
 * Where namespaces go, and the settings that they share. All of a cluster's namespaces, gates and joins are declared
 * together, with no `await` between them, so that they are checked as one stack before any of them is applied.
 */
export class Cluster {
  /** The kubeconfig context. It is empty if a kubeconfig or a provider decides it. */
  readonly context: string;
  readonly #name: string | undefined;
  readonly #kubeconfig: pulumi.Input<string> | undefined;
  readonly #declarations: Declaration[] = [];
  readonly #resolve: () => Promise<ResolvedCluster>;
  #provider: KubernetesProvider | undefined;
  #checked: Promise<void> | undefined;
  #isSealed = false;
  /** Set if the program did not make this Cluster itself, so that it may turn out to be the same as another. */
  #shared: SharedCluster | undefined;

  constructor(args: ClusterArgs = {}) {
    const { kubeconfig: ownKubeconfig, towerToken, ...plain } = args;
    assertPlain("The Cluster", plain);
    const { context: ownContext, name, ...settings } = plain;
    const hasAddress = ownContext !== undefined || ownKubeconfig !== undefined;
    const { context, kubeconfig } = hasAddress ? { context: ownContext, kubeconfig: ownKubeconfig } : stackAddress();
    if (!context && kubeconfig === undefined) {
      throw refuseProgram(
        "Set kubernetes:context, or give the Cluster a context or a kubeconfig. Without one, the current context would be used, whatever it is.",
      );
    }
    this.context = context ?? "";
    this.#name = name;
    this.#kubeconfig = kubeconfig;
    this.#resolve = async () => ({ address: await resolveAddress(context, kubeconfig), name, towerToken, settings });
    // These are applied even if no namespace is declared.
    if (args.guard || args.projects) this.#checked = this.#applyOnNextTurn();
  }

  /** The cluster of namespaces that name none and have no Kubernetes provider. */
  static default(): Cluster {
    const state = run();
    state.default ??= new Cluster();
    state.default.#shared ??= { resolve: state.default.#resolve };
    return state.default;
  }

  /** @internal The cluster that a Kubernetes provider leads to. */
  static behind(provider: pulumi.ProviderResource): Cluster {
    const { byProvider } = run();
    const known = byProvider.get(provider);
    if (known) return known;
    // The address comes from the provider, so this kubeconfig is never read.
    const cluster = new Cluster({ kubeconfig: "" });
    cluster.#shared = { provider, resolve: () => resolveProvider(provider) };
    cluster.#provider = provider as KubernetesProvider;
    byProvider.set(provider, cluster);
    return cluster;
  }

  /** A Kubernetes provider for workloads in this cluster. It has Pulumi's default settings, and none of nsjoin's. */
  get provider(): KubernetesProvider {
    if (this.#provider) return this.#provider;
    const kubeconfig = this.#kubeconfig === undefined ? undefined : secret(this.#kubeconfig);
    this.#provider = workloadProvider(`${this.#name ?? "cluster"}-workloads`, this.context, kubeconfig);
    run().byProvider.set(this.#provider, this);
    return this.#provider;
  }

  /** Resolves once the namespaces that have been declared have passed their checks, and rejects with what is wrong. */
  checked(): Promise<void> {
    return this.#checked?.catch(rethrowForPulumi) ?? Promise.resolve();
  }

  /** @internal */
  declare(declaration: Declaration): void {
    if (this.#shared) {
      this.#checked = declareShared(declaration, this.#shared);
      return;
    }
    if (this.#isSealed) throw tooLate(`The namespace ${quote(declaration.name)}`);
    this.#declarations.push(declaration);
    this.#checked ??= this.#applyOnNextTurn();
  }

  #applyOnNextTurn(): Promise<void> {
    return inBackground(async () => {
      await nextTurn();
      this.#isSealed = true;
      for (const declaration of this.#declarations) declaration.isSealed = true;
      await applyDeclarations(this.#declarations, await this.#resolve());
    });
  }
}

/** Where the stack's default Kubernetes provider leads. */
function stackAddress(): { context?: string; kubeconfig?: pulumi.Output<string> } {
  const config = new Config("kubernetes");
  if (config.get("cluster")) {
    throw refuseProgram(
      "nsjoin cannot follow kubernetes:cluster. Remove that key, and name a context that has the cluster.",
    );
  }
  const kubeconfig = config.getSecret("kubeconfig");
  return { context: config.get("context") ?? (isMocked() && !kubeconfig ? "mock" : undefined), kubeconfig };
}

/** A provider that leads to the stack's own cluster adds no name, so passing one there changes no URN. */
async function resolveProvider(provider: pulumi.ProviderResource): Promise<ResolvedCluster> {
  const address = await providerAddress(provider);
  const { context, kubeconfig } = stackAddress();
  if (identityOf(address) === identityOf(await resolveAddress(context, kubeconfig))) return { address };
  const name = resourceName(provider);
  return { address, name, providerName: `nsjoin-${name}` };
}
