import { coverageInWords } from "../../../reach/traffic/coverage.ts";
import type { Grant, Revocation } from "../../../stack/lifecycle/grants.ts";
import { counted, someOf } from "../../../wording.ts";
import {
  ACTIONS,
  type AccessRow,
  byName,
  CHANGE_KINDS,
  type ChangeKind,
  type Environment,
  type Explained,
  environmentName,
  everyPair,
  isEmpty,
  isParty,
  JOINERS_OF,
  type ModeChange,
  pairCount,
  type Review,
  type ReviewFinding,
  type SettingChange,
} from "../review.ts";
import { hazardOf } from "../settings/config-keys.ts";
import { acrossEnvironments, foldPairs, groups, likeness, type Shared, type Some, withCommonSources } from "./fold.ts";
import {
  accessSentence,
  at,
  joinSentence,
  NEXT_LINE,
  namespaceSentence,
  type Pairs,
  prose,
  type Sentence,
  say,
  settingSentence,
  someNames,
  withoutUnchangedWays,
} from "./sentences.ts";

/** A result as sentences under titles, gravest first, for any format to show. */
export interface Outline {
  readonly summary: Sentence;
  readonly sections: readonly OutlineSection[];
  /** How much the recordings cover, which belongs to the result. */
  readonly coverage?: readonly Row[];
  /** What the result does not cover. */
  readonly caveats: readonly Row[];
}

export interface OutlineSection {
  readonly title: Sentence;
  readonly rows: readonly Row[];
  /** Whether the rows are shown only to those who ask for them. */
  readonly isFoldedAway?: boolean;
}

export interface Row {
  readonly sentence: Sentence;
  /** The environments of which it is true, unless they are all. */
  readonly onlyIn?: readonly string[];
}

/** A longer list of values goes on in another row, so that a comment that is too long can be cut between them. */
const MAX_VALUES = 10;

/** Says once what is the same in every environment and, with `fold`, what is the same for many namespaces. */
export function outline(environments: readonly Environment[], { fold = true } = {}): Outline {
  const changes = sharedChanges(environments, fold);
  const each = <Change>(changesOf: (review: Review) => readonly Change[], sentence: (same: Some<Change>) => Sentence) =>
    acrossEnvironments(environments, ({ review }) => changesOf(review)).map(({ changes, onlyIn }) => ({
      sentence: sentence(changes),
      onlyIn,
    }));
  const remarks = (remarksOf: (review: Review) => readonly ReviewFinding[]) => each(remarksOf, remarkSentence);
  const access = (isWanted: (change: Explained<{ kind: ChangeKind }>) => boolean) => [
    ...accessRows(
      changes.access.filter(({ changes }) => isWanted(changes[0])),
      fold,
      accessSentence,
    ),
    ...foldedRows(
      changes.joins.filter(({ changes }) => isWanted(changes[0])),
      (join) => fold && { ...join, joiner: undefined },
      joinSentence,
    ),
  ];
  const ofKinds = (kinds: readonly ChangeKind[]) =>
    kinds.flatMap((wanted) => access(({ kind, breaks }) => kind === wanted && breaks.length === 0));
  const settings = (isWanted: (change: SettingChange) => boolean) =>
    settingRows(
      changes.settings.filter(({ changes }) => isWanted(changes[0])),
      fold,
      settingSentence,
    );
  const refusals = remarks(({ refusals }) => refusals.filter((it) => !isOfExpectation(it)));
  const broken = [...access(({ breaks }) => breaks.length > 0), ...remarks(expectationsWithoutRow)];
  const namespaces = foldedRows(
    changes.namespaces,
    // Each namespace that is deleted is named, however many there are.
    ({ action, detail }) => fold && action !== "deleted" && [action, detail],
    namespaceSentence,
  );
  const enforcing = (shared: readonly Shared<AccessRow>[]) => accessRows(shared, fold, accessSentence);
  const records = [...each((it) => it.grants, grantSentence), ...each((it) => it.revocations, revocationSentence)];
  const routine = settings(({ minor }) => minor === "routine");
  const sections = [
    { title: say`Refused by pulumi up`, rows: refusals },
    { title: say`Broken expectations`, rows: broken },
    { title: say`Recorded connections that are cut`, rows: cutRows(environments) },
    { title: say`Shut out`, rows: each(({ shutOut }) => shutOut, shutOutSentence) },
    { title: say`Closed or narrowed`, rows: ofKinds(["closed", "narrowed"]) },
    { title: say`Opened`, rows: ofKinds(["opened"]) },
    { title: say`Unknown`, rows: ofKinds(["unknown"]) },
    { title: say`Safeguards given up`, rows: settings((change) => hazardOf(change) !== undefined) },
    { title: say`Namespaces`, rows: namespaces },
    { title: say`Enforcement`, rows: each(({ modes }) => modes, modeSentence) },
    { title: say`Settings`, rows: settings((change) => !change.minor && !hazardOf(change)) },
    { title: say`New warnings`, rows: remarks(({ warnings }) => warnings) },
    { title: say`Enforcing closes, where it is still open`, rows: enforcing(changes.enforcingCloses) },
    { title: say`Enforcing would close`, rows: enforcing(changes.enforcingWouldClose) },
    { title: say`Grants and revocations, which pulumi up respects`, rows: records },
    { title: say`Routine settings of new namespaces`, rows: routine, isFoldedAway: fold },
  ].filter(({ rows }) => rows.length > 0);
  const coverage = acrossEnvironments(environments, ({ flows }) => (flows ? coverageInWords(flows.coverage) : []));
  return {
    summary: summary(environments, changes, sections),
    sections,
    coverage: coverage.map(({ changes, onlyIn }) => ({ sentence: prose(changes[0]), onlyIn })),
    caveats: acrossEnvironments(
      environments,
      ({ review }) => review.caveats,
      ({ message }) => message,
    ).map(({ changes, onlyIn }) => ({ sentence: caveatSentence(changes), onlyIn })),
  };
}

export function caveatSentence(alike: Some<Review["caveats"][number]>): Sentence {
  return say`${prose(alike[0].message)}: ${someOf([...new Set(alike.flatMap(({ subjects }) => subjects))], 5)}`;
}

function sharedChanges(environments: readonly Environment[], fold: boolean) {
  const access = (key: "access" | "enforcingCloses" | "enforcingWouldClose") => {
    const lists = withCommonSources(environments.map(({ review }) => (fold ? review[key] : everyPair(review[key]))));
    return acrossEnvironments(
      environments,
      (environment) => lists[environments.indexOf(environment)]?.map(withoutUnchangedWays) ?? [],
      ({ policies: _, ...row }) => row,
    );
  };
  const namespaces = acrossEnvironments(environments, ({ review }) => review.namespaces);
  return {
    access: access("access"),
    enforcingCloses: access("enforcingCloses"),
    enforcingWouldClose: access("enforcingWouldClose"),
    joins: acrossEnvironments(environments, ({ review }) => review.externalJoins),
    namespaces: ACTIONS.flatMap((action) => namespaces.filter(({ changes }) => changes[0].action === action)),
    settings: acrossEnvironments(
      environments,
      ({ review }) => review.settings,
      // Each environment has its own name for its stack, and its own users of a profile.
      ({ usedBy: _, name, ...change }) => ({ ...change, name: change.scope !== "stack" && name }),
    ),
  };
}

/** One row for the changes of equal `key` that happen in the same environments. Without a key, one for each. */
export function foldedRows<Change>(
  shared: readonly Shared<Change>[],
  key: (change: Change) => unknown,
  sentence: (alike: Some<Change>) => Sentence,
): Row[] {
  return groups(shared, ({ changes, onlyIn }, index) => likeness([key(changes[0]) || index, onlyIn])).map(
    ([first, ...rest]) => ({
      sentence: sentence([...first.changes, ...rest.flatMap(({ changes }) => changes)]),
      onlyIn: first.onlyIn,
    }),
  );
}

export function accessRows(
  shared: readonly Shared<AccessRow>[],
  fold: boolean,
  sentence: (pairs: Pairs) => Sentence,
): Row[] {
  const pairs = shared.map((each, index) => ({ ...each.changes[0], ...each, index }));
  const folded = foldPairs(pairs, ({ from, to, kind, before, after, causes, breaks, doubts, onlyIn, index }) => {
    // A party such as "(anywhere)" says more than any name, so only a gate's joiners share a row with names.
    const parties = [isParty(from) && !from.startsWith(JOINERS_OF) && from, isParty(to) && to];
    return fold ? likeness([kind, before, after, causes, breaks, doubts, parties, onlyIn]) : String(index);
  });
  // What differs between environments for one pair then stands together.
  const order = ({ from, to }: (typeof folded)[number]) => `${from[0]} ${to[0]}`;
  return folded
    .sort((a, b) => byName(order(a), order(b)))
    .map(({ from, to, rows }) => ({
      sentence: sentence({ from, to, rows: rows.flatMap(({ changes }) => changes) as unknown as Some<AccessRow> }),
      onlyIn: rows[0]?.onlyIn,
    }));
}

export function settingRows(
  shared: readonly Shared<SettingChange>[],
  fold: boolean,
  sentence: (alike: Some<SettingChange>) => Sentence,
): Row[] {
  const short = shared.flatMap(({ changes: [first, ...rest], onlyIn }) => {
    const length = Math.ceil(Math.max(first.before.length, first.after.length) / MAX_VALUES);
    return Array.from({ length }, (_, index): Shared<SettingChange> => {
      const part = (texts: readonly string[]) => texts.slice(index * MAX_VALUES, (index + 1) * MAX_VALUES);
      return { changes: [{ ...first, before: part(first.before), after: part(first.after) }, ...rest], onlyIn };
    });
  });
  const key = ({ scope, key, before, after }: SettingChange) => fold && scope === "namespace" && [key, before, after];
  return foldedRows(short, key, sentence);
}

function shutOutSentence([{ namespace, message }]: Some<Review["shutOut"][number]>): Sentence {
  return say`In ${namespace}: ${prose(message)}`;
}

function modeSentence([{ stack, before, after }]: Some<ModeChange>): Sentence {
  return say`The stack ${stack} goes from ${before} to ${after}.`;
}

function grantSentence([{ joiner, target, gate, until, by, reason }]: Some<Grant>): Sentence {
  return say`${joiner} has a grant of ${`${target}/${gate}`} until ${until}, by ${by}. Reason: “${prose(reason)}”.`;
}

function revocationSentence([{ joiner, target, gate, until, by, reason }]: Some<Revocation>): Sentence {
  const joins = target ? `${target}/${gate}` : say`every join`;
  return say`${joiner} has a revocation of ${joins} until ${until ?? say`it is lifted`}, by ${by}. Reason: “${prose(reason)}”.`;
}

function remarkSentence(alike: Some<ReviewFinding>): Sentence {
  const { message, where } = alike[0];
  const text = isOfExpectation({ message, where }) ? message.replace(/^expectation: /, "") : message;
  // The lines below the first may be config to paste.
  const [first, ...rest] = text.split("\n").map(prose);
  return say`${first}${at(alike.map(({ where }) => where))}${rest.flatMap((line) => [NEXT_LINE, ...line])}`;
}

function isOfExpectation({ where }: ReviewFinding): boolean {
  return where.key[0] === "expect";
}

/** The refusals for a broken expectation that no row of access gives already. */
function expectationsWithoutRow({ refusals, access, externalJoins }: Review): ReviewFinding[] {
  const id = (where: ReviewFinding["where"] | undefined) => `${where} ${where?.key}`;
  const shown = new Set([...access, ...externalJoins].flatMap(({ breaks }) => breaks.map(({ where }) => id(where))));
  return refusals.filter((remark) => isOfExpectation(remark) && !shown.has(id(remark.where)));
}

function cutRows(environments: readonly Environment[]): Row[] {
  return environments.flatMap((environment) =>
    (environment.flows?.cut ?? []).map(({ from, to, port, count, lastSeen, isCertain }) => ({
      sentence: say`${from} to ${to} on ${port} ${[isCertain ? "is" : "may be"]} cut. It was seen ${[counted(count, "time")]}${lastSeen ? say`, last at ${lastSeen}` : false}.`,
      onlyIn: environments.length > 1 ? [environmentName(environment)] : undefined,
    })),
  );
}

function summary(
  environments: readonly Environment[],
  changes: ReturnType<typeof sharedChanges>,
  sections: readonly OutlineSection[],
): Sentence {
  const reviews = environments.map(({ review }) => review);
  const distinct = <Change>(changesOf: (review: Review) => readonly Change[]) =>
    acrossEnvironments(environments, ({ review }) => changesOf(review)).length;
  const firsts = <Change>(shared: readonly Shared<Change>[]) => shared.map(({ changes }) => changes[0]);
  const [access, joins, namespaces] = [firsts(changes.access), firsts(changes.joins), firsts(changes.namespaces)];
  const settings = firsts(changes.settings).filter(({ minor }) => !minor);
  const tally = (words: readonly string[], countOf: (word: string) => number) =>
    words.flatMap((word) => (countOf(word) > 0 ? `${countOf(word)} ${word}` : [])).join(", ") || "no change";
  const ofKind = (wanted: string) =>
    pairCount(access.filter(({ kind }) => kind === wanted)) + joins.filter(({ kind }) => kind === wanted).length;
  const ofAction = (wanted: string) => namespaces.filter(({ action }) => action === wanted).length;
  const inSome = (isMeant: (environment: Environment) => boolean) => {
    const names = environments.filter(isMeant).map(environmentName);
    return names.length < environments.length && say` in ${someNames(names, prose)}`;
  };
  const [refusals, warnings] = [distinct((it) => it.refusals), distinct((it) => it.warnings)];
  const [shutOut, modes] = [distinct((it) => it.shutOut), distinct((it) => it.modes)];
  const broken = new Set([...access, ...joins].flatMap(({ breaks }) => breaks.map(({ text }) => text))).size;
  const hazards = settings.filter(hazardOf).length;
  const cut = environments.flatMap(({ flows }) => flows?.cut ?? []).length;
  const [closes, wouldClose] = [changes.enforcingCloses, changes.enforcingWouldClose].map((it) =>
    pairCount(firsts(it)),
  );
  // Beside a setting such as the guard's, "Access: no change" would reassure a reviewer wrongly.
  const hasOnlySettings = settings.length > 0 && access.length + joins.length + namespaces.length + modes === 0;
  const isNoChange = reviews.every(isEmpty);
  const totals = [
    broken > 0 && `It breaks ${counted(broken, "never expectation")}.`,
    cut > 0 && `The change cuts, or may cut, ${counted(cut, "recorded connection")}.`,
    cut === 0 && environments.some(({ flows }) => flows) && "The change cuts none of the recorded connections.",
    isNoChange
      ? "No change to access or to namespaces."
      : !hasOnlySettings && `Access: ${tally(CHANGE_KINDS, ofKind)}. Namespaces: ${tally(ACTIONS, ofAction)}.`,
    settings.length > 0 && `Settings: ${settings.length} changed.`,
    hazards > 0 && `It gives up ${counted(hazards, "safeguard")}.`,
    warnings > 0 && `${counted(warnings, "new warning")}.`,
    shutOut > 0 && `${counted(shutOut, "back end")} would be shut out.`,
    modes > 0 && "Enforcement changes.",
    closes && `Enforcing closes up to ${closes}.`,
    wouldClose && `Enforcing would close ${wouldClose}.`,
  ];
  const isForExpectations = reviews.every(({ refusals }) => refusals.every(isOfExpectation));
  const refused =
    refusals > 0 &&
    say`pulumi up refuses this${inSome(({ review }) => review.refusals.length > 0)}, ${[isForExpectations ? "since an expectation is broken" : `for ${counted(refusals, "reason")}`]}, and applies none of it. `;
  const overall = say`${refused}${[totals.filter(Boolean).join(" ")]}`;
  if (environments.length === 1 || isNoChange) return overall;
  const differing = sections.filter(({ rows }) => rows.some(({ onlyIn }) => onlyIn));
  if (reviews.some(isEmpty)) return say`${overall} No change${inSome(({ review }) => isEmpty(review))}.`;
  if (differing.some(({ isFoldedAway }) => !isFoldedAway)) return say`${overall} The environments differ.`;
  return say`${overall} The same in every environment${differing.length > 0 && say`, but for routine settings`}.`;
}
