import type * as pulumi from "@pulumi/pulumi";
import { Client } from "../../cluster/client/client.ts";
import { quote } from "../../wording.ts";
import { isMocked, isUnknown, ProgramFailure, resolveInput, resourceName, secret } from "../sdk.ts";

/** How to reach a cluster. With no `kubeconfig`, the context is one of the machine's own kubeconfig. */
export interface ClusterAddress {
  readonly context?: string;
  /** A secret. It stays an Output, so that the resources depend on whatever made the cluster. */
  readonly kubeconfig?: pulumi.Output<string>;
  /** The value of `kubeconfig`. */
  readonly text?: string;
  /** False in the preview of a cluster that does not exist yet. */
  readonly isKnown: boolean;
}

export async function resolveAddress(context?: string, input?: pulumi.Input<string>): Promise<ClusterAddress> {
  if (input === undefined) return { context, isKnown: true };
  const kubeconfig = secret(input);
  const { value, isKnown } = await resolveInput(kubeconfig);
  if (!isKnown) return { context, kubeconfig, isKnown };
  if (typeof value === "string" && value.trim()) return { context, kubeconfig, text: value, isKnown };
  throw new ProgramFailure(
    "The Cluster's kubeconfig is empty, or is not text. Pass its YAML, its path, or pulumi.jsonStringify() of an object.",
  );
}

/** Where a user's Kubernetes provider leads. Throws if that cannot be told. */
export async function providerAddress(provider: pulumi.ProviderResource): Promise<ClusterAddress> {
  // The provider's class declares no properties, but the SDK gives every resource an Output for each of its inputs.
  const settings = provider as unknown as Record<string, pulumi.Output<string> | undefined>;
  // In a preview, a setting that was left out is undefined, and one that is not known yet is a marker.
  const keys = ["context", "kubeconfig", "cluster", "renderYamlToDirectory"];
  const [context, kubeconfig, cluster, directory] = await Promise.all(
    keys.map(async (key) => (await resolveInput(settings[key])).value),
  );
  // Without a kubeconfig of its own, a provider copies the variable.
  const hasKubeconfig = Boolean(kubeconfig) && kubeconfig !== process.env.KUBECONFIG;
  const fault =
    (cluster && "it overrides its context's cluster") ||
    (directory && "it renders YAML to a directory") ||
    (!context && !hasKubeconfig && "it shows neither a context nor a kubeconfig of its own");
  if (fault) {
    throw new ProgramFailure(
      `nsjoin cannot tell which cluster the Kubernetes provider ${providerName(provider)} leads to: ${fault}. ` +
        "Give the provider a context or a kubeconfig, or pass the Namespace cluster: new Cluster({ context }) or new Cluster({ kubeconfig }).",
    );
  }
  // The unknown context stands in for the kubeconfig, so that no provider falls back to the machine's current context.
  if (isUnknown(context)) return { kubeconfig: settings.context, isKnown: false };
  return resolveAddress(context, hasKubeconfig ? settings.kubeconfig : undefined);
}

/** A provider that came from another process, as in a multi-language component, has no name. */
function providerName(provider: pulumi.ProviderResource): string {
  return "context" in provider ? quote(resourceName(provider)) : "that was passed";
}

/** Equal for two addresses that are certainly the same. An unknown address equals only itself. */
export function identityOf(address: ClusterAddress): unknown {
  return address.isKnown ? JSON.stringify([address.context, address.text]) : address;
}

/** Undefined where there is no cluster to ask. */
export function clientOf({ context, text, isKnown }: ClusterAddress): Client | undefined {
  return isKnown && !isMocked() ? new Client(context, text) : undefined;
}

/** Whether two addresses are known to lead to different API servers. */
export function areDifferent(a: ClusterAddress, b: ClusterAddress): boolean {
  if (!a.isKnown || !b.isKnown) return false;
  return (clientOf(a)?.server ?? identityOf(a)) !== (clientOf(b)?.server ?? identityOf(b));
}
