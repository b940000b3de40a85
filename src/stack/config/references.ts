import { didYouMean, quote, someOf } from "../../wording.ts";
import {
  ALLOW_SYSTEM,
  exposePolicyName,
  gatePolicyName,
  joinPolicyName,
  RESERVED_POLICY_NAMES,
} from "../model/names.ts";
import { DEFAULT_GATE } from "../model/stack.ts";
import { towerRules } from "../model/tower-rules.ts";
import { type ConfigOutline, type JoinOutline, joinsOf, type NamespaceOutline } from "./outline.ts";
import { type Problem, under } from "./problem.ts";

/** Checks that the keys of a stack agree: each name leads somewhere, nothing is made twice, and no key is idle. */
export function* referenceProblems(stack: ConfigOutline): Generator<Problem> {
  const targets = new Targets(stack);
  yield* stackProblems(stack);
  for (const [name, namespace] of stack.namespaces) {
    const joins = joinsOf(namespace, stack);
    yield* under(["namespaces", name], namespaceProblems(namespace, joins));
    yield* under(["namespaces", name], joinProblems(name, joins, stack, targets));
  }
}

function* stackProblems({ namespaces, external, enforcement, cluster, hub }: ConfigOutline): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, name] of external?.entries() ?? []) {
    if (!name) continue;
    const path = ["external", index];
    if (seen.has(name)) yield { path, message: `${quote(name)} is listed twice.` };
    if (namespaces.has(name)) yield { path, message: `${quote(name)} is a namespace of this stack, so not external.` };
    seen.add(name);
  }
  // A stack that forgot to describe its cluster would fall outside the placement, and lose its rules in silence.
  if (enforcement?.placement && cluster === undefined && hub === undefined) {
    const message =
      "enforcement.placement selects clusters by their labels, and this stack describes none. Add nsjoin:cluster: { name, labels }.";
    yield { path: ["cluster"], message };
  }
}

function* namespaceProblems(namespace: NamespaceOutline, joins: readonly JoinOutline[]): Generator<Problem> {
  const { adopt = false, isolate = true, reopen = false, gates, expose, policies } = namespace;
  if (reopen && isolate) {
    yield { path: ["reopen"], message: "reopen has no effect without isolate: false. Add that, or remove this." };
  }
  if (isolate === false && adopt === false && reopen === false) {
    yield {
      path: ["isolate"],
      message:
        "Only an adopted namespace can go without policies. Add adopt, or remove this. To take the policies off a namespace that has them, add reopen: true.",
    };
  }
  if (!policies) return;
  const taken = new Set([
    ...RESERVED_POLICY_NAMES,
    ...Object.keys(gates ?? {}).map(gatePolicyName),
    ...Object.keys(expose ?? {}).map(exposePolicyName),
    ...joins.flatMap(({ to, gate }) => [joinPolicyName("allow-from", to, gate), joinPolicyName("allow-to", to, gate)]),
  ]);
  for (const name of Object.keys(policies).filter((name) => taken.has(name))) {
    yield { path: ["policies", name], message: `nsjoin uses the name ${quote(name)} for a policy of its own.` };
  }
}

function* joinProblems(
  name: string,
  joins: readonly JoinOutline[],
  stack: ConfigOutline,
  targets: Targets,
): Generator<Problem> {
  const { egress = stack.defaults?.egress } = stack.namespaces.get(name) ?? {};
  const isEgressOpen = egress === undefined || egress === "open";
  const seen = new Set<string>();
  for (const join of joins) {
    const path = ["joins", join.index];
    const key = `${join.to}/${join.gate}`;
    const fault = join.to === name ? "A namespace cannot join itself: its pods already reach each other." : undefined;
    const byTower = join.strategy === "tower";
    for (const message of [
      fault ??
        targets.nameFault(join) ??
        (byTower ? towerFault(name, join, stack) : missingGateIn(stack, join.to, join.gate)),
      seen.has(key)
        ? `${key} is joined twice. For two-way traffic, write one join with direction: both.`
        : targets.clash(name, join),
    ]) {
      if (message) yield { path, message };
    }
    if (join.targetPods && (isEgressOpen || join.direction === "inbound")) {
      const message = `targetPods has no effect ${join.direction === "inbound" ? "on an inbound join" : "while egress is open"}. Remove it. A gate's pods says what its joiners may reach.`;
      yield { path: [...path, "targetPods"], message };
    }
    const hasNoPolicy = !byTower && join.direction === "outbound" && isEgressOpen;
    for (const [field, onGate] of [
      ["pods", "from"],
      ["ports", "ports"],
    ] as const) {
      if (!hasNoPolicy || !join[field]) continue;
      const message = `${field} has no effect on an outbound join while egress is open. Restrict egress, or remove ${field} and narrow the gate with its ${onGate}.`;
      yield { path: [...path, field], message };
    }
    seen.add(key);
  }
}

function towerFault(joiner: string, join: JoinOutline, { tower, namespaces }: ConfigOutline): string | undefined {
  const { gate, pods, ports } = join;
  if (tower === undefined) return "A join of strategy tower needs the stack's tower key.";
  const open = towerRules(joiner, join).find(({ into }) => namespaces.get(into)?.isolate === false);
  if (open) return `Tower's policy would close ${quote(open.into)} to everyone else, and it has isolate: false.`;
  if (ports) return "Tower opens every port, so ports has no effect on its joins. Remove it, or use strategy: native.";
  if (gate === DEFAULT_GATE && !pods) return undefined;
  return "Tower opens whole namespaces, so gate and pods have no effect on its joins. Remove them, or use strategy: native.";
}

/** What a stack's namespaces can join. */
class Targets {
  readonly #namespaces: ConfigOutline["namespaces"];
  readonly #external: Set<string>;
  readonly #allowFrom = new Set<string>();
  /** A suggestion compares a name with every other, so only the first few unknown names get one. */
  #suggestionsLeft = 50;

  constructor({ namespaces, external }: ConfigOutline) {
    this.#namespaces = namespaces;
    this.#external = new Set(external?.flatMap((name) => name ?? []));
  }

  nameFault({ to }: JoinOutline): string | undefined {
    if (this.#external.has(to) || this.#namespaces.has(to)) return undefined;
    const hint = this.#suggestionsLeft-- > 0 ? didYouMean(to, [...this.#namespaces.keys(), ...this.#external]) : "";
    return `There is no namespace ${quote(to)} in this stack.${hint} If another stack owns it, list it under external.`;
  }

  /** Notes the allow-from policies of a join, and objects to one that something else makes too. */
  clash(joiner: string, join: JoinOutline): string | undefined {
    const isNative = join.strategy === "native" && join.direction !== "outbound" && join.gate === DEFAULT_GATE;
    for (const { into, from } of isNative ? [{ into: joiner, from: join.to }] : towerRules(joiner, join)) {
      const name = `allow-from-${from}`;
      const isOwn = name === ALLOW_SYSTEM || Object.hasOwn(this.#namespaces.get(into)?.policies ?? {}, name);
      if (this.#allowFrom.has(`${into}/${name}`) || (isOwn && !isNative)) {
        return `This join makes the policy ${name} in ${quote(into)}, and that name is taken.`;
      }
      this.#allowFrom.add(`${into}/${name}`);
    }
    return undefined;
  }
}

export function missingGate(target: string, gate: string, gates: readonly string[]): string | undefined {
  if (gates.includes(gate)) return undefined;
  if (gates.length === 0) return `${quote(target)} has no gates, so it cannot be joined. A gate is its consent.`;
  return `${quote(target)} has no gate ${quote(gate)}.${didYouMean(gate, gates)} Its gates: ${someOf(gates)}.`;
}

/** The same for a target of this config, if there is one and its gates can be read. */
export function missingGateIn(stack: ConfigOutline, target: string, gate: string): string | undefined {
  const namespace = stack.namespaces.get(target);
  return namespace && namespace.gates !== null
    ? missingGate(target, gate, Object.keys(namespace.gates ?? {}))
    : undefined;
}
