import { z } from "zod";
import { didYouMean, quote, someOf } from "../../wording.ts";
import {
  ALLOW_SYSTEM,
  DEFAULT_POLICY_NAMES,
  exposePolicyName,
  gatePolicyName,
  joinPolicyName,
  RESTRICT_EGRESS,
  splitGate,
} from "../model/names.ts";
import { DEFAULT_GATE, type Direction, type Join } from "../model/stack.ts";
import { towerRules } from "../model/tower-rules.ts";
import { direction } from "./network-schema.ts";
import type { Problem } from "./problem.ts";
import { lifetime } from "./schema.ts";
import { flag, text } from "./shapes.ts";
import { strategy } from "./tower-schema.ts";
import { joinTarget, name } from "./values.ts";

/**
 * The checks that span keys. They read an outline of the config in which whatever is malformed is absent, so that they
 * run beside the schema's own checks and one pass reports everything.
 */

const ifValid = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const listOf = <Schema extends z.ZodType>(item: Schema) => z.array(ifValid(item)).catch([]);
const keys = z
  .record(z.string(), z.unknown())
  .catch({})
  .transform((map) => Object.keys(map));
const isOpen = z.unknown().transform((egress) => String(egress).toLowerCase() === "open");

const joinOutline = z
  .object({
    to: joinTarget,
    gate: name.default(DEFAULT_GATE),
    direction: direction.optional(),
    pods: z.unknown().optional(),
    ports: z.unknown().optional(),
    targetPods: z.unknown().optional(),
    strategy: strategy.optional(),
  })
  .transform((join) => ({ ...join, ...splitGate(join.to) }));

const namespaceOutline = z.object({
  lifetime: ifValid(lifetime),
  global: ifValid(flag),
  gates: keys,
  joins: listOf(z.preprocess((join) => (typeof join === "object" ? join : { to: join }), joinOutline)),
  expose: keys,
  egress: isOpen.optional(),
  policies: keys,
  adopt: z.unknown().optional(),
  isolate: ifValid(flag),
  reopen: ifValid(flag),
});

const outline = z.object({
  defaults: ifValid(
    z.object({ direction: ifValid(direction), strategy: ifValid(strategy), egress: isOpen.optional() }),
  ),
  tower: z.unknown().optional(),
  namespaces: z
    .record(z.string(), ifValid(namespaceOutline))
    .catch({})
    .transform((map) => new Map(Object.entries(map))),
  external: listOf(text),
  systemPeers: listOf(z.object({ namespace: text })),
});

type Outline = z.output<typeof outline>;
type NamespaceOutline = z.output<typeof namespaceOutline>;
type JoinOutline = z.output<typeof joinOutline>;

export function referenceProblems(config: unknown): Problem[] {
  const stack = outline.parse(config);
  const targets = new Targets(stack);
  return [
    ...stackProblems(stack),
    ...[...stack.namespaces].flatMap(([name, namespace]) =>
      namespace
        ? [...namespaceProblems(namespace), ...joinProblems(name, namespace, stack, targets)].map(
            ({ path, message }) => ({ path: ["namespaces", name, ...path], message }),
          )
        : [],
    ),
  ];
}

function* stackProblems({ namespaces, external, systemPeers }: Outline): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, name] of external.entries()) {
    if (name === undefined) continue;
    const path = ["external", index];
    if (seen.has(name)) yield { path, message: `${quote(name)} is listed twice.` };
    if (namespaces.has(name)) yield { path, message: `${quote(name)} is a namespace of this stack, so not external.` };
    seen.add(name);
  }
  for (const [index, peer] of systemPeers.entries()) {
    if (peer && namespaces.get(peer.namespace)?.lifetime === "short-lived") {
      yield {
        path: ["systemPeers", index, "namespace"],
        message: `${quote(peer.namespace)} is short-lived, and whoever takes its name next would reach every namespace.`,
      };
    }
  }
}

function* namespaceProblems(namespace: NamespaceOutline): Generator<Problem> {
  if (namespace.global && namespace.lifetime === "short-lived") {
    yield { path: ["global"], message: "Only a long-lived namespace can be global." };
  }
  if (namespace.reopen && namespace.isolate !== false) {
    yield { path: ["reopen"], message: "reopen has no effect without isolate: false. Add that, or remove this." };
  }
  const isAdopted = namespace.adopt && flag.safeParse(namespace.adopt).data !== false;
  if (namespace.isolate === false && !isAdopted && !namespace.reopen) {
    yield {
      path: ["isolate"],
      message:
        "Only an adopted namespace can go without policies. Add adopt, or remove this. To take the policies off a namespace that has them, add reopen: true.",
    };
  }
  if (namespace.policies.length === 0) return;
  const taken = new Set([
    ...DEFAULT_POLICY_NAMES,
    ALLOW_SYSTEM,
    RESTRICT_EGRESS,
    ...namespace.gates.map(gatePolicyName),
    ...namespace.expose.map(exposePolicyName),
    ...namespace.joins.flatMap((join) =>
      join ? [joinPolicyName("allow-from", join.to, join.gate), joinPolicyName("allow-to", join.to, join.gate)] : [],
    ),
  ]);
  for (const name of namespace.policies.filter((name) => taken.has(name))) {
    yield { path: ["policies", name], message: `nsjoin uses the name ${quote(name)} for a policy of its own.` };
  }
}

function* joinProblems(name: string, joiner: NamespaceOutline, stack: Outline, targets: Targets): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, join] of joiner.joins.entries()) {
    if (!join) continue;
    const path = ["joins", index];
    const key = `${join.to}/${join.gate}`;
    const fault = join.to === name ? "A namespace cannot join itself: its pods already reach each other." : undefined;
    const way = join.direction ?? stack.defaults?.direction ?? "outbound";
    const byTower = (join.strategy ?? stack.defaults?.strategy) === "tower";
    for (const message of [
      fault ?? targets.nameFault(join) ?? (byTower ? towerFault(name, join, way, stack) : targets.gateFault(join)),
      !seen.has(key) && targets.clash(name, { ...join, direction: way, strategy: byTower ? "tower" : "native" }),
      seen.has(key) && `${key} is joined twice. For two-way traffic, write one join with direction: both.`,
      // What a Tower join leaves in a long-lived namespace is a finding, which a waiver can let pass.
      joiner.lifetime === "long-lived" && !byTower && lifetimeFault(join, way, stack),
    ]) {
      if (message) yield { path, message };
    }
    const isEgressOpen = joiner.egress ?? stack.defaults?.egress ?? true;
    if (join.targetPods && (isEgressOpen || way === "inbound")) {
      const message = `targetPods has no effect ${way === "inbound" ? "on an inbound join" : "while egress is open"}. Remove it. A gate's pods says what its joiners may reach.`;
      yield { path: [...path, "targetPods"], message };
    }
    const hasNoPolicy = !byTower && way === "outbound" && isEgressOpen;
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

function towerFault(
  joiner: string,
  join: JoinOutline,
  way: Direction,
  { tower, namespaces }: Outline,
): string | undefined {
  const { gate, pods, ports } = join;
  if (!tower) return "A join of strategy tower needs the stack's tower key.";
  const open = towerRules(joiner, { to: join.to, direction: way, strategy: "tower" }).find(
    ({ into }) => namespaces.get(into)?.isolate === false,
  );
  if (open) return `Tower's policy would close ${quote(open.into)} to everyone else, and it has isolate: false.`;
  if (ports) return "Tower opens every port, so ports has no effect on its joins. Remove it, or use strategy: native.";
  if (gate === DEFAULT_GATE && !pods) return undefined;
  return "Tower opens whole namespaces, so gate and pods have no effect on its joins. Remove them, or use strategy: native.";
}

function lifetimeFault(join: JoinOutline, way: string, stack: Outline): string | false {
  if (stack.namespaces.get(join.to)?.lifetime === "short-lived") {
    return `A long-lived namespace cannot join the short-lived ${quote(join.to)}. Let ${quote(join.to)} join it, with direction: inbound.`;
  }
  const source = join.direction ? "" : ` This join is ${way} because of defaults.direction.`;
  return (
    way !== "outbound" &&
    `A long-lived namespace may join only outbound.${source} For traffic the other way, let ${quote(join.to)} join a gate of this one.`
  );
}

/** What a stack's namespaces can join. */
class Targets {
  readonly #namespaces: Outline["namespaces"];
  readonly #external: Set<string>;
  readonly #allowFrom = new Set<string>();
  /** A suggestion compares a name with every other, so only the first few unknown names get one. */
  #suggestionsLeft = 50;

  constructor({ namespaces, external }: Outline) {
    this.#namespaces = namespaces;
    this.#external = new Set(external.filter((name) => name !== undefined));
  }

  nameFault({ to }: JoinOutline): string | undefined {
    if (this.#external.has(to) || this.#namespaces.has(to)) return undefined;
    const hint = this.#suggestionsLeft-- > 0 ? didYouMean(to, [...this.#namespaces.keys(), ...this.#external]) : "";
    return `There is no namespace ${quote(to)} in this stack.${hint} If another stack owns it, list it under external.`;
  }

  gateFault({ to, gate }: JoinOutline): string | undefined {
    const gates = this.#namespaces.get(to)?.gates;
    return gates && missingGate(to, gate, gates);
  }

  /** Notes the allow-from policies of a join, and objects to one that something else makes too. */
  clash(joiner: string, join: Pick<Join, "to" | "gate" | "direction" | "strategy">): string | undefined {
    const isNative = join.strategy === "native" && join.direction !== "outbound" && join.gate === DEFAULT_GATE;
    for (const { into, from } of isNative ? [{ into: joiner, from: join.to }] : towerRules(joiner, join)) {
      const name = `allow-from-${from}`;
      const isOwn = name === ALLOW_SYSTEM || this.#namespaces.get(into)?.policies.includes(name);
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
