import { REMOVES_GUARD } from "../../cluster/checks/guard.ts";
import { withOpen } from "../../reach/left-open.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { findingPath } from "../../rules/placed-finding.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { TOWER_LABEL } from "../../stack/model/labels.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type Circumstances, verdictOn } from "../verdict.ts";
import { type ReviewFinding, Where } from "./review.ts";
import type { Revision } from "./revisions.ts";

/** The verdict on a stack, with the line of each remark. */
interface PlacedVerdict {
  /** The stack without the `isolate: false` entries that are refused, and so will open nothing. */
  readonly loaded: LoadedStack;
  /** Why the stack may not make this change. */
  readonly problems: readonly ReviewFinding[];
  /** The rules and expectations that it breaks, whether or not they were broken already. */
  readonly errors: readonly ReviewFinding[];
  readonly warnings: readonly ReviewFinding[];
}

export function placedVerdict(
  loaded: LoadedStack,
  circumstances: Circumstances,
  isKnown = (_: Problem) => true,
): PlacedVerdict {
  const verdict = verdictOn(loaded.stack, { size: loaded.size, ...circumstances });
  const problems = verdict.problems.filter(isKnown);
  const findings = [...verdict.findings, ...(loaded.warnings ?? [])];
  const staysIsolated = new Set(problems.filter(({ path }) => path[2] === "isolate").map(({ path }) => path[1]));
  const namespaces = loaded.stack.namespaces.map((it) => (staysIsolated.has(it.name) ? { ...it, isolate: true } : it));
  const remark = (finding: Finding): ReviewFinding => ({
    where: Where.in(loaded, findingPath(finding)),
    message: `${finding.rule}: ${firstLine(finding.message)}`,
  });
  return {
    loaded: { ...loaded, stack: { ...loaded.stack, namespaces } },
    problems: problems.map(({ path, message }) => ({ where: Where.in(loaded, path), message })),
    errors: findings.filter(isError).map(remark),
    warnings: findings.filter((finding) => !isError(finding)).map(remark),
  };
}

/**
 * Holds a stack against the cluster that its earlier version would have made, with the `applied` stacks in it already.
 * What depends on a namespace that no file declares is left for the cluster to tell.
 */
export function verdictOffline(
  loaded: LoadedStack,
  before: Stack,
  applied: readonly Stack[],
  circumstances: Pick<Circumstances, "others" | "outsiders">,
): PlacedVerdict {
  const mayBeOpen = enforces(before) ? [] : before.namespaces.filter(({ adopt }) => adopt).map(({ name }) => name);
  const cluster = stackSnapshot([withOpen(before, mayBeOpen)], stackSnapshot(applied));
  const declared = new Map(loaded.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const isKnown = ({ path: [, name, key, index] }: Problem) => {
    const namespace = declared.get(String(name));
    if (key !== "joins") return !namespace?.adopt || cluster.namespaces.has(namespace.name);
    return cluster.namespaces.has(namespace?.joins.find((join) => join.index === index)?.to ?? "");
  };
  const { guard, acceptsNoGuard, eject, hub } = loaded.stack;
  const losesGuard = before.guard && !(guard || acceptsNoGuard || eject || hub);
  const problems = losesGuard ? [{ path: ["guard"], message: REMOVES_GUARD }] : undefined;
  return placedVerdict(loaded, { cluster, problems, ...circumstances }, isKnown);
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

/** A message's first line can end with a sentence that only introduces the config below it. */
function firstLine(message: string): string {
  return (message.split("\n")[0] ?? "").replace(/(?<=\.) [^.]*:$/, "");
}

/** The remarks that the earlier version did not have. Their places do not count, since lines move. */
export function newRemarks(later: readonly ReviewFinding[], earlier: readonly ReviewFinding[]): ReviewFinding[] {
  const known = Map.groupBy(earlier, ({ message }) => message);
  return later.filter(({ message }) => !known.get(message)?.pop());
}

/** Why `up` would refuse a preview that is made from a template after the change, and did not before the change. */
export function previewRefusals(template: Revision, stacks: { before: Stack; after: Stack }[]): ReviewFinding[] {
  const refusalsOf = (preview: LoadedStack | undefined, beside: readonly Stack[]) => {
    if (!preview) return [];
    const absent = stackModel(preview.stack.owner, {});
    const targets = relatedStacks(preview.stack, absent, beside);
    const circumstances = { outsiders: stackSnapshot(targets), others: () => beside };
    const { problems, errors } = verdictOffline(preview, absent, targets, circumstances);
    return [...problems, ...errors];
  };
  const [earlier, later] = [stacks.map(({ before }) => before), stacks.map(({ after }) => after)];
  return newRemarks(refusalsOf(template.after, later), refusalsOf(template.before, earlier)).map(
    ({ where, message }) => ({ where, message: `A preview's pulumi up would be refused. ${message}` }),
  );
}

export function enforces(stack: Stack): boolean {
  return decideMode(stack).mode === "enforce";
}
