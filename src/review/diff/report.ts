import { portsJson } from "../../reach/ports.ts";
import { counted } from "../../wording.ts";
import type { AccessChange, ChangeKind } from "./access-change.ts";
import { ACTIONS } from "./namespace-changes.ts";
import { type Explained, isEmpty, type Review } from "./review.ts";
import { type Table, Tables, table } from "./tables.ts";

/** A review as tables of plain text, for any format to show. */
export interface Report {
  readonly lead?: Lead;
  readonly summary: string;
  readonly tables: readonly Table[];
}

/** A section that comes ahead of everything else. Its notes may hold users' text. */
export interface Lead {
  readonly headline: string;
  readonly tables: readonly Table[];
  readonly notes: readonly string[];
}

const KINDS: readonly ChangeKind[] = ["opened", "unknown", "closed", "narrowed"];

export function report(review: Review, { fold = true } = {}): Report {
  const folding = new Tables(fold);
  const access = (wanted: ChangeKind, title: string) =>
    folding.access(
      title,
      review.access.filter(({ kind }) => kind === wanted),
    );
  const tables: Table[] = [
    table(
      "Refused by pulumi up",
      ["Where", "Why"],
      review.refusals.map(({ where, message }) => [where, message]),
    ),
    table(
      "Shut out",
      ["Namespace", "Why"],
      review.shutOut.map(({ namespace, message }) => [namespace, message]),
    ),
    table(
      "Enforcement",
      ["Stack", "Before", "After"],
      review.modes.map(({ stack, before, after }) => [stack, before, after]),
    ),
    folding.namespaces(review.namespaces),
    folding.settings(review.settings),
    access("opened", "Opened"),
    access("unknown", "Unknown: at most this passes"),
    folding.externalJoins(KINDS.flatMap((wanted) => review.externalJoins.filter(({ kind }) => kind === wanted))),
    access("closed", "Closed"),
    access("narrowed", "Narrowed"),
    folding.access("Enforcing closes, where it is still open", review.enforcingCloses),
    folding.access("Enforcing would close", review.enforcingWouldClose),
    temporaryAccess(review),
  ];
  return { summary: summary(review), tables: tables.filter(({ rows }) => rows.length > 0) };
}

function temporaryAccess({ grants, revocations }: Review): Table {
  const records = [
    ...grants.map((it) => ({ kind: "grant", ...it })),
    ...revocations.map((it) => ({ kind: "revocation", ...it })),
  ];
  return table(
    "Grants and revocations, which pulumi up respects",
    ["Kind", "Joiner", "Gate", "Until", "By", "Reason"],
    records.map(({ kind, joiner, target, gate, until = "lifted", by, reason }) => [
      kind,
      joiner,
      target ? `${target}/${gate}` : "every join",
      until,
      by,
      reason,
    ]),
  );
}

function summary(review: Review): string {
  const { refusals, settings, modes, enforcingCloses, enforcingWouldClose, shutOut } = review;
  const tally = (order: readonly string[], words: string[]) =>
    order
      .map((word) => ({ word, count: words.filter((each) => each === word).length }))
      .flatMap(({ word, count }) => (count > 0 ? `${count} ${word}` : []))
      .join(", ") || "no change";
  const changes = [...review.access, ...review.externalJoins];
  const broken = new Set(changes.flatMap(({ breaks }) => breaks));
  const kinds = changes.map(({ kind }) => kind);
  const actions = review.namespaces.map(({ action }) => action);
  return [
    refusals.length > 0 && `pulumi up refuses this, for ${counted(refusals.length, "reason")}, and applies none of it.`,
    broken.size > 0 && `It breaks ${counted(broken.size, "never expectation")}.`,
    isEmpty(review)
      ? "No change to access or to namespaces."
      : `Access: ${tally(KINDS, kinds)}. Namespaces: ${tally(ACTIONS, actions)}.`,
    settings.length > 0 && `Settings: ${settings.length} changed.`,
    shutOut.length > 0 && `${counted(shutOut.length, "back end")} would be shut out.`,
    modes.length > 0 && "Enforcement changes.",
    enforcingCloses.length > 0 && `Enforcing closes up to ${enforcingCloses.length}.`,
    enforcingWouldClose.length > 0 && `Enforcing would close ${enforcingWouldClose.length}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function accessJson({ kind, from, to, ports, before, after, causes, breaks, doubts }: Explained<AccessChange>) {
  return { kind, from, to, ports: portsJson(ports), before, after, causes, breaks, ...(doubts && { doubts }) };
}

export function reviewJson(review: Review) {
  const { namespaces, access, externalJoins, caveats, refusals, settings, modes, shutOut, grants, revocations } =
    review;
  const enforcingCloses = review.enforcingCloses.map(accessJson);
  const enforcingWouldClose = review.enforcingWouldClose.map(accessJson);
  const optional = { refusals, settings, modes, enforcingCloses, enforcingWouldClose, shutOut, grants, revocations };
  return {
    namespaces,
    access: access.map(accessJson),
    externalJoins,
    caveats,
    ...Object.fromEntries(Object.entries(optional).filter(([, list]) => list.length > 0)),
  };
}
