import * as pulumi from "@pulumi/pulumi";
import { Failure } from "../../failure.ts";
import { withOpen } from "../../reach/held-open.ts";
import { expectationFindings } from "../../rules/stack-findings.ts";
import { Client } from "../../sources/cluster/client.ts";
import { readHeldOpen } from "../../sources/cluster/held-open.ts";
import { readOutsiders } from "../../sources/cluster/outsiders.ts";
import type { Locate } from "../../stack/config/parse.ts";
import { ConfigError, placed } from "../../stack/config/problem.ts";
import { mustBeKept } from "../../stack/lifecycle/ownership.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { someOf } from "../../wording.ts";
import { preflight } from "./preflight.ts";
import { isUnchanged } from "./unchanged.ts";
import { applyRules, report } from "./verdict.ts";

/** A stack that has passed the rules and been held against its cluster. */
export interface CheckedStack {
  readonly stack: Stack;
  readonly namespaces: ReadonlyMap<string, Namespace>;
}

/** Throws unless a stack may be applied. The pack's rules run here too, since its flag can be forgotten. */
export async function checkBeforeApply(stack: Stack, context: string, locate: Locate): Promise<CheckedStack> {
  const client = new Client(context);
  await applyRules(stack, locate, (policy, spec) => isUnchanged(client, policy, spec));

  const { problems, warnings, live } = await preflight(stack, client);
  for (const warning of warnings) pulumi.log.warn(warning);
  if (problems.length > 0) throw new ConfigError(problems.map((problem) => placed(locate(problem.path), problem)));
  const outsiders = await readOutsiders(stack, client);
  report(expectationFindings(stack, outsiders), locate);

  const open = await readHeldOpen(stack, [...live.values()], client);
  const applied = withOpen(stack, open);
  if (open.length > 0) {
    pulumi.log.warn(
      `Left open until this cluster enforces: ${someOf(open)}. nsjoin diff --cluster shows what that would close.`,
    );
    const unmet = expectationFindings(applied, outsiders);
    report(
      unmet.map((finding) => ({ ...finding, severity: "warning" })),
      locate,
    );
  }

  const namespaces = applied.namespaces.map((namespace): Namespace => {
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
