import { portsJson } from "../../reach/ports.ts";
import type { AccessChange, ChangeKind } from "./access-change.ts";
import { ACTIONS } from "./namespace-changes.ts";
import { isEmpty, type Review } from "./review.ts";

/** A review as tables of plain text, for any format to show. */
export interface Report {
  readonly summary: string;
  readonly tables: readonly Table[];
}

export interface Table {
  readonly title: string;
  readonly header: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

const KINDS: readonly ChangeKind[] = ["opened", "closed", "narrowed"];

export function report(review: Review): Report {
  const ways = (routes: readonly string[]) => routes.join("; ") || "none";
  const table = (title: string, changes: readonly AccessChange[]): Table => ({
    title,
    header: ["From", "To", "Before", "After"],
    rows: changes.map(({ from, to, before, after }) => [from, to, ways(before), ways(after)]),
  });
  const access = (wanted: ChangeKind, title: string) =>
    table(
      title,
      review.access.filter(({ kind }) => kind === wanted),
    );
  const tables: Table[] = [
    {
      title: "Enforcement",
      header: ["Stack", "Before", "After"],
      rows: review.modes.map(({ stack, before, after }) => [stack, before, after]),
    },
    {
      title: "Namespaces",
      header: ["Change", "Namespace", "Detail"],
      rows: review.namespaces.map(({ action, name, detail }) => [action, name, detail]),
    },
    access("opened", "Opened"),
    {
      title: "Joins to external namespaces, whose gates decide what passes",
      header: ["Change", "Joiner", "Target", "Gate", "Before", "After"],
      rows: KINDS.flatMap((wanted) => review.externalJoins.filter(({ kind }) => kind === wanted)).map(
        ({ kind, joiner, target, gate, before = "none", after = "none" }) => [
          kind,
          joiner,
          target,
          gate,
          before,
          after,
        ],
      ),
    },
    access("closed", "Closed"),
    access("narrowed", "Narrowed"),
    table("Enforcing closes, where it is still open", review.enforcingCloses),
    table("Enforcing would close", review.enforcingWouldClose),
  ];
  return {
    summary: [summary(review), ...enforcementSummary(review)].join(" "),
    tables: tables.filter(({ rows }) => rows.length > 0),
  };
}

function summary(review: Review): string {
  if (isEmpty(review)) return "No change to access or to namespaces.";
  const counted = (order: readonly string[], words: string[]) =>
    order
      .map((word) => ({ word, count: words.filter((each) => each === word).length }))
      .flatMap(({ word, count }) => (count > 0 ? `${count} ${word}` : []))
      .join(", ") || "no change";
  const kinds = [...review.access, ...review.externalJoins].map(({ kind }) => kind);
  const actions = review.namespaces.map(({ action }) => action);
  return `Access: ${counted(KINDS, kinds)}. Namespaces: ${counted(ACTIONS, actions)}.`;
}

function enforcementSummary({ modes, enforcingCloses, enforcingWouldClose }: Review): string[] {
  return [
    ...(modes.length > 0 ? ["Enforcement changes."] : []),
    ...(enforcingCloses.length > 0 ? [`Enforcing closes up to ${enforcingCloses.length}.`] : []),
    ...(enforcingWouldClose.length > 0 ? [`Enforcing would close ${enforcingWouldClose.length}.`] : []),
  ];
}

export function reviewJson(review: Review) {
  const { namespaces, access, externalJoins, caveats, modes, enforcingCloses, enforcingWouldClose } = review;
  const json = ({ kind, from, to, ports, before, after }: AccessChange) => ({
    kind,
    from,
    to,
    ports: portsJson(ports),
    before,
    after,
  });
  return {
    namespaces,
    access: access.map(json),
    externalJoins,
    caveats,
    ...(modes.length > 0 && { modes }),
    ...(enforcingCloses.length > 0 && { enforcingCloses: enforcingCloses.map(json) }),
    ...(enforcingWouldClose.length > 0 && { enforcingWouldClose: enforcingWouldClose.map(json) }),
  };
}
