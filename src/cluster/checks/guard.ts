import pMap from "p-map";
import type { KubeObject, NetworkPolicy } from "../../kube/objects.ts";
import { collectionPath, NAMESPACES, policyPath } from "../../kube/paths.ts";
import { NAME_LABEL, pinnedValues } from "../../kube/selector.ts";
import { finding } from "../../rules/catalogue.ts";
import { allowFromFaults } from "../../rules/no-allow-from.ts";
import { trustedPeers } from "../../rules/stack-findings.ts";
import { applyWaivers, isWaived } from "../../rules/waivers.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { basePolicies } from "../../stack/manifests/base-policies.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Stack, Waiver } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { ADMISSION_GROUP } from "../../tenancy/guard/admission.ts";
import { announcementIn, type GuardAnnouncement, QUESTION } from "../../tenancy/guard/announcement.ts";
import { MARKS_POLICY } from "../../tenancy/guard/marks.ts";
import { quote, someOf } from "../../wording.ts";
import { ApiError, hasStatus, NOT_SERVED } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";

/** What a login can find out about a cluster's guard. */
type LiveGuard =
  | { readonly state: "absent" | "unknown" }
  | { readonly state: "denies" | "warns"; readonly owner?: string; readonly announcement?: GuardAnnouncement };

const RULE = "no-allow-from-in-long-lived";
const WAY_OUT = [
  "Add this line to the config of one stack of the cluster:",
  "  nsjoin:guard: true",
  "Or accept the risk, with this line in this stack's config:",
  "  nsjoin:guard: false",
].join("\n");

export const REMOVES_GUARD = [
  "This run would remove the cluster's guard, on which the gates of every stack rely. To keep it, write:",
  "  nsjoin:guard: true",
  "To remove it, write:",
  "  nsjoin:guard: false",
].join("\n");

/** The warning of a command that reads only files. `readOthers` gives the other stacks that apply to the same cluster. */
export function unguardedFindings(stack: Stack, readOthers: () => readonly Stack[]): Finding[] {
  const risk = riskWithoutGuard(stack);
  if (!risk || readOthers().some(({ guard }) => guard)) return [];
  const message = `No stack file gives this cluster the guard, so ${risk} pulumi up refuses this stack unless it finds a guard there.\n${WAY_OUT}`;
  return [{ ...finding("guard-missing", { name: "guard", namespace: "" }, message), at: ["guard"] }];
}

/** Holds a stack that has no guard of its own against the cluster's. */
export async function guardPreflight(
  stack: Stack,
  client: Client,
): Promise<{ problems: Problem[]; warnings: string[] }> {
  const risk = riskWithoutGuard(stack);
  const hasExceptions = stack.systemPeers.length > 0 || stack.waivers.length > 0;
  if (stack.guard || stack.eject || (stack.acceptsNoGuard && !hasExceptions)) return { problems: [], warnings: [] };
  // Any stack may be the one that has the guard today, and a login that can install the guard can also read it.
  const guard = await readGuard(client, Boolean(risk) || hasExceptions);
  if ("owner" in guard && guard.owner === stack.owner) {
    return { problems: stack.acceptsNoGuard ? [] : [{ path: ["guard"], message: REMOVES_GUARD }], warnings: [] };
  }
  if (guard.state === "denies") {
    return guard.announcement ? unknownExceptions(stack, guard.announcement, client) : { problems: [], warnings: [] };
  }
  return { problems: risk ? [{ path: ["guard"], message: unguarded(guard, risk) }] : [], warnings: [] };
}

/** What a stack that says nothing of the guard would allow on a cluster without one. */
function riskWithoutGuard({ guard, acceptsNoGuard, eject, namespaces }: Stack): string | undefined {
  if (guard || acceptsNoGuard || eject) return undefined;
  const gates = namespaces.flatMap(({ name, gates }) => gates.map((gate) => `${name}/${gate.name}`));
  const global = namespaces.filter(({ global }) => global).map(({ name }) => name);
  const powers = [
    ...(gates.length > 0 ? [`join ${someOf(gates, 5)}, whatever allow says`] : []),
    ...(global.length > 0 ? [`make it global, like ${someOf(global, 5)}`] : []),
  ];
  return powers.length > 0 ? `whoever can label a namespace can ${powers.join(", or ")}.` : undefined;
}

function unguarded(guard: LiveGuard, risk: string): string {
  if (guard.state === "unknown") {
    const right = `{ apiGroups: [${ADMISSION_GROUP}], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], resourceNames: [${MARKS_POLICY}], verbs: [get] }`;
    return `This login cannot tell whether the cluster has the guard. Without one, ${risk}\nIf it has one, give the login this rule:\n  ${right}\nIf not: ${WAY_OUT}`;
  }
  if (guard.state === "warns") {
    return `The guard of ${quote(guard.owner)} only warns, so ${risk}\nSet that stack's enforcement to enforce. Or accept the risk, with this line in this stack's config:\n  nsjoin:guard: false`;
  }
  return `No stack guards this cluster, so ${risk}\n${WAY_OUT}`;
}

interface LiveAdmission extends KubeObject {
  readonly spec: { readonly validations?: { messageExpression?: string }[]; readonly validationActions?: string[] };
}

/** Reads the guard or, with a login that may not, asks it in a dry run. Neither changes anything. */
export async function readGuard(client: Client, mayAsk = true): Promise<LiveGuard> {
  const read = (kind: string) =>
    client.get<LiveAdmission>(`${collectionPath({ apiVersion: `${ADMISSION_GROUP}/v1`, kind })}/${MARKS_POLICY}`);
  try {
    const [policy, binding] = await Promise.all(
      ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"].map(read),
    );
    if (!policy || !binding) return { state: "absent" };
    const message = policy.spec.validations?.[0]?.messageExpression ?? "";
    return {
      state: binding.spec.validationActions?.includes("Deny") ? "denies" : "warns",
      owner: policy.metadata.annotations?.[OWNER],
      announcement: announcementIn(message.slice(1, -1).replace(/\\(.)/g, "$1")),
    };
  } catch (error) {
    if (hasStatus(error, NOT_SERVED)) return { state: "absent" };
    if (hasStatus(error, 403)) return mayAsk ? askGuard(client) : { state: "unknown" };
    throw error;
  }
}

async function askGuard(client: Client): Promise<LiveGuard> {
  try {
    await client.request("POST", NAMESPACES, { body: QUESTION, query: { dryRun: "All" } });
    return { state: "absent" };
  } catch (error) {
    if (!(error instanceof ApiError) || error.status >= 500) throw error;
    if (!error.message.includes(`ValidatingAdmissionPolicy '${MARKS_POLICY}'`)) return { state: "unknown" };
    const announcement = announcementIn(error.message);
    return { state: "denies", owner: announcement?.owner, announcement };
  }
}

/** The system peers and waivers of this stack that the guard lacks, and without which it would refuse a write of the run. */
async function unknownExceptions(stack: Stack, guard: GuardAnnouncement, client: Client) {
  const now = Date.now();
  const known = guard.waivers.map((waiver) => ({ ...waiver, rule: RULE, reason: "" }));
  const faults = (policy: NetworkPolicy, systemPeers: readonly string[]) =>
    allowFromFaults(policy, { lifetime: () => "long-lived", systemPeers });
  const covers = (waivers: readonly Waiver[], { metadata }: NetworkPolicy) =>
    applyWaivers([finding(RULE, metadata, "")], waivers, now).some(isWaived);

  const longLived = stack.namespaces.filter(({ lifetime, isolate }) => lifetime === "long-lived" && isolate);
  const shortLived = new Set(stack.namespaces.filter((it) => it.lifetime === "short-lived").map(({ name }) => name));
  const ofTower = new Set(
    stackTowerRules(stack)
      .filter(({ into }) => !shortLived.has(into))
      .map(towerPolicy),
  );
  const refusable = [...longLived.flatMap((namespace) => basePolicies(namespace, stack)), ...ofTower].filter(
    (policy) => faults(policy, guard.systemPeers).length > 0,
  );
  const ownPeers = trustedPeers(stack);
  const [problems, warnings] = [new Map<string, Problem>(), new Set<string>()];
  const advise = (key: string, what: string, entry: string) =>
    `The guard does not know ${what}. In the stack ${quote(guard.owner)}, add this under nsjoin:${key}, and apply that stack first:\n  - ${entry}`;

  const lives = await pMap(refusable, ({ metadata }) => client.get<NetworkPolicy>(policyPath(metadata)), {
    concurrency: 16,
  });
  for (const [index, policy] of refusable.entries()) {
    const live = lives[index];
    if (!live && covers(known, policy)) continue;
    // The guard lets a policy keep what it has.
    const kept = [...guard.systemPeers, ...(live ? namedPeers(live) : [])];
    for (const peer of namedPeers(policy).filter((name) => !kept.includes(name))) {
      const position = stack.systemPeers.findIndex(({ namespace }) => namespace === peer);
      if (position < 0 || peer === policy.metadata.namespace) continue;
      // With optIn the peer reaches nothing more in the guard's own stack.
      const entry = `{ namespace: ${quote(peer)}, optIn: true }`;
      const message = advise("systemPeers", `the system peer ${quote(peer)}, and would refuse its policies`, entry);
      problems.set(message, { path: ["systemPeers", position], message });
    }
    if (live || faults(policy, [...guard.systemPeers, ...ownPeers]).length === 0) continue;
    const position = stack.waivers.findIndex((waiver) => covers([waiver], policy));
    if (position < 0) continue;
    const entry = JSON.stringify({ ...stack.waivers[position], rule: RULE });
    // The guard lets Tower's jobs pass if their login is exempt, and which login they use is not known here.
    if (ofTower.has(policy)) warnings.add(advise("waivers", "this waiver, so it refuses Tower unless exempt", entry));
    else {
      const message = advise("waivers", "this waiver, and would refuse its policies", entry);
      problems.set(message, { path: ["waivers", position], message });
    }
  }
  return { problems: [...problems.values()], warnings: [...warnings] };
}

function namedPeers({ spec }: NetworkPolicy): string[] {
  return (spec.ingress ?? []).flatMap(({ from = [] }) =>
    from.flatMap(({ namespaceSelector }) => pinnedValues(namespaceSelector, NAME_LABEL) ?? []),
  );
}
