import { isDeepStrictEqual } from "node:util";
import { Client } from "../../cluster/client/client.ts";
import { readCluster } from "../../cluster/read/snapshot.ts";
import { hubManifests, hubSizeFindings } from "../../hub/manifests.ts";
import { HUB_POLICY, PLACEMENT, PLACEMENT_BINDING, SET_BINDING } from "../../hub/objects.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath, objectPath } from "../../kube/paths.ts";
import { distinctBy } from "../../multimap.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { remembered } from "../../remembered.ts";
import { auditFindings } from "../../rules/audit/audit.ts";
import { namespaceIsIsolated } from "../../rules/namespace-rules.ts";
import { POLICY_RULES } from "../../rules/pack-rules.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { ownershipFault } from "../../stack/lifecycle/ownership.ts";
import { errorFinding, type Finding, isError } from "../../stack/model/finding.ts";
import { LIFETIME_LABEL, OWNER } from "../../stack/model/labels.ts";
import { decideMode, type Hub } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { AdmissionObject } from "../../tenancy/guard/admission.ts";
import { guardManifests } from "../../tenancy/guard/manifests.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { verdictOn } from "../verdict.ts";
import { readManagedClusters } from "./managed-clusters.ts";
import { type ManagedCluster, refusal, type ValidStack } from "./status.ts";

/** Asks clusters about their stacks. Each is read once, however many stacks it has. */
export class LiveFleet {
  readonly #snapshots = new Map<string, Promise<Snapshot>>();

  /** Adds what a stack's cluster says to the `status` of its files. */
  async status({ context, stack }: LoadedStack, status: ValidStack, now: number): Promise<ValidStack> {
    const answered = (found: Finding[]): ValidStack => {
      // A policy that the stack declares, and has applied, is found in both places.
      const findings = distinctBy([...found, ...status.findings], (it) =>
        [it.rule, it.namespace, it.name, it.message].join(" "),
      );
      return { ...status, state: "live", findings };
    };
    try {
      const client = new Client(context);
      if (stack.hub) {
        const [managedClusters, ofHub] = await Promise.all([
          readManagedClusters(stack, stack.hub, client, now),
          hubFindings(stack, stack.hub, client),
        ]);
        return { ...answered([...ofHub, ...complianceFindings(managedClusters)]), managedClusters };
      }
      const reading = remembered(this.#snapshots, client.context, () => readCluster(client, {}).then(snapshotOf));
      const [snapshot, ofGuard] = await Promise.all([reading, guardFindings(stack, client)]);
      return answered([...ofGuard, ...clusterFindings(stack, snapshot, now)]);
    } catch (error) {
      // Whatever one cluster answers, it must not hide the others.
      return { ...status, state: "unreachable", error: (error as Error).message };
    }
  }
}

/** A stale policy breaks the rules too, but the audit reports only that it is stale. */
const BLOCKING = ["stale-join", ...POLICY_RULES.map(({ name }) => name)];

/** What a cluster holds that stands between a stack and enforcement. */
function clusterFindings(stack: Stack, snapshot: Snapshot, now: number): Finding[] {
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
      errorFinding(
        namespaceIsIsolated.name,
        `"${name}" is open. nsjoin diff --cluster shows what enforcing closes.`,
        name,
      ),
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
async function guardFindings(stack: Stack, client: Client): Promise<Finding[]> {
  const paths = guardManifests(stack, [])
    .filter(({ kind }) => kind.endsWith("Binding"))
    .map(objectPath);
  const declared = new Map(admissionManifests(stack).map((object) => [objectPath(object), object.spec]));
  const live = await Promise.all(paths.map((path) => client.get<AdmissionObject>(path)));
  if (paths.every((path, index) => isDeepStrictEqual(live[index]?.spec, declared.get(path)))) return [];
  const message = `The cluster's guard is not as the mode ${decideMode(stack).mode} has it. Run pulumi up.`;
  return [errorFinding("mode-not-applied", message)];
}

/** A hub's clusters comply with what the hub holds, which says nothing of a stack that has not been applied. */
export async function hubFindings(stack: Stack, hub: Hub, client: Pick<Client, "list">): Promise<Finding[]> {
  if (hubSizeFindings(stack).length > 0) return [];
  const lists = [HUB_POLICY, PLACEMENT, PLACEMENT_BINDING].map((type) =>
    client.list<KubeObject>(collectionPath(type, hub.namespace)),
  );
  const own = (await Promise.all(lists)).flat().filter(({ metadata }) => metadata.annotations?.[OWNER] === stack.owner);
  const live = byTitle(own);
  const declared = byTitle(hubManifests(stack, hub).filter(({ kind }) => kind !== SET_BINDING.kind));
  const differing = [...new Set([...declared.keys(), ...live.keys()])].filter(
    (title) => !isDeepStrictEqual(live.get(title), declared.get(title)),
  );
  if (differing.length === 0) return [];
  const message = `The hub does not hold what the stack declares: ${differing.join(", ")}. Run pulumi up.`;
  return [errorFinding("mode-not-applied", message)];
}

/** What decides where and how a stack is delivered, without the fields that a hub adds by default. */
function byTitle(objects: readonly KubeObject[]): Map<string, unknown> {
  const fields = ["placementRef", "subjects", "bindingOverrides", "subFilter"];
  const specFields = ["disabled", "remediationAction", "policy-templates", "clusterSets", "predicates"];
  const pick = (from: object, keys: readonly string[]) =>
    Object.fromEntries(Object.entries(from).filter(([key]) => keys.includes(key)));
  return new Map(
    objects.map((object: KubeObject & { spec?: object }) => [
      `${object.kind} ${object.metadata.name}`,
      // JSON has no undefined, so a declared object loses those as a live one has.
      JSON.parse(JSON.stringify({ ...pick(object, fields), ...pick(object.spec ?? {}, specFields) })),
    ]),
  );
}

function complianceFindings(clusters: readonly ManagedCluster[]): Finding[] {
  const messages = clusters
    .filter(({ compliance }) => compliance !== "Compliant")
    .map(({ cluster, compliance, message }) => `"${cluster}" is ${compliance}.\n${message}`);
  if (clusters.length === 0) messages.push("The hub has placed this stack on no cluster.");
  return messages.map((message) => errorFinding("hub-compliance", message));
}
