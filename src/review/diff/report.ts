import { portsJson } from "../../reach/connections/ports.ts";
import { counted } from "../../wording.ts";
import type { AccessChange, ChangeKind } from "./access-change.ts";
import { pairCount } from "./alike-sources.ts";
import { ACTIONS } from "./namespace-changes.ts";
import { type Explained, everyPair, isEmpty, type Review } from "./review.ts";
import { type Table, Tables, table } from "./tables.ts";

/** A review as tables of plain text, for any format to show. */
export interface Report {
  readonly lead?: LeadingSection;
  readonly summary: string;
  readonly tables: readonly Table[];
}

/** A section that comes ahead of everything else. Its notes may hold users' text. */
export interface LeadingSection {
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
      "New warnings",
      ["Where", "Why"],
      review.warnings.map(({ where, message }) => [where, message]),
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
    records.map(({ kind, joiner, target, gate, until = "it is lifted", by, reason }) => [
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
  const tally = (words: readonly string[], countOf: (word: string) => number) =>
    words.flatMap((word) => (countOf(word) > 0 ? `${countOf(word)} ${word}` : [])).join(", ") || "no change";
  const ofKind = (wanted: string) =>
    pairCount(review.access.filter(({ kind }) => kind === wanted)) +
    review.externalJoins.filter(({ kind }) => kind === wanted).length;
  const ofAction = (wanted: string) => review.namespaces.filter(({ action }) => action === wanted).length;
  const changes = [...review.access, ...review.externalJoins];
  const broken = new Set(changes.flatMap(({ breaks }) => breaks));
  // Beside a setting such as the guard's, "Access: no change" would reassure a reviewer wrongly.
  const hasOnlySettings = settings.length > 0 && changes.length + review.namespaces.length + modes.length === 0;
  return [
    refusals.length > 0 && `pulumi up refuses this, for ${counted(refusals.length, "reason")}, and applies none of it.`,
    broken.size > 0 && `It breaks ${counted(broken.size, "never expectation")}.`,
    isEmpty(review)
      ? "No change to access or to namespaces."
      : !hasOnlySettings && `Access: ${tally(KINDS, ofKind)}. Namespaces: ${tally(ACTIONS, ofAction)}.`,
    settings.length > 0 && `Settings: ${settings.length} changed.`,
    review.warnings.length > 0 && `${counted(review.warnings.length, "new warning")}.`,
    shutOut.length > 0 && `${counted(shutOut.length, "back end")} would be shut out.`,
    modes.length > 0 && "Enforcement changes.",
    enforcingCloses.length > 0 && `Enforcing closes up to ${pairCount(enforcingCloses)}.`,
    enforcingWouldClose.length > 0 && `Enforcing would close ${pairCount(enforcingWouldClose)}.`,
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
  const enforcingCloses = everyPair(review.enforcingCloses).map(accessJson);
  const enforcingWouldClose = everyPair(review.enforcingWouldClose).map(accessJson);
  const optional = {
    refusals,
    warnings: review.warnings,
    settings,
    modes,
    enforcingCloses,
    enforcingWouldClose,
    shutOut,
    grants,
    revocations,
  };
  return {
    namespaces,
    access: everyPair(access).map(accessJson),
    externalJoins,
    caveats,
    ...Object.fromEntries(Object.entries(optional).filter(([, list]) => list.length > 0)),
  };
}
