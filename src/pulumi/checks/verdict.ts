import * as pulumi from "@pulumi/pulumi";
import pMap from "p-map";
import { Failure } from "../../failure.ts";
import type { PolicySpec } from "../../kube/objects.ts";
import { formatPlacedFinding } from "../../rules/placed-finding.ts";
import { stackFindings } from "../../rules/stack-findings.ts";
import { underMode } from "../../rules/under-mode.ts";
import { WAIVER_EXPIRY } from "../../rules/waivers.ts";
import type { Locate } from "../../stack/config/parse.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";

type IsApplied = (policy: { namespace: string; name: string }, spec: PolicySpec | undefined) => Promise<boolean>;

/** Runs the rules on a stack in its mode. Throws if they refuse it. */
export async function applyRules(stack: Stack, locate: Locate, isApplied: IsApplied): Promise<void> {
  const { mode, why } = decideMode(stack);
  if (stack.enforcement) pulumi.log.info(`Mode: ${mode}, as ${why}.`);
  const own = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  // The calendar alone must not stop a pipeline: a lapsed waiver blocks only a change to the object that it covered.
  const sparingLapses = async (finding: Finding): Promise<Finding> => {
    const { rule, namespace, name, waiver } = finding;
    const isSpared =
      rule === WAIVER_EXPIRY ||
      (waiver?.lapsed && (await isApplied({ namespace, name }, own.get(namespace)?.policies[name])));
    return isSpared ? { ...finding, severity: "warning" } : finding;
  };
  report(underMode(await pMap(stackFindings(stack, Date.now()), sparingLapses, { concurrency: 16 }), mode), locate);
}

/** Logs the warnings, and throws the errors. */
export function report(findings: readonly Finding[], locate: Locate): void {
  const format = (finding: Finding) => formatPlacedFinding(finding, locate);
  for (const finding of findings) if (!isError(finding)) pulumi.log.warn(format(finding));
  if (findings.some(isError)) throw new Failure(findings.filter(isError).map(format).join("\n"));
}
