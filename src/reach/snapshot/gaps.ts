import { append } from "../../multimap.ts";
import { remembered } from "../../remembered.ts";

/** The one notion of what a snapshot lacks. Whatever concludes something from an absence asks here first. */

/** The kinds of object whose absence can matter. `Pod` stands for every workload, and `NetworkPolicy` for every policy. */
export const MISSING_KINDS = ["Namespace", "Pod", "Service", "NetworkPolicy", "ResourceQuota", "LimitRange"] as const;
export type MissingKind = (typeof MISSING_KINDS)[number];

export type GapCause =
  /** A chart among the files, or a part of a Kustomization that needs a download or a plugin. */
  | "unbuilt"
  /** A file that is invalid or missing, or a Kustomization that does not build. */
  | "unreadable"
  /** Flux or Argo CD takes it from somewhere that is not among the files, or changes it on the way. */
  | "elsewhere"
  /** Policies that a tool makes, such as Kyverno or Terraform. */
  | "generated"
  /** An object that names no namespace, where nothing shows which one it is meant for. */
  | "unplaced"
  | "excluded"
  | "forbidden"
  /** The pods that an operator makes of a custom resource. */
  | "operator"
  /** What Kubernetes and its distributions make themselves, and no repository declares. */
  | "platform";

/** A part of the cluster that the source does not show. */
export interface Gap {
  readonly cause: GapCause;
  /** What was not read, such as `charts/db` or `HelmRelease shop/db`. */
  readonly subject: string;
  /** A clause that follows the subject, such as "is a Helm chart". */
  readonly reason: string;
  /** What it may hold. */
  readonly kinds: readonly MissingKind[];
  /** The namespaces that those objects may be in, or be. A name that ends in `*` is a prefix. Default: any. */
  readonly namespaces?: readonly string[];
}

interface WithGaps {
  readonly gaps: readonly Gap[];
}

/**
 * The gap that could hold an object of this kind in this namespace or, for `Namespace`, the namespace itself.
 * Without a namespace, it asks about all of them but the platform's.
 */
export function mayLack({ gaps }: WithGaps, kind: MissingKind, namespace?: string): Gap | undefined {
  const { named, wide } = remembered(indexes, gaps, () => indexOf(gaps));
  const holds = (gap: Gap) => gap.kinds.includes(kind);
  if (namespace === undefined) return gaps.find((gap) => holds(gap) && gap.cause !== "platform");
  return named.get(namespace)?.find(holds) ?? wide.find((gap) => holds(gap) && concerns(gap, namespace));
}

export function concerns({ namespaces }: Pick<Gap, "namespaces">, namespace: string): boolean {
  return (
    namespaces?.some((it) => (it.endsWith("*") ? namespace.startsWith(it.slice(0, -1)) : it === namespace)) ?? true
  );
}

/** The gaps that a result must name. No source of files shows what the platform or an operator makes. */
export function notJudged({ gaps }: WithGaps): Gap[] {
  return gaps.filter(({ cause }) => cause !== "operator" && cause !== "platform");
}

/** Whether a part of the files failed, which the user has not accepted with `--exclude`. */
export function hasFailedParts({ gaps }: WithGaps): boolean {
  return gaps.some(({ cause }) => cause === "unbuilt" || cause === "unreadable" || cause === "unplaced");
}

export function gapInWords({ subject, reason }: Gap): string {
  return `${subject} ${reason}`;
}

/** What a login may not list, everywhere or in one namespace. */
export function forbiddenGap(kind: string, namespace?: string): Gap {
  const meant = /(Pod|Set|Job|Deployment|Controller)$/.test(kind) && !kind.includes("Network") ? "Pod" : kind;
  return {
    cause: "forbidden",
    subject: namespace ? `${kind} in ${namespace}` : kind,
    reason: "may not be listed by this login",
    kinds: MISSING_KINDS.filter((it) => (it === "NetworkPolicy" ? meant.endsWith(it) : meant === it)),
    namespaces: namespace ? [namespace] : undefined,
  };
}

const indexes = new WeakMap<readonly Gap[], ReturnType<typeof indexOf>>();

/** A source can have a gap for each of thousands of namespaces, and is asked about each of them. */
function indexOf(gaps: readonly Gap[]) {
  const index = { named: new Map<string, Gap[]>(), wide: [] as Gap[] };
  for (const gap of gaps) {
    if (!gap.namespaces || gap.namespaces.some((name) => name.endsWith("*"))) index.wide.push(gap);
    else for (const name of gap.namespaces) append(index.named, name, gap);
  }
  return index;
}
