import { ANYONE, RBAC_GROUP, type RbacRule } from "../../kube/rbac.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import * as mark from "../../stack/model/labels.ts";
import { projectObjectName, RIGHTS_GROUP } from "../../stack/model/names.ts";
import type { Project, Tenancy } from "../../stack/model/projects.ts";
import {
  CREATOR_ID,
  PROJECT_ID,
  RANCHER_GROUP,
  rancherMembership,
  rancherProjectId,
} from "../../stack/model/rancher-ids.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import {
  ADMISSION_GROUP,
  type AdmissionRules,
  EVERY_WRITE,
  LIMIT_WRITES,
  NAMESPACE_RESOURCES,
  NAMESPACE_WRITES,
  POLICY_WRITES,
} from "../guard/admission.ts";
import { anyOf, callerIsOneOf, literal, METADATA_VARIABLES, matchesGlob, metadataMap, valueIn } from "../guard/cel.ts";
import { gateOf, isGateLabel, targetOf } from "../guard/joins.ts";
import { MARKS_POLICY } from "../guard/marks.ts";
import { keepsRevocations } from "../guard/records.ts";
import { MANAGE_RULE } from "../guard/rights.ts";
import { API_SERVER_RULE, joinsRoleName, READ, rbacRule } from "./roles.ts";

/** RBAC cannot say "namespaces named pr-*". So `previews` gets cluster-wide rights, and a policy that confines them. */

const OWN_LABELS = [
  NAME_LABEL,
  mark.MANAGED_BY_LABEL,
  mark.LIFETIME_LABEL,
  mark.PROJECT_LABEL,
  mark.CONSENT_LABEL,
  mark.TARGET_LABEL,
];
/** What the tools that apply a namespace write on it. */
const TOOL_ANNOTATIONS = [
  "pulumi.com/patchFieldManager",
  "pulumi.com/patchForce",
  "kubectl.kubernetes.io/last-applied-configuration",
  "meta.helm.sh/release-name",
  "meta.helm.sh/release-namespace",
  "argocd.argoproj.io/tracking-id",
];
/** A preview is never adopted, left open or handed to another stack. */
const IS_OWN_ANNOTATION = `(k.matches(${literal("^([^/]*[.])?nsjoin/")})
  && !(k in ${literal([mark.ADOPTED, mark.ISOLATE, mark.HAND_TO])}))`;

/** The strictest level loosens nothing, so setting it needs no profile. */
const IS_STRICTEST_LEVEL = `(k in ${literal(["enforce", "audit", "warn"].map((mode) => mark.POD_SECURITY + mode))}
  && variables.labels[k] == "restricted")`;

const UNLISTABLE =
  ", which cannot list the keys of nsjoin, Pod Security, scheduling, OpenShift or Rancher, or in the project's profile";

/** The projects whose roles `previews` may bind: itself, and the stack's `deploy` projects. */
function grantable(project: Project, { projects }: Tenancy): string[] {
  return [project.name, ...projects.filter(({ role }) => role === "deploy").map(({ name }) => name)];
}

/**
 * The projects to which `previews` may give its namespaces. Rancher copies a project's Secrets into each member, and its
 * network isolation lets members reach each other without a gate, so there it keeps to its own.
 */
function homes(project: Project, tenancy: Tenancy): string[] {
  return tenancy.rancher ? [project.name] : grantable(project, tenancy);
}

/** Every write that these rules allow is to a resource that `confinementRules` watches. */
export function previewsRules(project: Project, tenancy: Tenancy): RbacRule[] {
  const names = grantable(project, tenancy);
  const others = names.filter((name) => name !== project.name);
  const write = [...READ, "create", "patch", "delete"];
  return [
    rbacRule(RIGHTS_GROUP, ["projects"], ["be-confined"], [project.name]),
    // Its own namespaces may join each other, and RBAC cannot name them beforehand.
    rbacRule("", ["namespaces"], [...write, "join"]),
    rbacRule("networking.k8s.io", ["networkpolicies"], write),
    rbacRule("", ["resourcequotas", "limitranges"], write),
    API_SERVER_RULE,
    rbacRule(RBAC_GROUP, ["rolebindings"], write),
    rbacRule(RBAC_GROUP, ["clusterroles"], ["get", "bind"], names.map(projectObjectName)),
    ...(others.length > 0 ? [rbacRule(RBAC_GROUP, ["clusterroles"], ["get"], others.map(joinsRoleName))] : []),
    MANAGE_RULE,
    // A stack with a gate checks that its cluster is guarded.
    rbacRule(
      ADMISSION_GROUP,
      ["validatingadmissionpolicies", "validatingadmissionpolicybindings"],
      ["get"],
      [MARKS_POLICY],
    ),
    ...(tenancy.rancher ? rancherRules(project) : []),
  ];
}

/** What Rancher's webhook asks of whoever writes a namespace. */
function rancherRules({ name }: Project): RbacRule[] {
  return [
    rbacRule(RANCHER_GROUP, ["projects"], ["manage-namespaces"], [rancherProjectId(name)]),
    // Pod Security labels need this verb. A new namespace gets them before it is in a Project, so the rule names none.
    rbacRule(RANCHER_GROUP, ["projects"], ["updatepsa"]),
  ];
}

/**
 * The role itself marks its holders, so a subject that leaves the list is confined until its binding has gone too.
 * A wildcard role has that mark for every name, and its holders are admins.
 */
export function isConfined({ name, subjects }: Project): string {
  const projects = `authorizer.group(${literal(RIGHTS_GROUP)}).resource("projects")`;
  return `(${callerIsOneOf(subjects)} || ${projects}.name(${literal(name)}).check("be-confined").allowed())
    && !${projects}.check("be-confined").allowed()`;
}

export function matchesProject(name: string, { namespaces }: Project): string {
  return anyOf(namespaces.map((glob) => matchesGlob(name, glob)));
}

export function confinementRules(project: Project, tenancy: Tenancy, profile?: Namespace): AdmissionRules[] {
  const { name } = project;
  const names = homes(project, tenancy);
  const roles = grantable(project, tenancy).map(projectObjectName);
  const operations = EVERY_WRITE;
  // The profile's own policies hold these keys to the profile's values.
  const labelKeys = [...OWN_LABELS, ...project.labels, ...Object.keys(profile?.labels ?? {})];
  const annotationKeys = [...TOOL_ANNOTATIONS, ...project.annotations, ...Object.keys(profile?.annotations ?? {})];
  const isOwn = (namespace: string) => {
    const labels = metadataMap(namespace, "labels");
    return `(${matchesProject(`${namespace}.metadata.name`, project)}
      && ${valueIn(labels, mark.LIFETIME_LABEL)} == "short-lived"
      && ${labels}[?${literal(mark.PROJECT_LABEL)}].orValue(${literal(name)}) in ${literal(names)})`;
  };
  const outside = literal(
    `The project ${name} may write only to short-lived namespaces that match ${project.namespaces.join(", ")}, ` +
      `and whose project, if any, is one of: ${names.join(", ")}.`,
  );
  const { rancher } = tenancy;
  const memberships = rancher ? names.map((other) => rancherMembership(rancher, other)) : [];
  const refusal = (what: string, list: string, key: string) => ({
    allow: `variables.${list}.size() == 0`,
    message: `${literal(`The project ${name} may not ${what} `)} + variables.${list}.join(", ")
      + ${literal(`. That needs an entry in projects.${name}.${key}${key === "joins" ? "" : UNLISTABLE}.`)}`,
  });
  return [
    {
      name: `nsjoin-confine-${name}.namespaces`,
      watches: [{ group: "", resources: NAMESPACE_RESOURCES, operations }],
      when: isConfined(project),
      variables: {
        ...METADATA_VARIABLES,
        joins: `variables.setLabels.filter(k, ${isGateLabel("k")} && !${matchesProject(targetOf("k"), project)})
          .map(k, ${targetOf("k")} + "/" + ${gateOf("k")})
          .filter(gate, !(gate in ${literal(project.joins.map(({ to, gate }) => `${to}/${gate}`))}))`,
        // Removal counts too: without its pod-security label, a namespace may run anything.
        labelKeys: `(variables.setLabels.filter(k, !${IS_STRICTEST_LEVEL})
          + variables.lostLabels.filter(k, k != ${literal(PROJECT_ID)}))
          .filter(k, !${isGateLabel("k")} && !(k in ${literal(labelKeys)}))`,
        annotationKeys: `(variables.setAnnotations.filter(k,
            !(k == ${literal(PROJECT_ID)} && variables.annotations[k] in ${literal(memberships)}))
          + variables.lostAnnotations.filter(k, !(k in ${literal([PROJECT_ID, CREATOR_ID])})))
          .filter(k, !${IS_OWN_ANNOTATION} && !(k in ${literal(annotationKeys)}))`,
      },
      validations: [
        {
          allow: `(object == null || ${isOwn("object")}) && (oldObject == null || ${isOwn("oldObject")})`,
          message: outside,
        },
        refusal("join", "joins", "joins"),
        ...[
          refusal("change the label", "labelKeys", "labels"),
          refusal("change the annotation", "annotationKeys", "annotations"),
          keepsRevocations("false"),
        ].map(({ allow, message }) => ({ allow: `object == null || ${allow}`, message })),
      ],
    },
    {
      name: `nsjoin-confine-${name}.contents`,
      watches: [
        { ...POLICY_WRITES, operations },
        { group: RBAC_GROUP, resources: ["rolebindings"], operations },
      ],
      when: isConfined(project),
      variables: {
        bindings: 'request.resource.resource == "rolebindings" ? [object, oldObject].filter(b, b != null) : []',
      },
      validations: [
        { allow: isOwn("dyn(namespaceObject)"), message: outside },
        {
          allow: `variables.bindings.all(b, b.roleRef.kind == "ClusterRole" && b.roleRef.name in ${literal(roles)})`,
          message: literal(`The project ${name} may bind only the ClusterRoles ${roles.join(", ")}.`),
        },
        {
          allow: `object == null || object.?subjects.orValue([]).all(s, !(s.name in ${literal(ANYONE)}))`,
          message: literal(`The project ${name} may not grant a role to ${ANYONE.join(", ")}.`),
        },
      ],
    },
    {
      name: `nsjoin-confine-${name}.limits`,
      watches: [LIMIT_WRITES],
      when: isConfined(project),
      validations: [{ allow: isOwn("dyn(namespaceObject)"), message: outside }],
    },
    {
      // The project may join whatever matches its patterns, so no long-lived namespace may come to match them.
      name: `nsjoin-confine-${name}.names`,
      watches: [NAMESPACE_WRITES],
      objectSelector: { matchLabels: { [mark.LIFETIME_LABEL]: "long-lived" } },
      validations: [
        {
          allow: `!${matchesProject("object.metadata.name", project)}
            || ${valueIn(metadataMap("oldObject", "labels"), mark.LIFETIME_LABEL)} == "long-lived"`,
          message: literal(
            `Names that match ${project.namespaces.join(", ")} are kept for the short-lived namespaces of the project ${name}.`,
          ),
        },
      ],
    },
  ];
}
