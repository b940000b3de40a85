import type { KubeObject, LabelSelector } from "../../kube/objects.ts";
import { MANAGED, OWNER } from "../../stack/model/labels.ts";

export const ADMISSION_GROUP = "admissionregistration.k8s.io";

/** What the API server does with a request that fails a validation. `Deny` and `Warn` exclude each other. */
export type ValidationAction = "Deny" | "Warn" | "Audit";

export interface AdmissionObject extends KubeObject {
  readonly kind: "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding";
  readonly spec: object;
}

export interface Watched {
  readonly group: string;
  readonly resources: readonly string[];
  readonly operations: readonly ("CREATE" | "UPDATE" | "DELETE")[];
}

/** Both are CEL. A message cannot use the authorizer. */
export interface Validation {
  readonly allow: string;
  readonly message: string;
}

export interface AdmissionRules {
  readonly name: string;
  readonly watches: readonly Watched[];
  readonly namespaceSelector?: LabelSelector;
  readonly objectSelector?: LabelSelector;
  /** CEL, without variables: whether a request is judged at all. Default: every one is. */
  readonly when?: string;
  /** In order: each may use those before it. */
  readonly variables?: Record<string, string>;
  readonly validations: readonly Validation[];
}

/** Labels and annotations can be written through both subresources. */
export const NAMESPACE_RESOURCES = ["namespaces", "namespaces/status", "namespaces/finalize"];

export const NAMESPACE_WRITES: Watched = {
  group: "",
  resources: NAMESPACE_RESOURCES,
  operations: ["CREATE", "UPDATE"],
};

/** A policy and its binding. The server's defaults are spelt out, so that a live spec can be compared whole. */
export function admissionObjects(
  rules: AdmissionRules,
  validationActions: readonly ValidationAction[],
  owner: string,
): AdmissionObject[] {
  const { name, watches, namespaceSelector = {}, objectSelector = {}, when, variables, validations } = rules;
  const apiVersion = `${ADMISSION_GROUP}/v1`;
  const metadata = { name, labels: MANAGED, annotations: { [OWNER]: owner } };
  const resourceRules = watches.map(({ group, resources, operations }) => ({
    apiGroups: [group],
    apiVersions: ["*"],
    resources,
    operations,
    scope: "*",
  }));
  const spec = {
    failurePolicy: "Fail",
    matchConstraints: { matchPolicy: "Equivalent", namespaceSelector, objectSelector, resourceRules },
    ...(when && { matchConditions: [{ name: "judged", expression: oneLine(when) }] }),
    ...(variables && {
      variables: Object.entries(variables).map(([name, expression]) => ({ name, expression: oneLine(expression) })),
    }),
    validations: validations.map(({ allow, message }) => ({
      expression: oneLine(allow),
      messageExpression: oneLine(message),
      reason: "Forbidden",
    })),
  };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec },
    { apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: { policyName: name, validationActions } },
  ];
}

/** A literal never holds a raw line break, so this cannot change one. */
function oneLine(expression: string): string {
  return expression.replace(/\n\s*/g, " ").trim();
}
