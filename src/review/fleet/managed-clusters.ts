import pMap from "p-map";
import type { Client } from "../../cluster/client/client.ts";
import { hubManifests, hubSizeFindings } from "../../hub/manifests.ts";
import {
  CLUSTER_GROUP,
  HUB_POLICY,
  MANAGED_CLUSTER,
  PLACEMENT,
  PLACEMENT_BINDING,
  type Policy,
} from "../../hub/objects.ts";
import { isAbout, VERSION_ANNOTATION, violationsIn } from "../../hub/reporting.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath, objectPath } from "../../kube/paths.ts";
import { hubName, OVERRIDE } from "../../stack/model/hub-names.ts";
import type { Hub } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { ManagedCluster } from "./status.ts";

interface PlacementDecision extends KubeObject {
  readonly status?: { readonly decisions?: readonly { readonly clusterName: string }[] };
}

interface Registration extends KubeObject {
  readonly status?: { readonly conditions?: readonly { readonly type: string; readonly status: string }[] };
}

type Answer = Pick<ManagedCluster, "compliance" | "message">;

/** Where a hub has placed a stack's Policies, in which mode, and what each cluster has answered. */
export async function readManagedClusters(
  stack: Stack,
  hub: Hub,
  client: Pick<Client, "get" | "list">,
  now: number,
): Promise<ManagedCluster[]> {
  const { namespace } = hub;
  const name = hubName(stack.owner, namespace);
  const selectedBy = async (placement: string) => {
    const decisions = await client.list<PlacementDecision>(
      collectionPath({ ...PLACEMENT, kind: "PlacementDecision" }, namespace),
      { labelSelector: `${CLUSTER_GROUP}/placement=${placement}` },
    );
    return new Set(decisions.flatMap(({ status }) => status?.decisions ?? []).map(({ clusterName }) => clusterName));
  };
  const [first, placed, ready, override] = await Promise.all([
    client.get<Policy>(objectPath({ ...HUB_POLICY, metadata: { namespace, name } })),
    selectedBy(name),
    selectedBy(name + OVERRIDE),
    client.get(objectPath({ ...PLACEMENT_BINDING, metadata: { namespace, name: name + OVERRIDE } })),
  ]);
  if (!first) return [];
  const objects = hubSizeFindings(stack).length > 0 ? [] : hubManifests(stack, hub);
  const declared = objects.filter((object): object is Policy => object.kind === HUB_POLICY.kind);
  const read = async (cluster: string): Promise<ManagedCluster> => {
    const answer = await answerOf(cluster, declared, client, now);
    if (first.spec.disabled) return { cluster, ...answer, mode: "off", why: "the Policy is disabled" };
    const mode = first.spec.remediationAction;
    if (mode === "enforce" || !override) return { cluster, ...answer, mode, why: `mode is ${mode}` };
    return ready.has(cluster)
      ? { cluster, ...answer, mode: "enforce", why: "enforceOn selects it" }
      : { cluster, ...answer, mode, why: "enforceOn does not select it" };
  };
  return pMap([...placed].sort(), read, { concurrency: 16 });
}

/** A hub keeps a cluster's last answer through an outage and through a new spec, so its own summary proves nothing. */
async function answerOf(
  cluster: string,
  declared: readonly Policy[],
  client: Pick<Client, "get">,
  now: number,
): Promise<Answer> {
  const registration = await client.get<Registration>(objectPath({ ...MANAGED_CLUSTER, metadata: { name: cluster } }));
  const available = registration?.status?.conditions?.find(({ type }) => type === "ManagedClusterConditionAvailable");
  if (available?.status !== "True") return { compliance: "Unknown", message: "The hub does not find it available." };

  const violations: string[] = [];
  let isCurrent = declared.length > 0;
  for (const { metadata, spec } of declared) {
    const name = `${metadata.namespace}.${metadata.name}`;
    const copy = await client.get<Policy>(objectPath({ ...HUB_POLICY, metadata: { namespace: cluster, name } }));
    isCurrent &&= copy !== undefined && versionOf(copy) === versionOf({ spec }) && !isUnanswered(copy, now);
    for (const { objectDefinition } of spec["policy-templates"]) {
      const detail = copy?.status?.details?.find((it) => it.templateMeta?.name === objectDefinition.metadata.name);
      const message = detail?.history?.[0]?.message ?? "";
      if (detail?.compliant === "NonCompliant") violations.push(violationsIn(message));
      isCurrent &&= detail?.compliant === "Compliant" && isAbout(message, objectDefinition);
    }
  }
  if (violations.length > 0) return { compliance: "NonCompliant", message: violations.reverse().join("\n") };
  if (isCurrent) return { compliance: "Compliant" };
  return { compliance: "Pending", message: "It has not yet reported on this version of the stack." };
}

function versionOf({ spec }: Pick<Policy, "spec">): string | undefined {
  return spec["policy-templates"][0]?.objectDefinition.metadata.annotations?.[VERSION_ANNOTATION];
}

/** By then a cluster that has not answered is no longer available, unless it has nothing new to say. */
const ANSWER_WITHIN_MS = 10 * 60_000;

/**
 * Whether the hub has changed a cluster's copy of a Policy since the cluster last reported. After a revert, the last
 * report has the right version although the cluster may be on the one in between. One that missed both never reports.
 */
function isUnanswered({ metadata }: Policy, now: number): boolean {
  const writes: readonly { manager: string; subresource?: string; time?: string }[] = metadata.managedFields ?? [];
  const last = (subresource?: string) =>
    Math.max(...writes.filter((it) => it.subresource === subresource).map(({ time = "" }) => Date.parse(time) || 0));
  return last("status") < last() && now - last() < ANSWER_WITHIN_MS;
}
