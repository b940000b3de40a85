import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { authenticatedName, RBAC_GROUP, RBAC_VERSION } from "../../kube/rbac.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { basePolicies } from "../../stack/manifests/base-policies.ts";
import { REQUESTER } from "../../stack/model/groups.ts";
import { LIFETIME_LABEL } from "../../stack/model/labels.ts";
import type { Project } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { AdmissionRules } from "../guard/admission.ts";
import { literal, metadataMap, valueIn } from "../guard/cel.ts";
import { matchesProject } from "./confinement.ts";
import { profileOf } from "./required-profile.ts";
import { rbacRule } from "./roles.ts";

/**
 * OpenShift answers a ProjectRequest by creating the objects of one template, in order and under its own name. If one
 * fails, it deletes the project. See pkg/project/apiserver/registry/projectrequest/delegated in openshift-apiserver.
 */

const PARAMETERS = [
  "PROJECT_NAME",
  "PROJECT_DISPLAYNAME",
  "PROJECT_DESCRIPTION",
  "PROJECT_ADMIN_USER",
  "PROJECT_REQUESTING_USER",
] as const;

const parameter = (name: (typeof PARAMETERS)[number]) => `\${${name}}`;

/** The requester's role comes last, so nobody can start a pod before the policies are there. */
export function projectRequestTemplate(stack: Stack): KubeObject & { objects: object[]; parameters: object[] } {
  if (stack.platform !== "openshift") {
    throw new Failure(
      `Only OpenShift has project requests, and ${stack.owner} does not say nsjoin:platform: openshift.`,
    );
  }
  const name = parameter("PROJECT_NAME");
  // A service only adds to what the template has made, so the template may allow no more than a required profile does.
  const isClosed = stack.projects.some((project) => profileOf(project, stack)?.inside === "closed");
  const { namespaces } = stackModel(stack.owner, {
    namespaces: { [name]: { lifetime: "short-lived", inside: isClosed ? "closed" : "open" } },
  });
  const annotations = {
    "openshift.io/description": parameter("PROJECT_DESCRIPTION"),
    "openshift.io/display-name": parameter("PROJECT_DISPLAYNAME"),
    [REQUESTER]: parameter("PROJECT_REQUESTING_USER"),
  };
  return {
    apiVersion: "template.openshift.io/v1",
    kind: "Template",
    metadata: { name: "nsjoin-project-request", namespace: "openshift-config" },
    objects: [
      {
        apiVersion: "project.openshift.io/v1",
        kind: "Project",
        // The guard keeps the default policies of a namespace that has a lifetime, even from the project's admin.
        metadata: { name, labels: { [LIFETIME_LABEL]: "short-lived" }, annotations },
      },
      ...namespaces.flatMap((namespace) => basePolicies(namespace, stack)),
      {
        apiVersion: RBAC_VERSION,
        kind: "RoleBinding",
        metadata: { name: "admin", namespace: name },
        roleRef: { apiGroup: RBAC_GROUP, kind: "ClusterRole", name: "admin" },
        subjects: [{ apiGroup: RBAC_GROUP, kind: "User", name: parameter("PROJECT_ADMIN_USER") }],
      },
    ],
    parameters: PARAMETERS.map((name) => ({ name })),
  };
}

export const PROJECT_REQUEST_RULE = rbacRule("project.openshift.io", ["projectrequests"], ["create"]);

/** Admission sees only the requester's name, so it could not confine the requests of a Group's members. */
export function requestsProjects({ role, subjects }: Project, { platform }: Stack): boolean {
  return role === "previews" && platform === "openshift" && subjects.every(({ kind }) => kind !== "Group");
}

export function projectRequestRules(project: Project): AdmissionRules {
  const { name, namespaces, subjects } = project;
  return {
    name: `nsjoin-confine-${name}.requests`,
    watches: [{ group: "", resources: ["namespaces"], operations: ["CREATE"] }],
    when: `${valueIn(metadataMap("object", "annotations"), REQUESTER)} in ${literal(subjects.map(authenticatedName))}`,
    validations: [
      {
        allow: matchesProject("object.metadata.name", project),
        message: literal(`The project ${name} may request only names that match ${namespaces.join(", ")}.`),
      },
      {
        allow: `${valueIn(metadataMap("object", "labels"), LIFETIME_LABEL)} == "short-lived"`,
        message: literal(
          "This cluster's project request template would leave the project open. Install the one that nsjoin render --project-template prints.",
        ),
      },
    ],
  };
}
