import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import type { Direction } from "../../stack/model/stack.ts";
import type { SnapshotNamespace } from "../evaluator/population.ts";
import { type Surroundings, surroundingsOf } from "./surroundings.ts";

export type { Caveat, Workload } from "./surroundings.ts";
export type { SnapshotNamespace };

/** Everything that a source says about a cluster's network. Plain data: copy it with changes to ask "what if". */
export interface Snapshot extends Surroundings {
  readonly namespaces: ReadonlyMap<string, SnapshotNamespace>;
  readonly policies: readonly NetworkPolicy[];
  /** Namespaces that a stack lists as `external` and no source holds. They are not in `namespaces`. */
  readonly external: ReadonlySet<string>;
  /** The joins to those namespaces. What they open is up to gates that the snapshot cannot see. */
  readonly externalJoins: readonly ExternalJoin[];
}

/** A Tower join opens the whole target, so it must not be taken for a join of the default gate. */
export const NO_GATE = "(none: Tower opens all)";

export interface ExternalJoin {
  readonly joiner: string;
  readonly target: string;
  readonly gate: string;
  readonly direction: Direction;
}

export interface SnapshotParts extends Partial<Surroundings> {
  readonly namespaces?: readonly NamespaceObject[];
  readonly policies?: readonly NetworkPolicy[];
  /** Namespaces that other objects are in, even where those objects themselves were not read. */
  readonly inhabited?: readonly string[];
  readonly external?: readonly string[];
  readonly externalJoins?: readonly ExternalJoin[];
}

export function snapshotOf(parts: SnapshotParts): Snapshot {
  const { policies = [] } = parts;
  const namespaces = new Map<string, SnapshotNamespace>();
  for (const object of parts.namespaces ?? []) {
    const { name, labels } = object.metadata;
    namespaces.set(name, { name, labels: { ...labels, [NAME_LABEL]: name }, object });
  }
  for (const { namespace } of policies.map(({ metadata }) => metadata)) {
    if (!namespaces.has(namespace)) namespaces.set(namespace, impliedNamespace(namespace));
  }
  const external = new Set(parts.external?.filter((name) => !namespaces.has(name)));
  // A workload says nothing of an external namespace's gates, so that one stays unknown.
  const workloads = parts.workloads?.filter(({ namespace }) => !external.has(namespace)) ?? [];
  for (const name of [...workloads.map(({ namespace }) => namespace), ...(parts.inhabited ?? [])]) {
    if (!namespaces.has(name) && !external.has(name)) namespaces.set(name, impliedNamespace(name));
  }
  const externalJoins = parts.externalJoins?.filter(({ target }) => external.has(target)) ?? [];
  return { ...surroundingsOf(parts), namespaces, policies, workloads, external, externalJoins };
}

export function impliedNamespace(name: string): SnapshotNamespace {
  return { name, labels: { [NAME_LABEL]: name } };
}

/** A snapshot's namespace or, if it lacks one of that name, what the name alone implies. */
export function namespaceIn({ namespaces }: Pick<Snapshot, "namespaces">, name: string): SnapshotNamespace {
  return namespaces.get(name) ?? impliedNamespace(name);
}

/** A label may be called `constructor`, which every object inherits. */
export function labelIn(namespace: SnapshotNamespace | undefined, key: string): string | undefined {
  return namespace && Object.hasOwn(namespace.labels, key) ? namespace.labels[key] : undefined;
}
