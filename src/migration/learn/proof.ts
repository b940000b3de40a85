import { Failure } from "../../failure.ts";
import type { StackAdditions } from "../../reach/advice/merge.ts";
import { configWith } from "../../reach/advice/merge.ts";
import { singleAddress } from "../../reach/connections/address-blocks.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { TrafficJudge } from "../../reach/traffic/judge.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { isError } from "../../stack/model/finding.ts";
import type { Stack } from "../../stack/model/stack.ts";

/** Judges the stack as it will be at the end of the road, when no namespace has `isolate: false` any more. */
export function judgeOfIsolated(stack: Stack, source: Snapshot): TrafficJudge {
  return new TrafficJudge(stackSnapshot([isolated(stack, source)], source));
}

function isolated(stack: Stack, { apiServer }: Snapshot): Stack {
  const found = apiServer && {
    cidrs: apiServer.addresses.map(singleAddress),
    ports: apiServer.ports.map((port) => ({ protocol: "TCP" as const, first: port, last: port })),
  };
  const namespaces = stack.namespaces.map((namespace) => ({ ...namespace, isolate: true }));
  return { ...stack, namespaces, apiServer: stack.apiServer ?? found };
}

/** The stack with the additions. Throws if those would break a rule or an expectation that the stack keeps today. */
export function provenStack(
  { config, stack: before }: LoadedStack,
  additions: StackAdditions,
  source: Snapshot,
): Stack {
  const after = stackModel(before.owner, configWith(config, additions));
  const errorsOf = (stack: Stack) => {
    const closed = isolated(stack, source);
    const findings = [...stackFindings(closed, Date.now()), ...expectationFindings(closed, source)];
    return new Set(findings.filter(isError).map(({ message }) => message));
  };
  const broken = errorsOf(after).difference(errorsOf(before));
  if (broken.size > 0) throw new Failure(`nsjoin found no proposal that passes check.\n${[...broken].join("\n")}`);
  return after;
}
