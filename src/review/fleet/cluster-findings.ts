import { isDeepStrictEqual } from "node:util";
import type { Client } from "../../cluster/client/client.ts";
import { objectPath } from "../../kube/paths.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { auditFindings } from "../../rules/audit/audit.ts";
import { namespaceIsIsolated } from "../../rules/namespace-rules.ts";
import { POLICY_RULES } from "../../rules/pack-rules.ts";
import { ownershipFault } from "../../stack/lifecycle/ownership.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { LIFETIME_LABEL } from "../../stack/model/labels.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { AdmissionObject } from "../../tenancy/guard/admission.ts";
import { guardManifests } from "../../tenancy/guard/manifests.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { verdictOn } from "../verdict.ts";
import { refusal } from "./status.ts";

/** A stale policy breaks the rules too, but the audit reports only that it is stale. */
const BLOCKING = ["stale-join", ...POLICY_RULES.map(({ name }) => name)];

/** What a cluster holds that stands between a stack and enforcement. */
export function clusterFindings(stack: Stack, snapshot: Snapshot, now: number): Finding[] {
  const about = (name: string, rule: string, message: string): Finding => ({
    rule,
    severity: "error",
    namespace: name,
    name,
    message,
  });
  const conflicts = verdictOn(stack, { cluster: snapshot }, now).problems.map((problem) => {
    const found = refusal(problem);
    const model = stack.namespaces.find(({ name }) => name === found.name);
    const live = model && snapshot.namespaces.get(model.name)?.object;
    return live && ownershipFault(live, stack.owner, model) ? { ...found, rule: "ownership" } : found;
  });
  // A stack that enforces has not closed them either, until it is applied.
  const open = appliedStack({ ...stack, enforcement: { mode: "inform" } }, snapshot, now)
    .open.filter((name) => !conflicts.some(({ namespace }) => namespace === name))
    .map((name) =>
      about(name, namespaceIsIsolated.name, `"${name}" is open. nsjoin diff --cluster shows what enforcing closes.`),
    );
  // A guard judges every namespace that has a lifetime, whichever stack owns it.
  const own = new Set(stack.namespaces.map(({ name }) => name));
  const isJudged = (name: string) =>
    own.has(name) || Boolean(stack.guard && snapshot.namespaces.get(name)?.labels[LIFETIME_LABEL]);
  const judged = { ...snapshot, policies: snapshot.policies.filter(({ metadata }) => isJudged(metadata.namespace)) };
  const applied = { ...appliedStack(stack, snapshot, now).stack, expect: [] };
  const broken = auditFindings({ snapshot: judged, observed: true, stacks: [applied], now }).filter(
    (finding) => isError(finding) && BLOCKING.includes(finding.rule),
  );
  return [...conflicts, ...open, ...broken];
}

/** A label flips a stack's mode in its file, and the cluster's guard follows only at the next `pulumi up`. */
export async function guardFindings(stack: Stack, client: Client): Promise<Finding[]> {
  const paths = guardManifests(stack, [])
    .filter(({ kind }) => kind.endsWith("Binding"))
    .map(objectPath);
  const declared = new Map(admissionManifests(stack).map((object) => [objectPath(object), object.spec]));
  const live = await Promise.all(paths.map((path) => client.get<AdmissionObject>(path)));
  if (paths.every((path, index) => isDeepStrictEqual(live[index]?.spec, declared.get(path)))) return [];
  const message = `The cluster's guard is not as the mode ${decideMode(stack).mode} has it. Run pulumi up.`;
  return [{ rule: "mode-not-applied", severity: "error", namespace: "", name: "", message }];
}
