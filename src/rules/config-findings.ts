import type { Peer } from "../kube/objects.ts";
import { policyTypes } from "../kube/policy-spec.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import { isPattern } from "../stack/model/consent.ts";
import { expiryMs } from "../stack/model/expiry.ts";
import type { Finding } from "../stack/model/finding.ts";
import { joinsBeyondProjects, membersOfExternalProjects } from "../stack/model/project-joins.ts";
import type { Join, Namespace, Stack } from "../stack/model/stack.ts";
import { didYouMean, quote } from "../wording.ts";
import { finding } from "./catalogue.ts";

/** A suggestion compares a name with every other, so only the first few unknown names get one. */
const MOST_SUGGESTIONS = 50;

/** The joins that would carry no traffic. */
export function blockedJoinFindings({ namespaces }: Stack): Finding[] {
  const own = new Map(namespaces.map((namespace) => [namespace.name, namespace]));
  return namespaces.flatMap((joiner) =>
    joiner.joins.flatMap((join) => {
      const message = blockage(joiner, join, own.get(join.to));
      return message ? [{ ...finding("join-takes-effect", joiner, message), at: joinPath(joiner, join) }] : [];
    }),
  );
}

/** The names under a gate's `deny` that are neither the stack's own nor external. */
export function deniedNameFindings(stack: Stack): Finding[] {
  const known = new Set([...stack.namespaces.map(({ name }) => name), ...stack.external]);
  const unknown = stack.namespaces.flatMap((target) =>
    target.gates.flatMap(({ name: gate, deny }) =>
      deny.flatMap((name, index) => (isPattern(name) || known.has(name) ? [] : [{ target, gate, name, index }])),
    ),
  );
  return unknown.map(({ target, gate, name, index }, position) => {
    const hint = position < MOST_SUGGESTIONS ? didYouMean(name, [...known]) : "";
    const message = `The gate ${target.name}/${gate} denies ${quote(name)}, which is no namespace that this stack knows.${hint}`;
    const at = ["namespaces", target.name, "gates", gate, "deny", index];
    return { ...finding("deny-names-nobody", target, message), at };
  });
}

/** The joins and namespaces that are past their `expires`. A `ttl` counts from a creation that only a cluster knows. */
export function expiryFindings({ namespaces }: Stack, now: number): Finding[] {
  const hasPassed = ({ expires }: { expires?: string }) => expires !== undefined && expiryMs(expires) <= now;
  return namespaces.flatMap((namespace) => {
    const { name, expires, joins, lapsedJoins } = namespace;
    const lapsed = [...lapsedJoins, ...joins].filter(hasPassed).map((join) => {
      const message = `The join to ${join.to}/${join.gate} lapsed on ${join.expires}, and is not applied. Remove it, or give it a later expires.`;
      return { ...finding("lapsed-join", { name }, message), at: joinPath(namespace, join) };
    });
    if (!hasPassed(namespace)) return lapsed;
    const message = `${quote(name)} expired on ${expires}, and keeps its joins until it is removed. Remove it, or give it a later expires.`;
    return [...lapsed, { ...finding("expired", { name }, message), at: ["namespaces", name, "expires"] }];
  });
}

/** The joins that the stack's own projects do not list. */
export function projectJoinFindings(stack: Stack): Finding[] {
  const undecided = new Set(membersOfExternalProjects(stack));
  return beyondProjectsFindings({ ...stack, namespaces: stack.namespaces.filter((it) => !undecided.has(it)) });
}

export function beyondProjectsFindings(stack: Pick<Stack, "namespaces" | "projects">): Finding[] {
  return joinsBeyondProjects(stack).map(({ namespace: name, index, isError, message }) => ({
    ...finding("join-outside-project", { name }, message),
    severity: isError ? "error" : "warning",
    at: ["namespaces", name, "joins", index],
  }));
}

export function joinPath({ name }: Pick<Namespace, "name">, { index }: Join): Finding["at"] {
  return ["namespaces", name, ...(index === undefined ? [] : ["joins", index])];
}

/** Whether raw policies keep every pod in, with no rule for the target. A rule for labels may be one, so it counts. */
function rawEgressShutsOut({ egress, isolate, policies }: Namespace, target: string): boolean {
  const restricting = Object.values(policies).filter((spec) => policyTypes(spec).includes("Egress"));
  const isForEveryPod = restricting.some(({ podSelector }) => requirements(podSelector).length === 0);
  if (!isolate || egress.kind === "restricted" || !isForEveryPod) return false;
  const maySelect = ({ namespaceSelector }: Peer) =>
    namespaceSelector && (pinnedValues(namespaceSelector, NAME_LABEL)?.includes(target) ?? true);
  return !restricting
    .flatMap((spec) => spec.egress ?? [])
    .filter(({ ports }) => !ports?.every(({ port }) => port === 53))
    .some(({ to }) => !to || to.some(maySelect));
}

function blockage(joiner: Namespace, join: Join, target: Namespace | undefined): string | undefined {
  if (join.direction !== "inbound" && rawEgressShutsOut(joiner, join.to)) {
    return `The policies of "${joiner.name}" restrict its egress, and no rule of theirs leads to "${join.to}". A join opens the way out only under the egress key.`;
  }
  const gate = target?.gates.find(({ name }) => name === join.gate);
  if (!target || !gate || join.strategy === "tower") return undefined;
  const label = `${target.name}/${gate.name}`;
  if (gate.deny.includes(joiner.name)) return `The gate ${label} lists "${joiner.name}" under deny.`;
  if (join.direction !== "outbound" && target.egress.kind === "restricted" && !gate.reachJoiners) {
    return `"${target.name}" cannot reach "${joiner.name}": its egress is restricted, and ${label} lacks reachJoiners: true.`;
  }
  return undefined;
}
