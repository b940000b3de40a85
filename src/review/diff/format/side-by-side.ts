import { portsJson } from "../../../reach/connections/ports.ts";
import { counted } from "../../../wording.ts";
import type { StackDifferences, Surplus } from "../against-stack.ts";
import { type Explained, everyPair, type SettingChange } from "../review.ts";
import type { Shared, Some } from "./fold.ts";
import { accessRows, caveatSentence, foldedRows, type Outline, type Row, settingRows } from "./outline.ts";
import {
  at,
  explanation,
  gateInWords,
  reaches,
  type Sentence,
  say,
  settingSubject,
  someNames,
  values,
  ways,
  withoutUnchangedWays,
} from "./sentences.ts";

/** How two stacks differ, as what each has alone, and then the settings of both. */
export function sideBySide(differences: StackDifferences, { fold = true } = {}): Outline {
  const { sides, settings, caveats, writtenAt } = differences;
  const [stack, against] = sides;
  const singly = <Change>(changes: readonly Change[]) => changes.map((it): Shared<Change> => ({ changes: [it] }));
  const onlyIn = (side: Surplus, other: Surplus): Row[] => [
    ...foldedRows(
      singly(side.namespaces),
      () => fold,
      (alike) => {
        const noun = alike.length > 1 ? "namespaces" : "namespace";
        return say`The ${[noun]} ${someNames(alike.map(({ name }) => name))}${at(alike.map(({ where }) => where))}.`;
      },
    ),
    ...accessRows(singly((fold ? side.access : everyPair(side.access)).map(withoutUnchangedWays)), fold, (pairs) => {
      const [{ before, after }] = pairs.rows;
      const elsewhere = before.length > 0 && say` (in ${other.stack}: ${ways(before)})`;
      return say`${reaches(pairs, "can")} on ${ways(after)}${elsewhere}.${explanation(pairs.rows, writtenAt)}`;
    }),
    ...side.externalJoins.map((join) => {
      const elsewhere = join.before && say`, in ${other.stack}: ${[join.before]}`;
      const how = say`${[join.after ?? ""]}${elsewhere}`;
      return { sentence: say`${join.joiner} joins ${gateInWords(join)} (${how}).${explanation([join], writtenAt)}` };
    }),
  ];
  const setting = (alike: Some<SettingChange>): Sentence => {
    const [{ scope, key, before, after, isList }] = alike;
    const place = at(alike.flatMap(writtenAt));
    const value = (texts: readonly string[]) => (texts.length > 0 ? values(texts) : say`not set`);
    const only = (texts: readonly string[], side: Surplus) =>
      texts.length > 0 && say`${values(texts)} only in ${side.stack}`;
    const [own, others] = [only(after, stack), only(before, against)];
    const both = isList
      ? say`has ${own}${own && others && say`, and `}${others}`
      : say`is ${value(after)} in ${stack.stack} and ${value(before)} in ${against.stack}`;
    return say`${scope !== "stack" && say`In ${settingSubject(alike)}, `}${key} ${both}${place}.`;
  };
  const sections = [
    { title: say`Only in ${stack.stack}`, rows: onlyIn(stack, against) },
    { title: say`Only in ${against.stack}`, rows: onlyIn(against, stack) },
    { title: say`Settings`, rows: settingRows(singly(settings), fold, setting) },
  ].filter(({ rows }) => rows.length > 0);
  const count = sections.reduce((sum, { rows }) => sum + rows.length, 0);
  return {
    summary: say`${stack.stack} and ${against.stack} ${[count > 0 ? `differ in ${counted(count, "way")}` : "have the same namespaces, access and settings"]}.`,
    sections,
    caveats: caveats.map((caveat) => ({ sentence: caveatSentence([caveat]) })),
  };
}

export function sideBySideJson({ sides, settings, caveats, writtenAt }: StackDifferences) {
  const [stack, against] = sides;
  const causes = ({ causes }: Explained<unknown>) =>
    causes.map(({ where, whereBefore, ...cause }) => ({ ...cause, where: writtenAt({ where, whereBefore }) }));
  const ofBoth = <Row>(rowsOf: (side: Surplus) => readonly Row[]) =>
    sides.flatMap((side) => rowsOf(side).map((row) => ({ onlyIn: side.stack, ...row })));
  return {
    stack: stack.stack,
    against: against.stack,
    namespaces: ofBoth(({ namespaces }) => namespaces.map(({ name, where }) => ({ name, where: [where] }))),
    access: ofBoth(({ access }) =>
      everyPair(access).map((row) => {
        const { from, to, ports, before, after } = row;
        return { from, to, ports: portsJson(ports), here: after, there: before, causes: causes(row) };
      }),
    ),
    externalJoins: ofBoth(({ externalJoins }) =>
      externalJoins.map((join) => {
        const { joiner, target, gate, before, after } = join;
        return { joiner, target, gate, here: after, there: before, causes: causes(join) };
      }),
    ),
    settings: settings.map((change) => {
      const { scope, name, key, before, after, usedBy } = change;
      return { scope, name, key, stack: after, against: before, where: writtenAt(change), usedBy };
    }),
    caveats,
  };
}
