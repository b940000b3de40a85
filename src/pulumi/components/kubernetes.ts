import { createRequire } from "node:module";
import type { Provider } from "@pulumi/kubernetes/provider.js";
import type * as pulumi from "@pulumi/pulumi";
import { forced } from "../../cluster/claiming/field-managers.ts";
import { serviceAccountKubeconfig } from "../../cluster/client/kubeconfig.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { CustomResource, ProviderResource } from "../sdk.ts";

/** The Kubernetes SDK is loaded only for a user who asks for its provider, because it loads all of Pulumi's SDK. */
const require = createRequire(import.meta.url);

export class NsjoinResource extends CustomResource {
  constructor(type: string, name: string, inputs: pulumi.Inputs = {}, options?: pulumi.CustomResourceOptions) {
    // The SDK makes an Output for each key, even for one without a value, and that is most of what a resource costs it.
    super(type, name, Object.fromEntries(Object.entries(inputs).filter(([, value]) => value !== undefined)), options);
  }
}

/** Any object, as the resource that the Kubernetes SDK's class of its kind would register. `laterMetadata` may hold Outputs. */
export class KubernetesObject extends CustomResource {
  /** An output only if the object has the key `status`. */
  declare readonly status: pulumi.Output<Record<string, string> | undefined>;

  constructor(
    name: string,
    object: KubeObject,
    options: pulumi.CustomResourceOptions,
    laterMetadata: pulumi.Inputs = {},
  ) {
    const { apiVersion, kind, metadata } = forced(object);
    const type = `kubernetes:${apiVersion.includes("/") ? apiVersion : `core/${apiVersion}`}:${kind}`;
    // A replacement has the same name, so the usual order would write to the object and then delete it.
    const order = { deleteBeforeReplace: !options.retainOnDelete };
    super(type, name, { ...object, metadata: { ...metadata, ...laterMetadata } }, { ...options, ...order });
  }
}

/** A Kubernetes provider that nsjoin itself writes through. */
export class KubernetesProvider extends ProviderResource {
  constructor(name: string, context: string, kubeconfig?: pulumi.Input<string>) {
    // A provider takes each of its settings as text.
    const settings = {
      ...contextArgs(context, kubeconfig),
      // With one identifier for ever, no change here replaces a namespace. The claims notice a different cluster.
      clusterIdentifier: "nsjoin",
      enableServerSideApply: "true",
      // The claim or the preflight has decided whose an object is by the time that the provider sees it.
      upsertExistingObjects: "true",
      kubeClientSettings: JSON.stringify({ qps: 500, burst: 1000 }),
    };
    super("kubernetes", name, settings, { version: require("@pulumi/kubernetes/package.json").version });
  }
}

/** A provider of the Kubernetes SDK's own class, with its default settings. */
export function workloadProvider(name: string, context: string, kubeconfig?: pulumi.Input<string>): Provider {
  const sdk: { Provider: typeof Provider } = require("@pulumi/kubernetes/provider.js");
  return new sdk.Provider(name, contextArgs(context, kubeconfig));
}

/** With no kubeconfig, these lead to a context of the machine's own kubeconfig, or to the pod's service account. */
function contextArgs(context: string, kubeconfig?: pulumi.Input<string>) {
  // If `kubeconfig` were left out, the provider would copy $KUBECONFIG into the state, and later runs would look there.
  return { context: context || undefined, kubeconfig: kubeconfig ?? serviceAccountKubeconfig(context) ?? "" };
}
