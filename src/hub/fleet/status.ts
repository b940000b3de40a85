import type { Labels } from "../../kube/objects.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { type Decision, decideMode } from "../../stack/model/mode.ts";
import { hubSizeFindings } from "../manifests.ts";

/** Where one stack stands in the rollout. */
export type StackStatus = InvalidStack | ValidStack;

export interface InvalidStack {
  readonly stack: string;
  readonly state: "invalid";
  readonly error: string;
}

export interface ValidStack extends Decision {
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

export interface ManagedCluster extends Decision {
  readonly cluster: string;
  /** As the hub reports it: Compliant, NonCompliant, Pending or, until the cluster has answered, Unknown. */
  readonly compliance: string;
}

/** What a stack's files alone say. */
export function offlineStatus({ name, context, stack }: LoadedStack, now: number): ValidStack {
  return {
    stack: name,
    state: "offline",
    cluster: stack.cluster?.name ?? context,
    context,
    labels: stack.cluster?.labels ?? {},
    hub: stack.hub !== undefined,
    ...decideMode(stack),
    findings: [...stackFindings(stack, now), ...expectationFindings(stack), ...hubSizeFindings(stack)].filter(isError),
  };
}
