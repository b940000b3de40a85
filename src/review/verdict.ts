import { unguardedFindings } from "../cluster/checks/guard.ts";
import { hubSizeFindings } from "../hub/manifests.ts";
import type { PolicySpec } from "../kube/objects.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import type { Snapshot } from "../reach/snapshot/snapshot.ts";
import { acrossStacksFindings } from "../rules/across-stacks.ts";
import { expectationFindings, stackFindings, underMode } from "../rules/stack-findings.ts";
import { WAIVER_EXPIRY } from "../rules/waivers.ts";
import type { LoadedStack } from "../stack/config/load.ts";
import { CONFIG_LIMIT } from "../stack/config/load.ts";
import type { Problem } from "../stack/config/problem.ts";
import type { LiveCluster } from "../stack/lifecycle/refusals.ts";
import { refusals } from "../stack/lifecycle/refusals.ts";
import type { Finding } from "../stack/model/finding.ts";
import { isError } from "../stack/model/finding.ts";
import { decideMode } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";

/** What is known beside the stack. Each part that is absent leaves out the checks that need it. */
export interface Circumstances {
  /** The cluster that the stack is applied to, as it is or as the stack's earlier version left it. */
  readonly cluster?: LiveCluster;
  /** What bears on the stack's expectations from outside the stack. */
  readonly outsiders?: Snapshot;
  /** Reads the files of the cluster's other stacks. */
  readonly others?: () => readonly Stack[];
  /** How much config Pulumi has to pass to the program. A program that is running need not say. */
  readonly size?: LoadedStack["size"];
  /** What the checks that ask a cluster have found, such as that of the guard. Absent if no cluster was asked. */
  readonly problems?: readonly Problem[];
  /** Whether a policy is applied as it would be written. Default: whether `cluster` has it. */
  readonly isApplied?: (policy: { namespace: string; name: string }, spec: PolicySpec | undefined) => boolean;
}

interface StackVerdict {
  /** What the rules, the expectations and the limits of size say, in the stack's mode. */
  readonly findings: readonly Finding[];
  readonly problems: readonly Problem[];
  readonly isRefused: boolean;
}

/** The one answer to whether `pulumi up` would refuse a stack, for `check`, `diff`, `fleet`, the hub and `up` itself. */
export function verdictOn(stack: Stack, circumstances: Circumstances = {}, now = Date.now()): StackVerdict {
  const { cluster, outsiders, others = () => [], size } = circumstances;
  // A stack that ejects applies none of its config.
  if (stack.eject)
    return { findings: [], problems: circumstances.problems ?? [], isRefused: Boolean(circumstances.problems?.length) };
  const rules = sparingLapses(stackFindings(stack, now), stack, circumstances);
  const findings = [
    ...underMode(rules, decideMode(stack).mode),
    ...expectationFindings(stack, outsiders),
    // A cluster says for itself which joins its gates refuse.
    ...acrossStacksFindings(stack, others).filter(({ rule }) => !cluster || rule !== "join-without-consent"),
    ...(circumstances.problems ? [] : unguardedFindings(stack, others)),
    ...(size ? sizeFindings(size) : []),
    ...hubSizeFindings(stack),
  ];
  const problems = [
    ...stack.namespaces
      .filter(({ handTo }) => handTo === stack.owner)
      .map(({ name }) => ({
        path: ["namespaces", name, "handTo"],
        message: "That is this stack. Name the one that is to take the namespace.",
      })),
    // A hub's controllers hold the stack against each of its clusters.
    ...(cluster && !stack.hub ? refusals(stack, cluster) : []),
    ...(circumstances.problems ?? []),
  ];
  return { findings, problems, isRefused: problems.length > 0 || findings.some(isError) };
}

/**
 * The calendar alone must not stop a pipeline, so a lapsed waiver blocks only a change to the policy that it covered.
 * Where it is not known what is applied, the lapse counts as a refusal.
 */
function sparingLapses(findings: Finding[], stack: Stack, { cluster, isApplied }: Circumstances): Finding[] {
  if (!cluster && !isApplied) return findings;
  const isInCluster: Circumstances["isApplied"] = ({ namespace, name }, spec) =>
    cluster?.policies.some(
      ({ metadata, spec: live }) =>
        metadata.namespace === namespace && metadata.name === name && (!spec || sameSpec(live, spec)),
    ) ?? false;
  return findings.map((finding) => {
    const { rule, namespace, name, waiver } = finding;
    const declared = () => stack.namespaces.find((it) => it.name === namespace)?.policies[name];
    const isSpared =
      rule === WAIVER_EXPIRY || (waiver?.lapsed && (isApplied ?? isInCluster)({ namespace, name }, declared()));
    return isSpared ? { ...finding, severity: "warning" } : finding;
  });
}

function sizeFindings({ file, bytes }: LoadedStack["size"]): Finding[] {
  if (bytes < 0.75 * CONFIG_LIMIT) return [];
  const message =
    `The config in ${file} takes ${Math.round(bytes / 1024)} KiB, and Pulumi cannot start a program with over 128 KiB. ` +
    "Move namespaces to files listed under nsjoin:include.";
  return [
    { rule: "config-size", severity: bytes < CONFIG_LIMIT ? "warning" : "error", namespace: "", name: "", message },
  ];
}
