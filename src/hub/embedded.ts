import { parse } from "yaml";
import type { KubeObject, NetworkPolicy, PolicySpec } from "../kube/objects.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import type { ConfigurationPolicy, ObjectTemplate, Policy } from "./objects.ts";
import { isOwnTemplate } from "./templates.ts";

/** Thrown for a template that may write NetworkPolicies which are known only once a cluster runs it. */
export class OpaqueTemplate extends Error {}

/** The objects that a Policy or a ConfigurationPolicy, nsjoin's or anyone's, has a managed cluster hold. */
export function embeddedObjects({
  spec,
}: {
  spec?: Partial<Policy["spec"] & ConfigurationPolicy["spec"]>;
}): KubeObject[] {
  const raw = spec?.["object-templates-raw"];
  return [
    ...(spec?.["policy-templates"] ?? []).flatMap(({ objectDefinition }) => embeddedObjects(objectDefinition ?? {})),
    ...[...(spec?.["object-templates"] ?? []), ...(raw ? rawTemplates(raw) : [])]
      .filter(({ complianceType }) => String(complianceType).toLowerCase() !== "mustnothave")
      .flatMap(({ objectDefinition }) => objectDefinition ?? [])
      .flatMap((object) => (/^(Configuration)?Policy$/.test(object.kind) ? embeddedObjects(object as Policy) : object)),
  ];
}

/** Whether one of a hub's Policies already delivers a NetworkPolicy as it would be written. */
export function isDelivered(
  live: readonly Policy[],
  { namespace, name }: { namespace: string; name: string },
  spec: PolicySpec | undefined,
): boolean {
  return live
    .flatMap((policy) => embeddedObjects(policy))
    .filter((object): object is NetworkPolicy => object.kind === "NetworkPolicy")
    .some(
      ({ metadata, spec: was }) =>
        metadata.namespace === namespace && metadata.name === name && sameSpec(was, spec ?? was),
    );
}

function rawTemplates(text: string): ObjectTemplate[] {
  if (!text.includes("{{")) return parse(text, { merge: true }) ?? [];
  if (isOwnTemplate(text) || !text.includes("NetworkPolicy")) return [];
  throw new OpaqueTemplate("NetworkPolicies of object-templates-raw are known only to the cluster that runs it");
}
