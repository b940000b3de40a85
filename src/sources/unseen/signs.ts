import { misspeltKind, POLICY, WORKLOAD_KINDS } from "../../kube/kinds.ts";
import { MISSING_KINDS, type MissingKind } from "../../reach/snapshot/gaps.ts";
import { GIVEN_NAMESPACE, type PolicyPowers, type Power, type Unseen } from "./unseen.ts";

/**
 * Tells what a text that cannot be read as manifests may hold, from the words in it. The text may be a template, a
 * program or broken YAML. Nothing is interpreted, so where the words leave it open, the widest answer is given.
 */

export type Signs = Pick<Unseen, "kinds" | "namespaces" | "policy">;

export const ANYTHING: Signs = { kinds: MISSING_KINDS };
export const NOTHING: Signs = { kinds: [], namespaces: [] };

/** A chart is taken to stay in the namespace of its release. */
export const A_RELEASE: Signs = { kinds: MISSING_KINDS, namespaces: [GIVEN_NAMESPACE] };

const KIND = /\bkind\\?["']?[ \t]{0,40}[:=][ \t]{0,40}\\?["']?(\w+|\{\{|\$\{)/g;
/** Terraform's resources, and the constructors of jsonnet's libraries. */
const CONSTRUCTOR = /resource "(?:kubernetes_|helm_)(\w+?)(?:_v\d)?"|\b(networkPolicy|namespace)\.new\(/g;
const CONSTRUCTED = new Map([
  ["network_policy", "NetworkPolicy"],
  ["networkPolicy", "NetworkPolicy"],
  ["namespace", "Namespace"],
  ["release", "HelmRelease"],
  ["service", "Service"],
]);
/** These tell an object whose kind is missing or encrypted. */
const TELLING_KEYS = [
  [/\bpolicyTypes"?:|\bspec"?:[\s{"]{1,20}podSelector"?:/, "NetworkPolicy"],
  [/\bcontainers"?:/, "Pod"],
] as const;
const MAKES_ANYTHING = /^(HelmRelease|Application|ApplicationSet|\{\{|\$\{)$/;
const NAME = /^["']?([a-z0-9][a-z0-9-]*)["']?[ \t]*(?:[,}#\r]|$)/;

export function signsIn(text: string): Signs {
  const code = text.replace(/^[ \t]*(#|\/\/).*$/gm, "");
  return together(code.split(/^(?:---|(?=resource "))/m).map(signsInDocument));
}

/** Of what lies elsewhere, only definitions of custom resources can be told by their path. */
export function signsOfRemote(path: string): Signs {
  return /\bcrds?\b/i.test(path) ? NOTHING : ANYTHING;
}

/** In a programming language, a word without quotes is a variable. */
export function signsInProgram(text: string): Signs {
  return signsIn(text.replace(/\b(name(?:space)?["']?[ \t]{0,40}[:=][ \t]{0,40})(?=\w)/g, "$1?"));
}

export function together(all: readonly Signs[]): Signs {
  const telling = all.filter(({ kinds }) => kinds.length > 0);
  const policies = telling.flatMap(({ policy }) => policy ?? []);
  const powers = (field: "ingress" | "egress") => [...new Set(policies.flatMap((it) => it[field]))].sort();
  const isClusterWide = policies.some((it) => it.isClusterWide);
  return {
    kinds: MISSING_KINDS.filter((kind) => telling.some(({ kinds }) => kinds.includes(kind))),
    namespaces: telling.every(({ namespaces }) => namespaces)
      ? [...new Set(telling.flatMap(({ namespaces = [] }) => namespaces))].sort()
      : undefined,
    policy: policies.length > 0 ? { ingress: powers("ingress"), egress: powers("egress"), isClusterWide } : undefined,
  };
}

function signsInDocument(text: string): Signs {
  // A definition names a kind and its keys, and makes no object of that kind.
  if (/^kind: CustomResourceDefinition/m.test(text)) return NOTHING;
  // This is what a list that failed leaves in a dump.
  if (/\bkind"?: ?"?Status\b/.test(text)) return { ...ANYTHING, policy: powersOf("") };
  // A delivery leads to objects in any namespace.
  if (/apiVersion\W{1,40}kustomize\.toolkit\.fluxcd\.io\/|\bkind\W{1,40}Application(Set)?\b/.test(text.slice(0, 500)))
    return ANYTHING;
  const named = [
    ...[...text.matchAll(KIND)].map(([, kind = ""]) => meantKind(kind)),
    ...[...text.matchAll(CONSTRUCTOR)].map(([, first, second]) => CONSTRUCTED.get(first ?? second ?? "") ?? "Pod"),
    ...TELLING_KEYS.filter(([keys]) => text.includes("apiVersion") && keys.test(text)).map(([, kind]) => kind),
  ];
  const policyKinds = named.filter((kind) => kind.endsWith("NetworkPolicy"));
  const policy = policyKinds.length > 0 ? powersOf(text, policyKinds) : undefined;
  const kinds = named.flatMap(missingKindsOf);
  const homes = [
    ...(named.some((kind) => kind !== "Namespace") ? valuesOf("(?:targetN|n)amespace", text) : []),
    ...(named.includes("Namespace") ? valuesOf("name", text) : []),
  ];
  // A list that is cut short says nothing of where its other items are.
  const isKnown =
    !policy?.isClusterWide &&
    !/\bitems"?: ?(\[|\r?\n)/.test(text.slice(0, 500)) &&
    homes.every((home) => home !== undefined);
  return { kinds, namespaces: isKnown ? (homes as string[]) : undefined, policy };
}

function meantKind(written: string): string {
  const meant = ["v1", "apps/v1", POLICY.apiVersion].map((apiVersion) =>
    misspeltKind(apiVersion, written.slice(0, 100)),
  );
  return (meant.find(Boolean) ?? written).replace(/(?<=.)List$/, "");
}

function missingKindsOf(kind: string): readonly MissingKind[] {
  if (MAKES_ANYTHING.test(kind)) return MISSING_KINDS;
  if (WORKLOAD_KINDS.some((known) => known.kind === kind)) return ["Pod"];
  return MISSING_KINDS.filter((it) => (it === "NetworkPolicy" ? kind.endsWith(it) : kind === it));
}

/** Each value of a key, with undefined for one that is computed. */
function valuesOf(key: string, text: string): (string | undefined)[] {
  const entry = new RegExp(`(?<![\\w./-])${key}["']?[ \\t]{0,40}[:=][ \\t]{0,40}(?=(.{0,100}))`, "g");
  const values = [...text.matchAll(entry)].map(([, value = ""]) =>
    /^["']?\{\{.{0,40}(Release\.Namespace|\.namespace)/.test(value) ? GIVEN_NAMESPACE : NAME.exec(value)?.[1],
  );
  return values.length > 0 ? values : [GIVEN_NAMESPACE];
}

/** What a policy of these kinds may do, by the directions and rules that its text mentions. */
export function powersOf(text: string, kinds: readonly string[] = []): PolicyPowers {
  const mayDeny =
    /gressDeny|projectcalico|antrea/.test(text) || kinds.some((kind) => /Admin|Global|^Cluster/.test(kind));
  // A text that has no part of a spec, or that includes other text, takes its rules from elsewhere.
  const isWhole =
    /ingress|egress|(pod_?|endpoint)selector/i.test(text) &&
    !/\b(toYaml|tpl|import|file)\b.{0,80}(spec|polic)/i.test(text);
  const powers = (field: "ingress" | "egress"): Power[] => {
    const hasRules = !isWhole || new RegExp(`${field}(Deny)?\\\\?["']?[ \\t]{0,40}\\+?[:={(]`, "i").test(text);
    const isImplied = field === "ingress" && !/policy_?types/i.test(text);
    if (hasRules) return mayDeny ? ["allow", "deny", "isolate"] : ["allow", "isolate"];
    return isImplied || new RegExp(field, "i").test(text) ? ["isolate"] : [];
  };
  const isClusterWide = kinds.some((kind) => /Admin|Cluster|Global/.test(kind));
  return { ingress: powers("ingress"), egress: powers("egress"), isClusterWide };
}
