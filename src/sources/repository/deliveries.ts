import { z } from "zod";
import { groupOf } from "../../kube/kinds.ts";
import { printable } from "../../wording.ts";
import { parseDocuments } from "../documents.ts";

/** What an object of Flux or Argo CD tells that tool to apply, and where. */
export interface Delivery {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  /** A folder, from the root of a repository. Absent for a chart, and for an ApplicationSet. */
  readonly path?: string;
  readonly isRecursive?: boolean;
  /** The namespace of the objects that name none. */
  readonly namespace?: string;
  /** Whether `namespace` replaces the objects' own, too. */
  readonly overrides?: boolean;
  /** Whether the tool patches the objects in other ways. */
  readonly patches?: boolean;
}

const MENTIONS_TOOL = /apiVersion["']?:\s*["']?(argoproj\.io|(kustomize|helm)\.toolkit\.fluxcd\.io)\//;
const PATCH_KEYS = [
  "patches",
  "patchesStrategicMerge",
  "patchesJson6902",
  "components",
  "commonMetadata",
  "commonLabels",
];

const optional = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const namespaceName = optional(z.string().regex(/^[a-z0-9-]+$/));
const argoSource = z.object({
  path: optional(z.string()),
  directory: optional(z.object({ recurse: optional(z.boolean()) })),
  kustomize: optional(z.looseObject({ namespace: namespaceName })),
  ref: optional(z.string()),
  plugin: z.unknown().optional(),
});
const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  // An object that was dumped from a cluster has a uid, and what it deploys is in the dump itself.
  metadata: z.object({ name: z.coerce.string(), namespace: namespaceName, uid: z.undefined().optional() }),
  spec: z.looseObject({
    path: optional(z.string()),
    targetNamespace: namespaceName,
    destination: optional(z.object({ namespace: namespaceName })),
    source: optional(argoSource),
    sources: optional(z.array(argoSource)),
  }),
});

export function deliveryTitle({ kind, name, path }: Delivery): string {
  return printable(`${kind} ${name}${path ? ` (${path})` : ""}`);
}

/** The deliveries among the documents of a file. */
export function deliveriesIn(text: string, file: string): Delivery[] {
  if (!MENTIONS_TOOL.test(text)) return [];
  return [...parseDocuments(text, file)].flatMap((document) => {
    const { data } = objectSchema.safeParse(document);
    return data ? deliveriesOf(data) : [];
  });
}

function deliveriesOf({ apiVersion, kind, metadata, spec }: z.infer<typeof objectSchema>): Delivery[] {
  const identity = { apiVersion, kind, name: metadata.name };
  const { path = ".", targetNamespace, destination, source, sources } = spec;
  switch (`${groupOf(apiVersion)} ${kind}`) {
    case "kustomize.toolkit.fluxcd.io Kustomization":
      return [
        {
          ...identity,
          path,
          isRecursive: true,
          namespace: targetNamespace,
          overrides: true,
          patches: hasPatches(spec),
        },
      ];
    case "helm.toolkit.fluxcd.io HelmRelease":
      return [{ ...identity, namespace: targetNamespace ?? metadata.namespace }];
    case "argoproj.io ApplicationSet":
      return [identity];
    case "argoproj.io Application":
      // A source with only a `ref` lends its files to another source, and deploys nothing.
      return (sources ?? (source ? [source] : []))
        .filter(({ ref, path }) => !ref || path)
        .map(({ path, directory, kustomize = {}, plugin }) => ({
          ...identity,
          path,
          isRecursive: directory?.recurse,
          namespace: kustomize.namespace ?? destination?.namespace,
          overrides: kustomize.namespace !== undefined,
          patches: hasPatches(kustomize) || Boolean(plugin),
        }));
    default:
      return [];
  }
}

function hasPatches(settings: Record<string, unknown>): boolean {
  return PATCH_KEYS.some((key) => Object.keys(settings[key] ?? {}).length > 0);
}

/** An object in the namespace that a delivery puts it in. Kustomize, which overrides namespaces, renames a Namespace. */
export function asDelivered<Manifest extends { kind?: unknown; metadata?: { namespace?: unknown } | null }>(
  object: Manifest,
  { namespace, overrides }: Pick<Delivery, "namespace" | "overrides"> = {},
): Manifest {
  const { kind, metadata } = object;
  if (!namespace || !metadata) return object;
  if (kind === "Namespace") return overrides ? { ...object, metadata: { ...metadata, name: namespace } } : object;
  return overrides || !metadata.namespace ? { ...object, metadata: { ...metadata, namespace } } : object;
}
