import type { KubeObject, LabelSelector } from "../../kube/objects.ts";
import { LIFETIME_LABEL, MANAGED, OWNER } from "../../stack/model/labels.ts";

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

/** Objects that a policy reads, as `params`. The policy runs once for each object that is found. */
export interface Params {
  readonly kind: { readonly apiVersion: string; readonly kind: string };
  /** A name is looked up in the namespace of the request. */
  readonly ref: { readonly name: string } | { readonly selector: LabelSelector; readonly namespace?: string };
  readonly ifAbsent: "Allow" | "Deny";
}

export interface AdmissionRules {
  readonly name: string;
  readonly watches: readonly Watched[];
  readonly namespaceSelector?: LabelSelector;
  readonly objectSelector?: LabelSelector;
  readonly params?: Params;
  /** CEL, without variables: whether a request is judged at all. Default: every one is. */
  readonly when?: string;
  /** In order: each may use those before it. */
  readonly variables?: Record<string, string>;
  readonly validations: readonly Validation[];
}

/** The namespaces whose contents the guard judges. */
export const HAS_LIFETIME: LabelSelector = { matchExpressions: [{ key: LIFETIME_LABEL, operator: "Exists" }] };

/** Labels and annotations can be written through both subresources. */
export const NAMESPACE_RESOURCES = ["namespaces", "namespaces/status", "namespaces/finalize"];

export const NAMESPACE_WRITES: Watched = {
  group: "",
  resources: NAMESPACE_RESOURCES,
  operations: ["CREATE", "UPDATE"],
};

export const POLICY_WRITES: Watched = {
  group: "networking.k8s.io",
  resources: ["networkpolicies"],
  operations: ["CREATE", "UPDATE"],
};

export const EVERY_WRITE: Watched["operations"] = ["CREATE", "UPDATE", "DELETE"];

export const LIMIT_WRITES: Watched = {
  group: "",
  resources: ["resourcequotas", "limitranges"],
  operations: EVERY_WRITE,
};

/** A policy and its binding. The server's defaults are spelt out, so that a live spec can be compared whole. */
export function admissionObjects(
  rules: AdmissionRules,
  validationActions: readonly ValidationAction[],
  owner: string,
): AdmissionObject[] {
  const { name, watches, namespaceSelector = {}, objectSelector = {}, params, when, variables, validations } = rules;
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
    ...(params && { paramKind: params.kind }),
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
  const binding = {
    policyName: name,
    validationActions,
    ...(params && { paramRef: { ...params.ref, parameterNotFoundAction: params.ifAbsent } }),
  };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec },
    { apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding },
  ];
}

/** A literal never holds a raw line break, so this cannot change one. */
function oneLine(expression: string): string {
  return expression.replace(/\n\s*/g, " ").trim();
}
