import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { checkedStack } from "../../cluster/checks/checked-stack.ts";
import { preflight } from "../../cluster/checks/preflight.ts";
import type { Client } from "../../cluster/client/client.ts";
import { ejectVerdict } from "../../cluster/eject.ts";
import { readAppliedStack } from "../../cluster/read/applied-stack.ts";
import { Failure } from "../../failure.ts";
import type { AppliedStack } from "../../reach/applied-stack.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import type { Circumstances } from "../../review/verdict.ts";
import { verdictOn } from "../../review/verdict.ts";
import { formatPlacedFinding } from "../../rules/placed-finding.ts";
import { expectationFindings } from "../../rules/stack-findings.ts";
import type { Locate } from "../../stack/config/parse.ts";
import { ConfigError, placedProblem } from "../../stack/config/problem.ts";
import { describeGrant, describeRevocation } from "../../stack/lifecycle/grants.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { isError } from "../../stack/model/finding.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { printable, someOf } from "../../wording.ts";
import { log } from "../sdk.ts";

/**
 * Throws unless a stack may be applied. The pack's rules run here too, since its flag can be forgotten. Without a
 * client, as under mocks or in the preview of a cluster that does not exist yet, only the config is checked.
 */
export async function checkBeforeApply(
  written: Stack,
  client: Client | undefined,
  locate: Locate,
): Promise<CheckedStack> {
  if (!client) {
    refuseOrWarn(written, { isApplied: () => false }, locate);
    return checkedStack(appliedStack(written));
  }
  if (written.eject) return checkBeforeEject(written, client, locate);
  const { stack, warnings, ...found } = await preflight(written, client);
  refuseOrWarn(stack, found, locate);
  // The warnings say what the run will do, and a refused run does nothing.
  for (const warning of warnings) log.warn(warning);

  const applied = await readAppliedStack(stack, found.cluster, client);
  const differences = describeDifferences(applied);
  // What the cluster adds to the config must never stop a run, or a revocation would block every later change.
  const unmet = differences.length > 0 ? expectationFindings(applied.stack, found.outsiders) : [];
  for (const difference of differences) log.warn(difference);
  for (const finding of unmet) log.warn(formatPlacedFinding({ ...finding, severity: "warning" }, locate));
  return checkedStack(applied, { cluster: found.cluster, client });
}

/** A stack that ejects registers nothing, so no rule can stand in its way. */
async function checkBeforeEject(stack: Stack, client: Client, locate: Locate): Promise<CheckedStack> {
  const { problems, warnings } = await ejectVerdict(stack, client);
  if (problems.length > 0) throw new ConfigError(problems.map((it) => placedProblem(locate(it.path), it)));
  for (const warning of warnings) log.warn(warning);
  return checkedStack(appliedStack({ ...stack, namespaces: [] }));
}

/** Logs the warnings of the verdict on a stack, and throws if it is a refusal. */
export function refuseOrWarn(stack: Stack, circumstances: Circumstances, locate: Locate): void {
  const { mode, why } = decideMode(stack);
  if (stack.enforcement) log.info(`Mode: ${mode}, as ${why}.`);
  const { findings, problems, isRefused } = verdictOn(stack, circumstances);
  const format = (finding: Finding) => formatPlacedFinding(finding, locate);
  for (const finding of findings) if (!isError(finding)) log.warn(format(finding));
  if (!isRefused) return;
  const inConfig =
    problems.length > 0 ? [new ConfigError(problems.map((it) => placedProblem(locate(it.path), it))).message] : [];
  throw new Failure([...findings.filter(isError).map(format), ...inConfig].join("\n"));
}

function describeDifferences({ open, grants, revocations }: AppliedStack): string[] {
  const leftOpen = `Left open until this cluster enforces: ${someOf(open)}. nsjoin diff --cluster shows what that would close.`;
  const records = [...grants.map(describeGrant), ...revocations.map(describeRevocation)].map(printable);
  return open.length > 0 ? [leftOpen, ...records] : records;
}
