import pMap from "p-map";
import { pluginFindings } from "../../cluster/checks/plugin.ts";
import { type Client, hasStatus, NOT_SERVED } from "../../cluster/client/client.ts";
import { describeBlockers } from "../../cluster/read/termination.ts";
import { sweepFindings } from "../../cluster/sweep/health.ts";
import { objectPath } from "../../kube/paths.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { LiveFacts } from "../../rules/audit/audit.ts";
import { isTerminating } from "../../rules/audit/lifecycle-findings.ts";
import { finding } from "../../rules/catalogue.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { advertisedGates, GLOBAL_LABEL } from "../../stack/model/labels.ts";
import type { AdmissionObject, ValidationAction } from "../../tenancy/guard/admission.ts";
import { guardManifests } from "../../tenancy/guard/manifests.ts";
import { someOf } from "../../wording.ts";

/** Checks of the cluster as a whole, which need objects that a snapshot does not hold. Their rules go in the catalogue. */
const CLUSTER_CHECKS = [missingGuardFindings, pluginFindings, sweepFindings];

/** Asks the cluster what its namespaces and policies alone do not say. */
export async function liveFacts(client: Client, snapshot: Snapshot): Promise<LiveFacts> {
  const terminating = [...snapshot.namespaces.values()].flatMap(({ object }) => object ?? []).filter(isTerminating);
  const blockers = await pMap(
    terminating,
    async (namespace) => [namespace.metadata.name, await describeBlockers(client, namespace)] as const,
    { concurrency: 8 },
  );
  const findings = await Promise.all(CLUSTER_CHECKS.map((check) => check(client, snapshot)));
  return { blockers: new Map(blockers), findings: findings.flat() };
}

type Live = AdmissionObject & { readonly spec: { readonly validationActions?: readonly ValidationAction[] } };

/** Says so if labels open namespaces on a cluster, and nothing decides who may set them. */
async function missingGuardFindings(client: Client, { namespaces }: Snapshot): Promise<Finding[]> {
  const trustsLabels = namespaces
    .values()
    .some(({ object, labels }) => advertisedGates(object?.metadata.annotations).length > 0 || GLOBAL_LABEL in labels);
  const fault = trustsLabels && (await guardFault(client));
  return fault ? [finding("guard-missing", { name: "guard", namespace: "" }, fault)] : [];
}

async function guardFault(client: Client): Promise<string | undefined> {
  const parts = guardManifests(stackModel("", { guard: true }), ["Deny"]);
  const risk = "anyone who can label a namespace can join any gate, or make it global.";
  let live: (Live | undefined)[];
  try {
    live = await Promise.all(parts.map((part) => client.get<Live>(objectPath(part))));
  } catch (error) {
    if (hasStatus(error, NOT_SERVED)) return `This cluster is too old for the guard, so ${risk}`;
    if (hasStatus(error, 403)) return `This identity may not read admission policies. Unless there is a guard, ${risk}`;
    throw error;
  }
  if (!live.some(Boolean)) return `This cluster has no guard, so ${risk}`;
  const missing = parts.filter((_, index) => !live[index]).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  if (missing.length > 0) return `The guard is incomplete. It lacks: ${someOf(missing)}.`;
  const onlyWarns = live.some((part) => part?.spec.validationActions?.includes("Deny") === false);
  return onlyWarns ? `The guard warns and does not deny, so ${risk}` : undefined;
}
