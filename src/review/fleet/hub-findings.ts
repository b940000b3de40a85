import { isDeepStrictEqual } from "node:util";
import type { Client } from "../../cluster/client/client.ts";
import { hubManifests, hubSizeFindings } from "../../hub/manifests.ts";
import { HUB_POLICY, PLACEMENT, PLACEMENT_BINDING, SET_BINDING } from "../../hub/objects.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath } from "../../kube/paths.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Hub } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";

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
  return [{ rule: "mode-not-applied", severity: "error", namespace: "", name: "", message }];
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
