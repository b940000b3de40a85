import picomatch from "picomatch";
import { authenticatedName, type Subject } from "../../kube/rbac.ts";
import { GLOB_OPTIONS } from "../../stack/model/name-filter.ts";

/** Pieces of CEL. Whatever comes from config enters an expression through `literal`, and so stays text. */

/** JSON's strings and lists of strings are CEL's too. */
export function literal(value: string | readonly string[]): string {
  return JSON.stringify(value);
}

/** Any JSON value. CEL wants the entries of a list or map to have one type, which `dyn` gives them. */
export function dynamicLiteral(value: unknown): string {
  if (!(value instanceof Object)) return `dyn(${JSON.stringify(value)})`;
  if (Array.isArray(value)) return `dyn([${value.map(dynamicLiteral).join(", ")}])`;
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return `dyn({${entries.map(([key, inner]) => `${literal(key)}: ${dynamicLiteral(inner)}`).join(", ")}})`;
}

export function anyOf(conditions: readonly string[]): string {
  return conditions.length > 0 ? `(${conditions.join(" || ")})` : "false";
}

export function allOf(conditions: readonly string[]): string {
  return `(${conditions.join(" && ")})`;
}

export function callerIsOneOf(subjects: readonly Subject[]): string {
  const users = subjects.filter(({ kind }) => kind !== "Group").map(authenticatedName);
  const groups = subjects.filter(({ kind }) => kind === "Group").map(authenticatedName);
  return anyOf([
    ...(users.length > 0 ? [`request.userInfo.username in ${literal(users)}`] : []),
    ...(groups.length > 0 ? [`request.userInfo.?groups.orValue([]).exists(g, g in ${literal(groups)})`] : []),
  ]);
}

const LOOKAHEAD = /\(\?[!=](?:[^()]|\([^()]*\))*\)/g;

/**
 * Whether a name matches a glob, as picomatch would say. CEL's regular expressions have no lookaheads, and picomatch
 * uses them only for negation, dot files and empty path segments. No Kubernetes name is one of the last two.
 */
export function matchesGlob(name: string, glob: string): string {
  if (glob.length > 1 && glob.startsWith("!")) return `!${matchesGlob(name, glob.slice(1))}`;
  return `(${name}.matches(${literal(picomatch.makeRe(glob, GLOB_OPTIONS).source.replace(LOOKAHEAD, ""))}))`;
}

/** The labels or annotations of `object` or `oldObject`, either of which may be null. */
export function metadataMap(object: string, field: "labels" | "annotations"): string {
  return `(${object} == null ? {} : ${object}.metadata.?${field}.orValue({}))`;
}

/** The value of a label or annotation in a map of them, or empty text. */
export function valueIn(map: string, key: string): string {
  return `${map}[?${literal(key)}].orValue("")`;
}

/** Variables that compare the old object with the new: `setLabels` were added or changed, `lostLabels` removed. */
export const METADATA_VARIABLES = {
  labels: metadataMap("object", "labels"),
  oldLabels: metadataMap("oldObject", "labels"),
  annotations: metadataMap("object", "annotations"),
  oldAnnotations: metadataMap("oldObject", "annotations"),
  setLabels: keysSet("variables.labels", "variables.oldLabels"),
  lostLabels: "variables.oldLabels.filter(k, !(k in variables.labels))",
  setAnnotations: keysSet("variables.annotations", "variables.oldAnnotations"),
  lostAnnotations: "variables.oldAnnotations.filter(k, !(k in variables.annotations))",
};

function keysSet(now: string, before: string): string {
  return `${now}.filter(k, !(k in ${before}) || ${before}[k] != ${now}[k])`;
}

/** Whether any of these labels or annotations was added, changed or removed. Needs METADATA_VARIABLES. */
export function touches(field: "Labels" | "Annotations", keys: readonly string[]): string {
  return `(variables.set${field} + variables.lost${field}).exists(k, k in ${literal(keys)})`;
}

/** The rest compares a NetworkPolicy's rules with those that it had before an update. */

/** What a policy already allowed may stay, as long as it applies to the same pods in the same way. */
export function rulesBeforeUpdate(direction: "ingress" | "egress"): string {
  return `oldObject != null && oldObject.spec.?podSelector == object.spec.?podSelector
    && oldObject.spec.policyTypes == object.spec.policyTypes ? oldObject.spec.?${direction}.orValue([]) : []`;
}

/** Whether `rule` is one of the variable `earlierRules`, or narrows one. */
export function isAlreadyAllowed(peers: "from" | "to"): string {
  return `(rule in variables.earlierRules
    || variables.earlierRules.exists(earlier, ${isNoWiderThan("earlier", "ports")} && ${isNoWiderThan("earlier", peers)}))`;
}

/** Whether `rule` lists only peers or ports that a wider rule does. An empty list means all of them. */
export function isNoWiderThan(wider: string, field: "from" | "to" | "ports"): string {
  const [narrow, wide] = ["rule", wider].map((rule) => `${rule}.?${field}.orValue([])`);
  return `(${wide}.size() == 0 || ${narrow}.size() > 0 && ${narrow}.all(item, item in ${wide}))`;
}
