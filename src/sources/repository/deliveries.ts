import { z } from "zod";
import { groupOf } from "../../kube/kinds.ts";
import type { Labels } from "../../kube/objects.ts";
import type { Unchecked } from "../schemas.ts";
import type { Placement } from "../unseen/unseen.ts";
import { type Address, repositoryName } from "./checkout.ts";
import type { KustomizeFields } from "./kustomizations.ts";

/** What an object of Flux or Argo CD tells that tool to apply, and where. */
export interface Delivery extends Address, Placement {
  readonly tool: "Flux" | "Argo CD";
  /** Such as `Application argocd/shop`. */
  readonly title: string;
  /** Present for a chart. */
  readonly release?: { readonly hasPolicies: boolean };
  /** Why it cannot be followed. */
  readonly obstacle?: string;
  /** Whether it only says that its folder is not applied. */
  readonly isSkipped?: boolean;
  /** Whether a plugin of Argo CD works on the folder. */
  readonly hasPlugin?: boolean;
  /** Which files Argo CD takes from a folder that has no Kustomization. */
  readonly directory?: { readonly recurse?: boolean; readonly include?: string; readonly exclude?: string };
  /** What the tool adds to the folder's Kustomization. */
  readonly settings?: KustomizeFields;
  /** Flux's variables, and the ConfigMaps and Secrets that hold more of them, as `Kind namespace/name`. */
  readonly variables?: { readonly values: Labels; readonly from: readonly string[] };
  /** The name of the cluster, if it is another than the one that the tool runs in. */
  readonly destination?: string;
  /** The clusters that `EVERY_CLUSTER` leaves out, since they have a delivery of their own. */
  readonly except?: readonly string[];
  /** Whether it applies only if its cluster exists, which the files do not say. */
  readonly isConditional?: boolean;
  /** The labels that Flux gives to each object itself, and not to its pods. */
  readonly commonLabels?: Labels;
  /** The labels that Argo CD gives to the namespace. */
  readonly namespaceLabels?: Labels;
}

export const EVERY_CLUSTER = "*";

export const MENTIONS_TOOL = /apiVersion["']?:\s*["']?(argoproj\.io|(kustomize|source)\.toolkit\.fluxcd\.io)\//;

export const optional = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const text = optional(z.string());
const texts = optional(z.record(z.string(), z.coerce.string()));
const namespaceName = optional(z.string().regex(/^[a-z0-9-]+$/));
const reference = z.object({ kind: z.string(), name: z.string() });
const headSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  // An object that was dumped from a cluster has a uid, and what it deploys is in the dump itself.
  metadata: z.object({ name: z.coerce.string(), namespace: namespaceName, uid: z.undefined().optional() }),
  spec: z.looseObject({}),
});
export type Head = z.infer<typeof headSchema>;

/** The object, if it is one of Flux or Argo CD that deploys something. */
export function deployerOf(object: unknown): (Head & { readonly type: string }) | undefined {
  const { apiVersion, kind } = (object ?? {}) as Partial<Head>;
  const type = `${groupOf(String(apiVersion)).split(".")[0]} ${kind}`;
  if (!/^(kustomize Kustomization|helm HelmRelease|argoproj Application(Set)?)$/.test(type)) return undefined;
  const { data } = /fluxcd|argoproj/.test(String(apiVersion)) ? headSchema.safeParse(object) : {};
  return data && { ...data, type };
}

export function titleOf({ kind, metadata: { name, namespace } }: Head): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

const fluxSchema = z.looseObject({
  path: text,
  targetNamespace: text,
  sourceRef: optional(reference),
  kubeConfig: optional(z.object({ secretRef: z.object({ name: z.string() }) })),
  commonMetadata: optional(z.object({ labels: texts })),
  postBuild: optional(z.object({ substitute: texts, substituteFrom: optional(z.array(reference)) })),
  chart: optional(z.object({ spec: z.object({ chart: text, sourceRef: optional(reference) }) })),
});

export function fluxKustomization(object: Head): Delivery {
  const spec = fluxSchema.parse(object.spec);
  const { path = ".", sourceRef, postBuild, commonMetadata, targetNamespace } = spec;
  const namespace = namespaceName.parse(targetNamespace);
  const from = postBuild?.substituteFrom?.map(({ kind, name }) => `${kind} ${object.metadata.namespace}/${name}`);
  return {
    tool: "Flux",
    title: titleOf(object),
    path,
    repository: sourceRef && `${sourceRef.kind} ${sourceRef.name}`,
    namespace,
    overrides: true,
    obstacle: targetNamespace && !namespace ? "has a variable for its namespace" : undefined,
    settings: present({
      patches: spec.patches,
      patchesstrategicmerge: z
        .array(z.unknown())
        .catch([])
        .parse(spec.patchesStrategicMerge)
        .map((it) => JSON.stringify(it)),
      components: spec.components,
      nameprefix: spec.namePrefix,
      namesuffix: spec.nameSuffix,
    }),
    variables: postBuild && { values: postBuild.substitute ?? {}, from: from ?? [] },
    destination: spec.kubeConfig?.secretRef.name,
    commonLabels: commonMetadata?.labels,
  };
}

export function helmRelease(object: Head): Delivery {
  const { targetNamespace = object.metadata.namespace, chart, values } = fluxSchema.parse(object.spec);
  const { chart: path, sourceRef } = chart?.spec ?? {};
  return {
    tool: "Flux",
    title: titleOf(object),
    path: sourceRef?.kind === "GitRepository" ? path : undefined,
    repository: sourceRef && `${sourceRef.kind} ${sourceRef.name}`,
    namespace: namespaceName.parse(targetNamespace),
    release: { hasPolicies: asksForPolicies(values) },
  };
}

const argoSource = z.object({
  repoURL: text,
  path: text,
  chart: text,
  ref: text,
  helm: z.unknown().optional(),
  plugin: z.unknown().optional(),
  directory: optional(z.object({ recurse: optional(z.boolean()), include: text, exclude: text })),
  kustomize: optional(z.looseObject({ namespace: namespaceName })),
});
const argoSchema = z.object({
  destination: optional(z.object({ namespace: namespaceName, name: text, server: text })),
  source: optional(argoSource),
  sources: optional(z.array(argoSource)),
  syncPolicy: optional(
    z.object({
      syncOptions: optional(z.array(z.string())),
      managedNamespaceMetadata: optional(z.object({ labels: texts })),
    }),
  ),
});

export function application(title: string, spec: unknown): Delivery[] {
  const { destination = {}, source, sources = source ? [source] : [], syncPolicy } = argoSchema.catch({}).parse(spec);
  const cluster = destination.name || destination.server?.replace(/^\w+:\/\/([^/]*@)?|:\d+\/?$|\/$/g, "");
  const createsNamespace = syncPolicy?.syncOptions?.includes("CreateNamespace=true");
  // A source with only a `ref` lends its files to another source, and deploys nothing.
  return sources
    .filter(({ ref, path, chart }) => !ref || path || chart)
    .map(({ repoURL, path, chart, helm, plugin, directory, kustomize = {} }) => ({
      tool: "Argo CD",
      title,
      path: chart ? undefined : path,
      repository: repoURL && repositoryName(repoURL),
      release: chart || helm ? { hasPolicies: asksForPolicies(helm) } : undefined,
      hasPlugin: Boolean(plugin),
      directory,
      namespace: kustomize.namespace ?? destination.namespace,
      overrides: kustomize.namespace !== undefined,
      settings: present({
        patches: kustomize.patches,
        components: kustomize.components,
        commonlabels: kustomize.commonLabels,
        nameprefix: kustomize.namePrefix,
        namesuffix: kustomize.nameSuffix,
      }),
      destination: /^(in-cluster|kubernetes\.default(\.svc.*)?)?$/.test(cluster ?? "") ? undefined : cluster,
      namespaceLabels: createsNamespace ? syncPolicy?.managedNamespaceMetadata?.labels : undefined,
    }));
}

/** Whether a chart's values switch its policies on. */
function asksForPolicies(values: unknown): boolean {
  const setting = /network_?polic\w{0,20}"?:\s{0,40}(?=(.{0,40}))/gis;
  const flat = (JSON.stringify(values) ?? "").replaceAll("\\n", " ");
  return [...flat.matchAll(setting)].some(
    ([, value = ""]) => !/^(\{?"?(enabled|create)"?: ?)?(false|null|\{\}|\[\])/.test(value),
  );
}

function present(settings: KustomizeFields): KustomizeFields | undefined {
  const entries = Object.entries(settings).filter(([, value]) => Object.keys(value ?? {}).length > 0);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** An object in the namespace that a tool puts it in. Kustomize, which overrides namespaces, renames a Namespace. */
export function asDelivered(object: Unchecked, { namespace, overrides }: Placement = {}): Unchecked {
  const { kind, metadata } = object;
  if (!namespace || !metadata) return object;
  if (kind === "Namespace") return overrides ? { ...object, metadata: { ...metadata, name: namespace } } : object;
  return overrides || !metadata.namespace ? { ...object, metadata: { ...metadata, namespace } } : object;
}
