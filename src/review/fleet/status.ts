import type { Labels } from "../../kube/objects.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { errorFinding, type Finding, isError } from "../../stack/model/finding.ts";
import { decideMode, type ModeDecision } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { verdictOn } from "../verdict.ts";

/** Where one stack stands in the rollout. */
export type StackStatus = InvalidStack | ValidStack;

interface InvalidStack {
  readonly stack: string;
  readonly state: "invalid";
  readonly error: string;
}

export interface ValidStack extends ModeDecision {
  readonly stack: string;
  /** `offline` if the cluster was not asked. */
  readonly state: "offline" | "live" | "unreachable";
  readonly cluster: string;
  readonly context: string;
  readonly labels: Labels;
  readonly hub: boolean;
  /** What enforcing refuses or closes. */
  readonly findings: readonly Finding[];
  /** Why the cluster could not be read. */
  readonly error?: string;
  /** The clusters that a hub has placed the stack on. */
  readonly managedClusters?: readonly ManagedCluster[];
}

export interface ManagedCluster extends ModeDecision {
  readonly cluster: string;
  /** Pending until the cluster has reported on the stack as it is now, and Unknown while the cluster is not available. */
  readonly compliance: "Compliant" | "NonCompliant" | "Pending" | "Unknown";
  /** Why it is not compliant. */
  readonly message?: string;
}

/** What a stack's files alone say. `others` reads the other stacks of its cluster. */
export function offlineStatus(
  { name, context, stack, size }: LoadedStack,
  now: number,
  others?: () => Stack[],
): ValidStack {
  const { findings, problems } = verdictOn({ ...stack, enforcement: undefined }, { size, others }, now);
  return {
    stack: name,
    state: "offline",
    cluster: stack.cluster?.name ?? context,
    context,
    labels: stack.cluster?.labels ?? {},
    hub: stack.hub !== undefined,
    ...decideMode(stack),
    findings: [...problems.map(refusal), ...findings.filter(isError)],
  };
}

/** What `pulumi up` would refuse, as a finding. */
export function refusal({ path: [key, subject], message }: Problem): Finding {
  return errorFinding("refused", message, key === "namespaces" ? String(subject) : "");
}
