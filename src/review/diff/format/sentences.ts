import { distinctBy } from "../../../multimap.ts";
import { portsPhrase } from "../../../reach/connections/ports.ts";
import { ANYWHERE } from "../../../reach/other-parties.ts";
import { NO_GATE } from "../../../reach/snapshot/snapshot.ts";
import { SWEEP_NAMESPACE } from "../../../stack/model/names.ts";
import {
  type AccessRow,
  type Breach,
  type ChangeCause,
  type Explained,
  isParty,
  type JoinChange,
  type NamespaceChange,
  OWN_PODS,
  type SettingChange,
  Where,
} from "../review.ts";
import { hazardOf } from "../settings/config-keys.ts";
import type { Some } from "./fold.ts";

/** A string is nsjoin's own wording. A `name` or `prose` may hold users' text, which a format has to keep harmless. */
export type SentencePart = string | { readonly name: string } | { readonly prose: string } | Where | typeof NEXT_LINE;
export type Sentence = readonly SentencePart[];

/** Sets the cause of a row apart from what happens. */
export const NEXT_LINE = Symbol("next line");

const MAX_NAMES_LENGTH = 100;
const MAX_PLACES = 3;

/** Makes a sentence. A string that is put into it counts as a name, so users' text cannot pass for wording. */
export function say(
  words: TemplateStringsArray,
  ...parts: (string | number | Sentence | false | undefined)[]
): Sentence {
  const pieces = (part: (typeof parts)[number]): Sentence => {
    if (typeof part === "number") return [String(part)];
    return typeof part === "string" ? [{ name: part }] : part || [];
  };
  return words.flatMap((text, index) => [text, ...pieces(parts[index])]).filter(Boolean);
}

export function prose(text: string): Sentence {
  return [{ prose: text }];
}

function joined(parts: readonly Sentence[], separator = ", ", last = separator): Sentence {
  return parts.flatMap((part, index) =>
    index === 0 ? part : [index === parts.length - 1 ? last : separator, ...part],
  );
}

/** As many of the names as keep a sentence readable, and how many more there are. */
export function someNames(names: readonly string[], styled = (name: string) => say`${name}`): Sentence {
  let length = 0;
  const shown = names.filter((name, index) => {
    length += name.length + 2;
    return index === 0 || length <= MAX_NAMES_LENGTH;
  });
  const rest = shown.length < names.length ? [say`${names.length - shown.length} more`] : [];
  return joined([...shown.map((name) => styled(name)), ...rest], ", ", " and ");
}

/** The first few places, in parentheses after a space. Nothing if there is none. */
export function at(places: readonly (Where | undefined)[]): Sentence {
  const known = places.filter((place) => place !== undefined);
  const distinct = distinctBy(known, String);
  const shown = distinct.slice(0, MAX_PLACES).map((place) => [place]);
  const rest = distinct.length - shown.length;
  return shown.length > 0 ? say` (${joined(shown)}${rest > 0 && say` and ${rest} more`})` : [];
}

/** Rows of access that say the same of every pair of one of `from` and another of `to`. */
export interface Pairs {
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly rows: Some<AccessRow>;
}

/** Who `can` reach what. The words go between the two, as in "can now". */
export function reaches({ from, to }: Pairs, can: string): Sentence {
  if (from[0] === OWN_PODS) return say`The pods within ${someNames(to)} ${[can]} reach each other`;
  const [[party], names] = [from.filter(isParty), from.filter((name) => !isParty(name))];
  const source = () => {
    if (party === undefined) return someNames(names);
    if (names.length > 0) return say`${someNames(names)}, and any other ${prose(party.slice(1, -1))},`;
    return party === ANYWHERE ? say`Anyone` : prose(party.charAt(1).toUpperCase() + party.slice(2, -1));
  };
  const [first = ""] = to;
  const others = first === ANYWHERE ? say`any address` : prose(first.slice(1, -1));
  return say`${source()} ${[can]} reach ${isParty(first) ? others : someNames(to)}`;
}

export function ways(routes: readonly string[]): Sentence {
  // A party needs no parentheses in a sentence.
  return joined(
    routes.map((route) => prose(route.replace(/ for \((.*)\)$/, " for $1"))),
    ", and on ",
  );
}

/** A row without the ways through that stay as they are, where the rest then says all that changes. */
export function withoutUnchangedWays(row: AccessRow): AccessRow {
  const [before, after] = [
    row.before.filter((it) => !row.after.includes(it)),
    row.after.filter((it) => !row.before.includes(it)),
  ];
  const saysAll =
    row.kind === "opened" ? after.length > 0 : row.kind === "narrowed" && after.length === 0 && before.length > 0;
  return saysAll ? { ...row, before, after } : row;
}

export function accessSentence(pairs: Pairs): Sentence {
  const [{ kind, ports, before, after, doubts = [] }] = pairs.rows;
  const earlier = before.length > 0 && say` (before: ${ways(before)})`;
  const gone = () => say`${reaches(pairs, "can no longer")} on ${ways(before)}.`;
  const change = {
    opened: () => say`${reaches(pairs, "can now")} on ${ways(after)}${earlier}.`,
    narrowed: () => (after.length === 0 ? gone() : say`${reaches(pairs, "can now")} only on ${ways(after)}${earlier}.`),
    closed: () =>
      after.length === 0
        ? gone()
        : say`${reaches(pairs, "can no longer")} as before on ${prose(portsPhrase(ports))} (now: ${ways(after)}).`,
    unknown: () => {
      const most = after.length > 0 ? say`${reaches(pairs, "may")} on ${ways(after)}` : reaches(pairs, "cannot");
      const perhaps = before.length > 0 && say` (before: at most ${ways(before)})`;
      return say`${most}${perhaps}. What changes depends on: ${joined(doubts.map(prose), "; ")}.`;
    },
  }[kind]();
  return say`${change}${explanation(pairs.rows)}`;
}

export function gateInWords({ target, gate }: JoinChange): Sentence {
  return gate === NO_GATE ? say`${target} through Tower` : say`${`${target}/${gate}`}`;
}

export function joinSentence(joins: Some<Explained<JoinChange>>): Sentence {
  const [{ gate, before, after }] = joins;
  const joiners = [...new Set(joins.map(({ joiner }) => joiner))];
  const verb = [joiners.length > 1 ? "join" : "joins"];
  const direction = say`${[after ?? before ?? ""]}${before && after ? say`, before: ${[before]}` : false}`;
  const unseen = after && gate !== NO_GATE && say` The target is external, and its gate decides what passes.`;
  return say`${someNames(joiners)} ${[after ? "now" : "no longer"]} ${verb} ${gateInWords(joins[0])} (${direction}).${unseen}${explanation(joins)}`;
}

/** What follows a change of access: the `never` that it breaks, its reason, the line that causes it, and whom to ask. */
export function explanation(
  rows: readonly Explained<unknown>[],
  placesOf = ({ where }: ChangeCause) => [where],
): Sentence {
  const causes = rows.flatMap(({ causes }) => causes);
  const distinct = (key: "reason" | "expires" | "contact") => [...new Set(causes.flatMap((it) => it[key] ?? []))];
  const labelled = (label: string, parts: readonly Sentence[]) =>
    parts.length > 0 && say` ${[label]} ${joined(parts, ", ", " and ")}.`;
  const broken = Map.groupBy(
    rows.flatMap(({ breaks }) => breaks),
    ({ text }) => text,
  );
  const breach = ([text, same]: [string, Breach[]]) => {
    const places = at(same.map(({ where }) => where));
    return say`“${prose(text)}”${places.length > 0 ? places : say`, which this change removes`}`;
  };
  const cause = ([what, same]: [string, ChangeCause[]]) => say`${prose(what)}${at(same.flatMap(placesOf))}`;
  const reasons = distinct("reason").map((reason) => say`“${prose(reason)}”`);
  const why = say`${labelled("This breaks", [...broken].map(breach))}${labelled("Reason:", reasons)}`;
  const contacts = distinct("contact").map((contact) => say`${contact}`);
  const [, ...origin] =
    say`${labelled("Cause:", [...Map.groupBy(causes, ({ what }) => what)].map(cause))}${labelled("Contact:", contacts)}`;
  return say`${why}${labelled("Until", distinct("expires").map(prose))}${origin.length > 0 && [NEXT_LINE, ...origin]}`;
}

export function namespaceSentence(changes: Some<NamespaceChange>): Sentence {
  const [{ action, detail }] = changes;
  const names = [...new Set(changes.map(({ name }) => name))];
  const role = names.length === 1 && names[0] === SWEEP_NAMESPACE && say`, where the sweep runs,`;
  const happens = say`${someNames(names)}${role} ${[names.length > 1 ? "are" : "is"]} ${[action.replace("-", " ")]}`;
  const place = at(changes.map(({ where }) => where));
  const isClause = ["created", "adopted", "changed"].includes(action);
  return isClause
    ? say`${happens}: ${prose(detail)}${place}.`
    : say`${happens}${place}. ${names.length > 1 && say`For each: `}${prose(detail.replace(/\.$/, ""))}.`;
}

/** What has the key, as in "in the profile web". */
export function settingSubject(changes: Some<SettingChange>): Sentence {
  const [{ scope, usedBy }] = changes;
  const distinct = (names: readonly string[]) => someNames([...new Set(names)]);
  const names = distinct(changes.map(({ name }) => name));
  if (scope === "namespace") return names;
  const users = distinct(changes.flatMap((change) => change.usedBy ?? []));
  const kind = scope === "stack" && new Set(changes.map(({ name }) => name)).size > 1 ? "stacks" : scope;
  return say`the ${[kind]} ${names}${usedBy && say`, used by ${users.length > 0 ? users : say`a project`}`}`;
}

export function values(texts: readonly string[]): Sentence {
  return joined(texts.map((text) => say`${text}`));
}

export function settingSentence(changes: Some<SettingChange>): Sentence {
  const [first] = changes;
  const { key, before, after, isList } = first;
  const [was, is] = [before.length > 0 && values(before), after.length > 0 && values(after)];
  const ofList = () =>
    joined(
      [is && say`gains ${is}`, was && say`loses ${was}`].filter((it) => it !== false),
      " and ",
    );
  const ofOne = () => {
    if (was && is) return say`changes from ${was} to ${is}`;
    return is ? say`is set to ${is}` : say`is no longer set to ${was}`;
  };
  const hazard = hazardOf(first);
  const place = at(changes.map(({ where }) => where));
  return say`In ${settingSubject(changes)}, ${key} ${isList ? ofList() : ofOne()}${place}.${hazard ? [` ${hazard}`] : false}`;
}

/** A sentence as a terminal shows it. A line break in a user's text is spelt out, so that it cannot pass for a row. */
export function plainWords(sentence: Sentence, nextLine = " "): string {
  const text = (piece: Exclude<SentencePart, symbol>) => {
    if (typeof piece === "string" || piece instanceof Where) return String(piece);
    return "name" in piece ? piece.name : piece.prose;
  };
  return sentence.map((piece) => (piece === NEXT_LINE ? nextLine : text(piece).replaceAll("\n", "\\n"))).join("");
}
