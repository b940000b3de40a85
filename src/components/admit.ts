import * as pulumi from "@pulumi/pulumi";
import pMap from "p-map";
import { Client } from "../cluster/client.ts";
import { readOutsiders } from "../cluster/outsiders.ts";
import { preflight } from "../cluster/preflight.ts";
import { isUnchanged } from "../cluster/unchanged.ts";
import type { Locate } from "../config/parse.ts";
import { ConfigError, placed } from "../config/problem.ts";
import { Failure } from "../failure.ts";
import { mustBeKept } from "../lifecycle/ownership.ts";
import type { Namespace, Stack } from "../model/stack.ts";
import { type Finding, isError } from "../rules/finding.ts";
import { formatPlacedFinding } from "../rules/placed-finding.ts";
import { expectationFindings, stackFindings } from "../rules/stack-findings.ts";
import { WAIVER_EXPIRY } from "../rules/waivers.ts";

/** A stack that has passed the rules and been held against its cluster. */
export interface Admitted {
  readonly stack: Stack;
  readonly namespaces: ReadonlyMap<string, Namespace>;
}

/** Throws unless a stack may be applied. The pack's rules run here too, since its flag can be forgotten. */
export async function admit(stack: Stack, context: string, locate: Locate): Promise<Admitted> {
  const client = new Client(context);
  const own = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const findings = stackFindings(stack, Date.now());
  enforce(await pMap(findings, (finding) => sparingLapses(finding, own, client), { concurrency: 16 }), locate);

  const { problems, warnings, live } = await preflight(stack, client);
  for (const warning of warnings) pulumi.log.warn(warning);
  if (problems.length > 0) throw new ConfigError(problems.map((problem) => placed(locate(problem.path), problem)));
  enforce(expectationFindings(stack, await readOutsiders(stack, client)), locate);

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

function enforce(findings: readonly Finding[], locate: Locate): void {
  const format = (finding: Finding) => formatPlacedFinding(finding, locate);
  for (const finding of findings) if (!isError(finding)) pulumi.log.warn(format(finding));
  if (findings.some(isError)) throw new Failure(findings.filter(isError).map(format).join("\n"));
}

/** The calendar alone must not stop a pipeline: a lapsed waiver blocks only a change to the object that it covered. */
async function sparingLapses(finding: Finding, own: ReadonlyMap<string, Namespace>, client: Client): Promise<Finding> {
  const { rule, namespace, name, waiver } = finding;
  const isSpared =
    rule === WAIVER_EXPIRY ||
    (waiver?.lapsed && (await isUnchanged(client, { namespace, name }, own.get(namespace)?.policies[name])));
  return isSpared ? { ...finding, severity: "warning" } : finding;
}

/** Pulumi shows a RunError as its message alone, and any other error with a stack trace. */
export function rethrowForPulumi(error: unknown): never {
  throw error instanceof Failure ? new pulumi.RunError(error.message) : error;
}
