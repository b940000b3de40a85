import { portsJson } from "../reach/ports.ts";
import type { ChangeKind } from "./access-change.ts";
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
  const access = (wanted: ChangeKind, title: string): Table => ({
    title,
    header: ["From", "To", "Before", "After"],
    rows: review.access
      .filter(({ kind }) => kind === wanted)
      .map(({ from, to, before, after }) => [from, to, ways(before), ways(after)]),
  });
  const tables: Table[] = [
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
  ];
  return { summary: summary(review), tables: tables.filter(({ rows }) => rows.length > 0) };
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

export function reviewJson({ namespaces, access, externalJoins, caveats }: Review) {
  return {
    namespaces,
    access: access.map(({ kind, from, to, ports, before, after }) => ({
      ...{ kind, from, to },
      ...{ ports: portsJson(ports), before, after },
    })),
    externalJoins,
    caveats,
  };
}
