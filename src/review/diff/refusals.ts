import { withOpen } from "../../reach/left-open.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { cutOffFileProblems, refusals } from "../../stack/lifecycle/refusals.ts";
import { TOWER_LABEL } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { enforces } from "./enforcing.ts";
import { fileAndLine } from "./places.ts";
import type { Remark } from "./review.ts";

/** A stack's refusals, and the stack without the `isolate: false` entries among them, which will open nothing. */
export interface StackWithRefusals {
  readonly loaded: LoadedStack;
  readonly refusals: readonly Remark[];
}

export function refusalsOnCluster(loaded: LoadedStack, cluster: Snapshot): StackWithRefusals {
  return withRefusals(loaded, loaded.stack.hub ? [] : problemsOn(cluster, loaded));
}

/**
 * Holds a stack against the cluster that its earlier version would have made, with the `others` applied already.
 * What depends on a namespace that no file declares is left for the cluster to tell.
 */
export function refusalsOffline(loaded: LoadedStack, before: Stack, others: readonly Stack[]): StackWithRefusals {
  if (loaded.stack.hub) return withRefusals(loaded, []);
  const mayBeOpen = enforces(before) ? [] : before.namespaces.filter(({ adopt }) => adopt).map(({ name }) => name);
  const cluster = stackSnapshot([withOpen(before, mayBeOpen)], stackSnapshot(others));
  const declared = new Map(loaded.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const isKnown = ({ path: [, name, key, index] }: Problem) => {
    const namespace = declared.get(String(name));
    if (key !== "joins") return !namespace?.adopt || cluster.namespaces.has(namespace.name);
    return cluster.namespaces.has(namespace?.joins.find((join) => join.index === index)?.to ?? "");
  };
  return withRefusals(loaded, problemsOn(cluster, loaded).filter(isKnown));
}

function problemsOn(cluster: Snapshot, { stack, hasNamespacesKey }: LoadedStack): Problem[] {
  return [...refusals(stack, cluster), ...(hasNamespacesKey ? [] : cutOffFileProblems(stack, cluster))];
}

/**
 * What the `unreviewed` stacks of the same cluster have to do with a stack: its external targets, and the namespaces
 * that join its own. A name that two of them declare is left out, since the files cannot tell which has it.
 */
export function relatedStacks(stack: Stack, before: Stack, unreviewed: readonly Stack[]): Stack[] {
  const own = new Set([...stack.namespaces, ...before.namespaces].map(({ name }) => name));
  const external = new Set(stack.external);
  const declarations = Map.groupBy(
    unreviewed.flatMap(({ namespaces }) => namespaces),
    ({ name }) => name,
  );
  return unreviewed.map((other) => ({
    ...other,
    projects: [],
    namespaces: other.namespaces
      .filter(({ name }) => !own.has(name) && declarations.get(name)?.length === 1)
      .filter(
        ({ name, joins }) => external.has(name) || joins.some(({ to }) => own.has(to) && other.external.includes(to)),
      )
      // Only the cluster can tell whether a target's owner has added the label that a Tower join needs.
      .map((it) => ({ ...it, projects: [], labels: { [TOWER_LABEL]: it.name, ...it.labels } })),
  }));
}

function withRefusals(loaded: LoadedStack, problems: readonly Problem[]): StackWithRefusals {
  const staysIsolated = new Set(problems.filter(({ path }) => path[2] === "isolate").map(({ path }) => path[1]));
  const namespaces = loaded.stack.namespaces.map((it) => (staysIsolated.has(it.name) ? { ...it, isolate: true } : it));
  return {
    loaded: { ...loaded, stack: { ...loaded.stack, namespaces } },
    refusals: problems.map(({ path, message }) => ({ where: fileAndLine(loaded.locate(path)), message })),
  };
}
