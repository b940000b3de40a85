import { wasIsolated } from "../../reach/held-open.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import { underMode } from "../../rules/under-mode.ts";
import { WAIVER_EXPIRY } from "../../rules/waivers.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { isError } from "../../stack/model/finding.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import { enforces } from "./enforcing.ts";
import { fileAndLine } from "./places.ts";
import type { Revision } from "./revisions.ts";

/** One reason why `up` would fail. */
export interface Refusal {
  readonly where: string;
  readonly message: string;
}

/** The errors of the rules and expectations. A waiver that has lapsed is left to `check`, as `up` may spare it. */
export function ruleRefusals({ stack, locate }: LoadedStack): Refusal[] {
  return [...underMode(stackFindings(stack, Date.now()), decideMode(stack).mode), ...expectationFindings(stack)]
    .filter((finding) => isError(finding) && finding.rule !== WAIVER_EXPIRY && !finding.waiver?.lapsed)
    .map(({ rule, namespace, name, message, at }) => ({
      where: fileAndLine(locate(at ?? ["namespaces", namespace, ...(name === namespace ? [] : ["policies", name])])),
      message: `${rule}: ${message.split("\n")[0]}`,
    }));
}

export function refusalsOfCluster({ stack, locate }: LoadedStack, cluster: Snapshot): Refusal[] {
  return stack.namespaces
    .filter((it) => isRefusedOpening(it, isIsolatedIn(cluster)))
    .map(({ name }) => ({
      where: fileAndLine(locate(["namespaces", name, "isolate"])),
      message: `"${name}" is isolated. To take its policies away, write reopen: true beside isolate: false.`,
    }));
}

export function refusalsSinceBase(revisions: readonly Revision[], earlier: Snapshot): Refusal[] {
  return revisions.flatMap(({ after }) => (after ? refusalsOfCluster(after, earlier) : []));
}

/** The stack without the `isolate: false` entries that `up` refuses, so that no table shows what they would open. */
export function keptIsolated(loaded: LoadedStack, cluster: Snapshot): LoadedStack {
  return withIsolated(loaded, isIsolatedIn(cluster));
}

export function withoutRefusedOpening(revision: Revision): Revision {
  const { before, after } = revision;
  if (!before || !after) return revision;
  // A stack that does not enforce may have left an adopted namespace open.
  const isolated = before.stack.namespaces.filter(
    ({ isolate, adopt }) => isolate && (!adopt || enforces(before.stack)),
  );
  const names = new Set(isolated.map(({ name }) => name));
  return { ...revision, after: withIsolated(after, (name) => names.has(name)) };
}

function withIsolated(loaded: LoadedStack, isIsolated: (name: string) => boolean): LoadedStack {
  const namespaces = loaded.stack.namespaces.map((it) =>
    isRefusedOpening(it, isIsolated) ? { ...it, isolate: true } : it,
  );
  return { ...loaded, stack: { ...loaded.stack, namespaces } };
}

function isRefusedOpening({ name, isolate, reopen }: Namespace, isIsolated: (name: string) => boolean): boolean {
  return !isolate && !reopen && isIsolated(name);
}

function isIsolatedIn({ namespaces }: Snapshot): (name: string) => boolean {
  return (name) => {
    const live = namespaces.get(name)?.object;
    return live !== undefined && wasIsolated(live);
  };
}
