import { withOpen } from "../../reach/held-open.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { stackSnapshot } from "../../reach/stack-snapshot.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import { underMode } from "../../rules/under-mode.ts";
import { WAIVER_EXPIRY } from "../../rules/waivers.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { refusals } from "../../stack/lifecycle/refusals.ts";
import { isError } from "../../stack/model/finding.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { enforces } from "./enforcing.ts";
import { fileAndLine } from "./places.ts";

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

/** A stack's refusals, and the stack without the `isolate: false` entries among them, which will open nothing. */
export interface Vetted {
  readonly loaded: LoadedStack;
  readonly refusals: readonly Refusal[];
}

export function vettedByCluster(loaded: LoadedStack, cluster: Snapshot): Vetted {
  return vetted(loaded, loaded.stack.hub ? [] : refusals(loaded.stack, cluster));
}

/**
 * Holds a stack against the cluster that its earlier version would have made, with the `others` applied already.
 * What depends on a namespace that no file declares is left for the cluster to tell.
 */
export function vettedOffline(loaded: LoadedStack, before: Stack, others: readonly Stack[]): Vetted {
  if (loaded.stack.hub) return vetted(loaded, []);
  const mayBeOpen = enforces(before) ? [] : before.namespaces.filter(({ adopt }) => adopt).map(({ name }) => name);
  const cluster = stackSnapshot([withOpen(before, mayBeOpen)], stackSnapshot(others));
  const declared = new Map(loaded.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const isKnown = ({ path: [, name, key, index] }: Problem) => {
    const namespace = declared.get(String(name));
    if (key !== "joins") return !namespace?.adopt || cluster.namespaces.has(namespace.name);
    return cluster.namespaces.has(namespace?.joins.find((join) => join.index === index)?.to ?? "");
  };
  return vetted(loaded, refusals(loaded.stack, cluster).filter(isKnown));
}

function vetted(loaded: LoadedStack, problems: readonly Problem[]): Vetted {
  const staysIsolated = new Set(problems.filter(({ path }) => path[2] === "isolate").map(({ path }) => path[1]));
  const namespaces = loaded.stack.namespaces.map((it) => (staysIsolated.has(it.name) ? { ...it, isolate: true } : it));
  return {
    loaded: { ...loaded, stack: { ...loaded.stack, namespaces } },
    refusals: problems.map(({ path, message }) => ({ where: fileAndLine(loaded.locate(path)), message })),
  };
}
