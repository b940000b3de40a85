import { sameSpec } from "../../kube/policy-spec.ts";
import { policyName } from "../../reach/evaluator/openings.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { acrossStacksFindings } from "../../rules/across-stacks.ts";
import { findingPath } from "../../rules/placed-finding.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import { underMode } from "../../rules/under-mode.ts";
import { WAIVER_EXPIRY } from "../../rules/waivers.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { fileAndLine } from "./places.ts";
import type { Remark } from "./review.ts";

export interface Verdict {
  readonly refusals: readonly Remark[];
  readonly warnings: readonly Remark[];
}

interface Surroundings {
  /** What bears on the stack's expectations from outside the stack. */
  readonly outsiders?: Snapshot;
  /** The other stacks of the cluster, which may declare the projects of the stack's namespaces. */
  readonly others?: readonly Stack[];
}

/** What the rules and the expectations say of a stack when `up` applies it to the `applied` network. */
export function ruleVerdict(
  { stack, locate }: LoadedStack,
  applied: Snapshot,
  { outsiders, others = [] }: Surroundings,
): Verdict {
  const specs = new Map(applied.policies.map((policy) => [policyName(policy), policy.spec]));
  // As in `up`, a lapsed waiver blocks only a change to the policy that it covered.
  const isSpared = ({ rule, namespace, name, waiver }: Finding) => {
    if (!waiver?.lapsed) return rule === WAIVER_EXPIRY;
    const live = specs.get(`${namespace}/${name}`);
    const declared = stack.namespaces.find((it) => it.name === namespace)?.policies[name];
    return rule === WAIVER_EXPIRY || (live !== undefined && (!declared || sameSpec(live, declared)));
  };
  const refuses = (finding: Finding) => isError(finding) && !isSpared(finding);
  const remark = (finding: Finding): Remark => ({
    where: fileAndLine(locate(findingPath(finding))),
    message: `${finding.rule}: ${firstLine(finding.message)}`,
  });
  const findings = [
    ...underMode(stackFindings(stack, Date.now()), decideMode(stack).mode),
    ...expectationFindings(stack, outsiders),
    // `refusals.ts` already reports a join without consent, both offline and against a cluster.
    ...acrossStacksFindings(stack, () => others).filter(({ rule }) => rule !== "join-without-consent"),
  ];
  return {
    refusals: findings.filter(refuses).map(remark),
    warnings: findings.filter((finding) => !refuses(finding)).map(remark),
  };
}

/** A message's first line can end with a sentence that only introduces the config below it. */
function firstLine(message: string): string {
  return (message.split("\n")[0] ?? "").replace(/(?<=\.) [^.]*:$/, "");
}

/** The remarks that the earlier version did not have. Their places do not count, since lines move. */
export function newRemarks(later: readonly Remark[], earlier: readonly Remark[]): Remark[] {
  const known = Map.groupBy(earlier, ({ message }) => message);
  return later.filter(({ message }) => !known.get(message)?.pop());
}
