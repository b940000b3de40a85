import { z } from "zod";
import { groupOf } from "../../kube/kinds.ts";
import type { Labels } from "../../kube/objects.ts";
import { matches } from "../../kube/selector.ts";
import { concerns } from "../../reach/snapshot/gaps.ts";
import { selectorSchema } from "../schemas.ts";
import { signsIn } from "./signs.ts";
import type { Unseen } from "./unseen.ts";

/** Objects that tell Kyverno, ACM or Capsule to make policies or namespaces. What they make is not worked out. */

/** A gap whose namespaces can be told only once all of the source's namespaces are known. */
export interface Generated extends Unseen {
  readonly takesIn?: (name: string, labels: Labels) => boolean;
}

export function generatedBy(apiVersion: string, kind: string, object: unknown): Generated[] {
  const group = groupOf(apiVersion);
  const tool = /(^|\.)kyverno\.io$/.test(group) ? "Kyverno" : TOOLS.get(`${group} ${kind}`);
  const { data } = tool ? generatorSchema.safeParse(object) : {};
  // A dump of a cluster holds what was generated there.
  if (!data || data.metadata.uid) return [];
  const gap = {
    cause: "generated",
    subject: `${kind} ${data.metadata.name}`,
    reason: `tells ${tool} to make objects that nsjoin does not work out`,
  } as const;
  const { spec } = data;
  const made = tool === "Kyverno" ? ofKyverno(kind, spec) : tool === "ACM" ? ofAcm(spec) : ofCapsule(spec);
  return made
    .filter(({ kinds }) => kinds.includes("NetworkPolicy") || kinds.includes("Namespace"))
    .map((it) => ({ ...gap, ...it }));
}

const TOOLS = new Map([
  ["policy.open-cluster-management.io Policy", "ACM"],
  ["policy.open-cluster-management.io ConfigurationPolicy", "ACM"],
  ["capsule.clastix.io Tenant", "Capsule"],
  ["capsule.clastix.io TenantResource", "Capsule"],
  ["capsule.clastix.io GlobalTenantResource", "Capsule"],
]);

type Spec = Record<string, unknown>;
type Made = Omit<Generated, "cause" | "subject" | "reason">;

const generatorSchema = z.object({
  metadata: z.object({ name: z.coerce.string(), uid: z.unknown().optional() }),
  spec: z.looseObject({}),
});

const names = z.array(z.string().regex(/^[a-z0-9-]+\*?$/));
const ofNamespaces = z.strictObject({
  resources: z.strictObject({
    kinds: z.tuple([z.string().regex(/(^|\/)Namespace$/)]).optional(),
    names: names.optional(),
    namespaces: names.optional(),
    selector: selectorSchema.refine((it) => !/[*?]|\{\{/.test(JSON.stringify(it))).optional(),
  }),
});
/** The simple forms of `match` and `exclude`. Any other form is taken to leave every namespace in. */
const filterSchema = z
  .union([z.strictObject({ any: z.array(ofNamespaces) }), ofNamespaces.transform((it) => ({ any: [it] }))])
  .optional()
  .catch(undefined);
const kyvernoRules = z
  .array(
    z.object({ match: filterSchema, exclude: filterSchema, generate: z.looseObject({}).optional().catch(undefined) }),
  )
  .catch([]);

function ofKyverno(kind: string, spec: Spec): Made[] {
  if (kind.endsWith("GeneratingPolicy")) {
    const text = JSON.stringify(spec).replace(/"networkpolicies\\?"/g, '"kind: NetworkPolicy"');
    return [{ ...signsIn(text), namespaces: undefined }];
  }
  return kyvernoRules.parse(spec.rules).flatMap(({ match, exclude, generate }): Made[] => {
    if (!generate) return [];
    // A list of kinds to clone has entries such as networking.k8s.io/v1/NetworkPolicy.
    const signs = signsIn(JSON.stringify(generate).replace(/v\w+\/(\w*NetworkPolicy)"/g, '" kind: $1'));
    if (!/^\{\{ *request\.object\.metadata\.name *\}\}$/.test(String(generate.namespace))) return [signs];
    const takesIn = (name: string, labels: Labels) =>
      (!match || filters(match, name, labels)) && !(exclude && filters(exclude, name, labels));
    const isForAll = !exclude && (!match || match.any.some(({ resources }) => Object.keys(resources).length === 1));
    return [{ ...signs, namespaces: undefined, takesIn: isForAll ? undefined : takesIn }];
  });
}

function filters({ any }: { any: z.infer<typeof ofNamespaces>[] }, name: string, labels: Labels): boolean {
  return any.some(
    ({ resources: { names, namespaces, selector } }) =>
      concerns({ namespaces: names }, name) && concerns({ namespaces }, name) && matches(selector, labels),
  );
}

const acmSchema = z.object({
  "policy-templates": z.array(z.object({ objectDefinition: z.object({ spec: z.looseObject({}) }) })).catch([]),
  "object-templates": z.array(z.unknown()).catch([]),
  "object-templates-raw": z.string().catch(""),
});

/** A Policy's `remediationAction` overrides those of its templates, and `inform` makes nothing. */
function ofAcm(spec: Spec, action = spec.remediationAction): Made[] {
  if (spec.disabled === true || /^inform/i.test(String(action))) return [];
  const parts = acmSchema.parse(spec);
  return [
    ...parts["policy-templates"].flatMap(({ objectDefinition: it }) => ofAcm(it.spec, action)),
    ...parts["object-templates"].map((template) => signsIn(JSON.stringify(template))),
    signsIn(parts["object-templates-raw"]),
  ];
}

/** Capsule labels a tenant's namespaces when they are made, so manifests do not show which those are. */
function ofCapsule({ networkPolicies, resources = [] }: Spec): Made[] {
  const texts = [
    JSON.stringify(resources),
    ...(networkPolicies ? [`kind: NetworkPolicy ${JSON.stringify(networkPolicies)}`] : []),
  ];
  return texts.map((text) => ({ ...signsIn(text), namespaces: undefined }));
}
