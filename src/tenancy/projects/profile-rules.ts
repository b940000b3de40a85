import { withServerDefaults } from "../../kube/resource-limits.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import { egressSpecs } from "../../stack/manifests/egress.ts";
import { GATE_DOMAIN, LIFETIME_LABEL, POD_SECURITY, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { LIMITS_NAME, QUOTA_NAME, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Project } from "../../stack/model/projects.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import {
  type AdmissionRules,
  EVERY_WRITE,
  LIMIT_WRITES,
  NAMESPACE_WRITES,
  type Params,
  POLICY_WRITES,
  type Validation,
  type Watched,
} from "../guard/admission.ts";
import {
  allOf,
  dynamicLiteral,
  isNoWiderThan,
  literal,
  METADATA_VARIABLES,
  metadataMap,
  touches,
} from "../guard/cel.ts";
import { RESTRICTION } from "../guard/egress.ts";
import { isConfined, matchesProject } from "./confinement.ts";
import { holdsPodsBack, profileOf } from "./required-profile.ts";

/**
 * A namespace exists before its quota and policies do, so a profile is enforced in two ways: no pod is admitted until
 * the namespace has all that the profile asks for, and the project may not weaken or delete any of that.
 */

const POD_CREATION: Watched = { group: "", resources: ["pods"], operations: ["CREATE"] };

/** An object that each namespace must have. `meets` is CEL that judges one. */
interface RequiredObject {
  readonly key: string;
  readonly kind: Params["kind"];
  readonly name: string;
  readonly meets: (object: string) => string;
}

export function profileRules(project: Project, stack: Stack): AdmissionRules[] {
  const profile = profileOf(project, stack);
  if (!profile) return [];
  const name = (job: string) => `nsjoin-confine-${project.name}.${job}`;
  const requires = (what: string) =>
    literal(`The project ${project.name} requires the profile ${profile.name}: ${what}.`);
  const objects = requiredObjects(profile);
  const membership = { [LIFETIME_LABEL]: "short-lived", [PROJECT_LABEL]: project.name };
  const keeps =
    (field: "Labels" | "Annotations") =>
    ([key, value]: [string, string]): Validation => {
      // Every client creates a namespace with its Pod Security labels. The other keys may follow.
      const mayLack = field === "Labels" && key.startsWith(POD_SECURITY) ? "oldObject != null" : "true";
      return {
        allow: `${hasEntry(`variables.${field.toLowerCase()}`, key, value)} || ${mayLack} && !${touches(field, [key])}`,
        message: requires(`${key} must be ${JSON.stringify(value).slice(0, 100)}`),
      };
    };
  const rules: AdmissionRules[] = [
    {
      name: name("profile-labels"),
      watches: [NAMESPACE_WRITES],
      when: `${matchesProject("object.metadata.name", project)} && ${isConfined(project)}`,
      variables: METADATA_VARIABLES,
      validations: [
        ...Object.entries(profile.labels).map(keeps("Labels")),
        ...Object.entries(profile.annotations).map(keeps("Annotations")),
      ],
    },
    {
      name: name("profile-objects"),
      watches: [{ ...POLICY_WRITES, operations: EVERY_WRITE }, LIMIT_WRITES],
      when: isConfined(project),
      variables: { name: "(object == null ? oldObject : object).metadata.name" },
      validations: [
        ...objects.map(({ key, kind: { kind }, name, meets }) => ({
          // An owner reference would have the garbage collector delete the object.
          allow: `request.kind.kind != ${literal(kind)} || variables.name != ${literal(name)}
            || object != null && !has(object.metadata.ownerReferences) && ${meets("object")}`,
          message: requires(`${name} must keep to its ${key}, and goes only with its namespace`),
        })),
        ...(profile.egress.kind === "open"
          ? []
          : [
              {
                allow: staysWithinEgress(profile, project, stack),
                message: requires("egress may go only where that profile and the project's joins lead"),
              },
            ]),
      ],
    },
    {
      name: name("pods"),
      watches: [POD_CREATION],
      when: matchesProject("request.namespace", project),
      variables: { labels: metadataMap("dyn(namespaceObject)", "labels") },
      // The policies below find the project's namespaces by the labels of membership.
      validations: Object.entries(holdsPodsBack(project, stack) ? { ...profile.labels, ...membership } : {}).map(
        ([key, value]) => ({
          allow: hasEntry("variables.labels", key, value),
          message: requires(`no pod may start until its namespace has the label ${key}: ${value}`),
        }),
      ),
    },
    // Where the object is absent, the API server's refusal shows only the policy's name.
    ...objects.map(
      ({ key, kind, name: objectName, meets }): AdmissionRules => ({
        name: name(`pods-need-${objectName}`),
        watches: [POD_CREATION],
        namespaceSelector: { matchLabels: membership },
        params: { kind, ref: { name: objectName }, ifAbsent: "Deny" },
        validations: [
          { allow: meets("params"), message: requires(`no pod may start until ${objectName} keeps to its ${key}`) },
        ],
      }),
    ),
  ];
  return rules.filter(({ validations }) => validations.length > 0);
}

function hasEntry(map: string, key: string, value: string): string {
  return `(${literal(key)} in ${map} && ${map}[${literal(key)}] == ${literal(value)})`;
}

/** The API server respells quantities, so they are compared as numbers. */
function compares(map: string, comparison: "<=" | "==", quantities: Record<string, string>): string[] {
  return Object.entries(quantities).map(
    ([key, amount]) =>
      `${literal(key)} in ${map} && quantity(${map}[${literal(key)}]).compareTo(quantity(${literal(amount)})) ${comparison} 0`,
  );
}

function requiredObjects({ quota, limits, egress }: Namespace): RequiredObject[] {
  const objects: RequiredObject[] = [];
  if (quota) {
    const meets = (it: string) =>
      allOf([
        `!has(${it}.spec.scopes) && !has(${it}.spec.scopeSelector)`,
        ...compares(`${it}.spec.?hard.orValue({})`, "<=", quota),
      ]);
    objects.push({ key: "quota", kind: { apiVersion: "v1", kind: "ResourceQuota" }, name: QUOTA_NAME, meets });
  }
  if (limits) {
    const bounds = Object.entries(withServerDefaults(limits)).flatMap(([bound, quantities]) =>
      compares(`limit[?${literal(bound)}].orValue({})`, "==", quantities),
    );
    const meets = (it: string) =>
      `dyn(${it}.spec.limits).exists(limit, ${allOf(['limit.type == "Container"', ...bounds])})`;
    objects.push({ key: "limits", kind: { apiVersion: "v1", kind: "LimitRange" }, name: LIMITS_NAME, meets });
  }
  if (egress.kind === "restricted") {
    const meets = (it: string) => `"Egress" in ${it}.spec.policyTypes
      && ${it}.spec.?podSelector.?matchLabels.orValue({}).size() == 0
      && ${it}.spec.?podSelector.?matchExpressions.orValue([]).size() == 0`;
    objects.push({ key: "egress", kind: RESTRICTION.kind, name: RESTRICT_EGRESS, meets });
  }
  return objects;
}

/** Whether each peer of a policy's egress is the profile's, a target that the project may join, or one of its joiners. */
function staysWithinEgress({ egress }: Namespace, project: Project, stack: Stack): string {
  const permitted = Object.values(egressSpecs(egress, stack)).flatMap((spec) => spec.egress ?? []);
  const target = `peer.?namespaceSelector.?matchLabels[?${literal(NAME_LABEL)}].orValue("")`;
  return `object == null || object.spec.?egress.orValue([]).all(rule, has(rule.to) && rule.to.all(peer,
    !has(peer.namespaceSelector) && !has(peer.ipBlock)
    || ${target} in ${literal(project.joins.map(({ to }) => to))} || ${matchesProject(target, project)}
    || peer.?namespaceSelector.?matchExpressions.orValue([]).exists(r,
      r.operator == "In" && r.key.startsWith(request.namespace + ${literal(GATE_DOMAIN)}))
    || ${dynamicLiteral(permitted)}.exists(permitted, peer in permitted.to && ${isNoWiderThan("permitted", "ports")})))`;
}
