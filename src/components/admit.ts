import * as pulumi from "@pulumi/pulumi";
import { Client } from "../cluster/client.ts";
import { preflight } from "../cluster/preflight.ts";
import type { Locate } from "../config/parse.ts";
import { ConfigError, placed } from "../config/problem.ts";
import { Failure } from "../failure.ts";
import { mustBeKept } from "../lifecycle/ownership.ts";
import type { Namespace, Stack } from "../model/stack.ts";
import { isError } from "../rules/finding.ts";
import { formatPlacedFinding } from "../rules/placed-finding.ts";
import { stackFindings } from "../rules/stack-findings.ts";

/** A stack that has passed the rules and been held against its cluster. */
export interface Admitted {
  readonly stack: Stack;
  readonly namespaces: ReadonlyMap<string, Namespace>;
}

/** Throws unless a stack may be applied. The pack's rules run here too, since its flag can be forgotten. */
export async function admit(stack: Stack, context: string, locate: Locate): Promise<Admitted> {
  const findings = stackFindings(stack);
  const [errors, advice] = [findings.filter(isError), findings.filter((finding) => !isError(finding))];
  for (const finding of advice) pulumi.log.warn(formatPlacedFinding(finding, locate));
  if (errors.length > 0) throw new Failure(errors.map((finding) => formatPlacedFinding(finding, locate)).join("\n"));

  const { problems, warnings, live } = await preflight(stack, new Client(context));
  for (const warning of warnings) pulumi.log.warn(warning);
  if (problems.length > 0) throw new ConfigError(problems.map((problem) => placed(locate(problem.path), problem)));

  const namespaces = stack.namespaces.map((namespace): Namespace => {
    const object = live.get(namespace.name);
    const isKept = mustBeKept(namespace.annotations) || mustBeKept(object?.metadata.annotations);
    return isKept ? { ...namespace, reclaim: "retain" } : namespace;
  });
  return {
    stack: { ...stack, namespaces },
    namespaces: new Map(namespaces.map((namespace) => [namespace.name, namespace])),
  };
}

/** Pulumi shows a RunError as its message alone, and any other error with a stack trace. */
export function rethrowForPulumi(error: unknown): never {
  throw error instanceof Failure ? new pulumi.RunError(error.message) : error;
}
