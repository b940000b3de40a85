import * as fc from "fast-check";
import type { Entry } from "../harness/oracle.ts";
import type { Fault } from "./faults.ts";

/** Draws what happens to a stack. A sequence is plain data, so that a seed replays it and a failure can print it. */

export const ROLES = ["pay", "app", "pr"] as const;
export type Role = (typeof ROLES)[number];
export type Form = "separate" | "compact";

/** One of a namespace's resources in the state. `index` chooses among several, and among all if there is no such one. */
export interface Pick {
  readonly role: Role;
  readonly kind: "Namespace" | "NetworkPolicy" | "component" | "any";
  readonly index: number;
}

export interface Run {
  readonly do: "up" | "destroy";
  readonly flag?: "--target" | "--replace" | "--exclude" | "--exclude-protected" | "--refresh=false";
  readonly pick?: Pick;
  readonly withDependents?: boolean;
  readonly fault?: Fault;
}

const HAND_CHANGES = [
  "add a join label",
  "delete default-deny",
  "admit everyone",
  "annotate retain",
  "annotate delete",
  "delete the namespace",
] as const;

export type Move =
  | { readonly do: "declare"; readonly role: Role; readonly entry: Entry }
  | { readonly do: "remove" | "change lifetime"; readonly role: Role }
  | { readonly do: "change form" }
  | { readonly do: "by hand"; readonly role: Role; readonly change: (typeof HAND_CHANGES)[number] }
  | { readonly do: "state protect" | "state delete"; readonly pick: Pick }
  | Run
  | { readonly do: "plain up" };

const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const is = <const T>(...values: T[]) => fc.constantFrom(...values);
const sometimes = <T>(percent: number, moves: fc.Arbitrary<T>) =>
  weighted<T[]>([percent, moves.map((move) => [move])], [100 - percent, fc.constant([])]);
const inOrder = (...parts: fc.Arbitrary<Move[]>[]) => fc.tuple(...parts).map((moves) => moves.flat());

const gate = is("default", "db");
const join = fc.record({ to: is("pay", "pay", "app"), gate, direction: is("outbound", "inbound", "both") });
const entry = (lifetime: fc.Arbitrary<Entry["lifetime"]>): fc.Arbitrary<Entry> =>
  fc.record({
    lifetime,
    reclaim: is(undefined, undefined, undefined, "retain", "delete"),
    global: is(false, false, true),
    egress: is(undefined, undefined, "restricted"),
    gates: is<Entry["gates"]>({ default: {} }, { default: {}, db: {} }),
    joins: fc.array(join, { minLength: 1, maxLength: 2 }),
  });
const anyEntry = entry(is("long-lived", "short-lived"));

/** Most of a sequence's moves fall on one namespace, because the dangers lie where they meet. */
function moves(favourite: Role, steps: number): fc.Arbitrary<Move[]> {
  const role = is(favourite, favourite, favourite, ...ROLES);
  const kind = is("Namespace", "Namespace", "NetworkPolicy", "component", "any", "any");
  const pick = fc.record({ role, kind, index: fc.nat(99) });
  const edit = weighted<Move>(
    [4, fc.record({ do: is("declare"), role, entry: anyEntry })],
    [3, fc.record({ do: is("remove"), role })],
    [2, fc.record({ do: is("change lifetime"), role })],
    [1, is({ do: "change form" })],
  );
  const byHand = fc.record({ do: is("by hand"), role, change: is(...HAND_CHANGES) });
  const fault = fc.record({
    kind: is("kill before", "kill after", "kill after", "busy", "reset", "lost answer", "outage"),
    atWrite: is(1, 1, 1, 2, 2, 3, 4, 6, 9),
  });
  const verb = is("up", "up", "destroy");
  const withDependents = fc.boolean();
  const disturbance = weighted<Move[]>(
    [5, fc.tuple(fc.record({ do: verb, fault }))],
    [3, fc.tuple(fc.record({ do: verb, flag: is("--target"), pick, withDependents }))],
    [3, fc.tuple(fc.record({ do: is("up"), flag: is("--replace"), pick }))],
    [3, fc.tuple(fc.record({ do: is("up", "destroy"), flag: is("--exclude"), pick, withDependents }))],
    [2, fc.tuple(fc.record({ do: verb, flag: is("--refresh=false") }))],
    [
      2,
      fc.tuple(
        fc.record({ do: is("state protect"), pick }),
        is<Run>({ do: "destroy", flag: "--exclude-protected" }, { do: "up" }),
      ),
    ],
    [2, fc.tuple(fc.record({ do: is("state delete"), pick }))],
    [1, fc.tuple(is({ do: "destroy" }))],
  );
  // Edits and changes by hand cost no run of Pulumi, so every run gets some.
  const changes = inOrder(sometimes(80, edit), sometimes(30, edit), sometimes<Move>(45, byHand));
  const trouble = inOrder(changes, disturbance);
  const plainUp = fc.constant<Move[]>([{ do: "plain up" }]);
  const first = inOrder(
    fc.tuple(
      fc.record({ do: is("declare"), role: is("pay"), entry: entry(is("long-lived")) }),
      fc.record({ do: is("declare"), role: is("app"), entry: anyEntry }),
      fc.record({ do: is("declare"), role: is("pr"), entry: entry(is("short-lived")) }),
    ),
    sometimes<Move>(20, fc.record({ do: is("up"), fault })),
    plainUp,
  );
  const step = inOrder(
    trouble,
    sometimes(25, trouble).map((more) => more.flat()),
    changes,
    plainUp,
  );
  return inOrder(first, ...Array.from({ length: steps }, () => step));
}

/** Odd seeds start in the separate form, and even seeds in the compact form. */
export async function drawSequence(seed: number, steps: number): Promise<{ form: Form; moves: Move[] }> {
  const sequence = is<Role>("pr", "pr", "app", "pay").chain((favourite) => moves(favourite, steps));
  // Neighbouring seeds would start fast-check's generator in neighbouring states, so they are spread out first.
  const [drawn = []] = await fc.sample(fc.noBias(sequence), { seed: Math.imul(seed, 0x9e3779b1), numRuns: 1 });
  return { form: seed % 2 === 1 ? "separate" : "compact", moves: drawn };
}

/** The stack that keeps of some drawn entries what the lifetime rules allow. `prefix` goes before each role. */
export function validStack(drawn: ReadonlyMap<string, Entry>, prefix: string): Record<string, Entry> {
  const entries = [...drawn].map(([role, entry]): [string, Entry] => {
    const isLong = entry.lifetime === "long-lived";
    const allowed = entry.joins
      .filter(({ to, gate }) => to !== role && drawn.get(to)?.gates[gate])
      .filter(({ to, direction }) => !isLong || (direction === "outbound" && drawn.get(to)?.lifetime === "long-lived"));
    const joins = new Map(allowed.map((join) => [`${join.to}/${join.gate}`, { ...join, to: prefix + join.to }]));
    return [prefix + role, { ...entry, global: entry.global && isLong, joins: [...joins.values()] }];
  });
  return Object.fromEntries(entries);
}
