import { parse } from "yaml";
import type { KubeObject, NamespaceObject, NetworkPolicy, PolicySpec } from "../kube/objects.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import type { LiveCluster } from "../stack/lifecycle/refusals.ts";
import { CHECK_PROGRAMS } from "./check-template.ts";
import { CLEANUP } from "./cleanup-template.ts";
import { programOf } from "./go-template.ts";
import type { ConfigurationPolicy, ObjectTemplate, Policy } from "./objects.ts";
import { OpaqueTemplate } from "./opaque-template.ts";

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
      .map(asWritten)
      .flatMap((object) => (/^(Configuration)?Policy$/.test(object.kind) ? embeddedObjects(object as Policy) : object)),
  ];
}

/** What a hub's Policies deliver. A raw template is left unread: one that another version of nsjoin wrote would count as opaque. */
export function delivered(live: readonly Policy[]): KubeObject[] {
  return live
    .flatMap((policy) => policy.spec["policy-templates"])
    .filter(({ objectDefinition }) => !objectDefinition.spec?.["object-templates-raw"]?.includes("{{"))
    .flatMap(({ objectDefinition }) => embeddedObjects(objectDefinition));
}

/** The namespaces that a hub's Policies deliver, as a cluster that enforces has them. */
export function deliveredCluster(live: readonly Policy[]): Pick<LiveCluster, "namespaces"> {
  const objects = delivered(live).filter((object): object is NamespaceObject => object.kind === "Namespace");
  return { namespaces: new Map(objects.map((object) => [object.metadata.name, { object }])) };
}

/** Whether one of a hub's Policies already delivers a NetworkPolicy as it would be written. */
export function isDelivered(
  live: readonly Policy[],
  { namespace, name }: { namespace: string; name: string },
  spec: PolicySpec | undefined,
): boolean {
  return delivered(live)
    .filter((object): object is NetworkPolicy => object.kind === "NetworkPolicy")
    .some(
      ({ metadata, spec: was }) =>
        metadata.namespace === namespace && metadata.name === name && sameSpec(was, spec ?? was),
    );
}

/** No valid spec holds `{{`, so one that does is a template. A name that does is judged as one that is not known. */
function asWritten(object: KubeObject): KubeObject {
  if (object.kind === "NetworkPolicy" && JSON.stringify((object as NetworkPolicy).spec ?? {}).includes("{{")) {
    throw new OpaqueTemplate("spec of a NetworkPolicy holds a template, and is known only to the cluster that runs it");
  }
  return object;
}

function rawTemplates(text: string): ObjectTemplate[] {
  if (!text.includes("{{")) return parse(text, { merge: true }) ?? [];
  // Neither of nsjoin's own templates can write a NetworkPolicy.
  const isOwn = [...CHECK_PROGRAMS, CLEANUP].includes(programOf(text));
  if (isOwn || !/NetworkPolicy|\bkind:\s*["']?\{\{/.test(text)) return [];
  throw new OpaqueTemplate("NetworkPolicies of object-templates-raw are known only to the cluster that runs it");
}
