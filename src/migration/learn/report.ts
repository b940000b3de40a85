import { blockLines } from "../../reach/advice/printing.ts";
import { coverageInWords } from "../../reach/traffic/coverage.ts";
import type { TrafficRow } from "../../reach/traffic/recording.ts";
import { PREFIX } from "../../stack/config/secrets.ts";
import { columns, counted, someOf } from "../../wording.ts";
import { type Learned, missesTheStack } from "./plan.ts";

const NO_END_IN_STACK = "No recorded connection starts or ends in a namespace of this stack, so nothing was learned.";

/** The proposal as YAML, with the rest as comments, so that the whole can be saved and read as one file. */
export function learnReport(learned: Learned, written: readonly string[] | undefined): string {
  const { coverage, additions, passing, forbidden, unresolved, warnings, undeclared } = learned;
  const keys = Object.entries(additions).map(([key, value]) => [PREFIX + key, value]);
  const total = `${passing.of} ${passing.of === 1 ? "kind" : "kinds"} of recorded connection`;
  const proof =
    keys.length > 0
      ? `With every namespace isolated, ${passing.before} of ${total} would pass. With these additions, ${passing.after} do.`
      : `There is nothing to add. With every namespace isolated, ${passing.after} of ${total} would pass.`;
  const notes = [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...listed("Forbidden by a never, and left out", forbidden),
    ...listed("Still stopped", unresolved),
    ...(undeclared.length > 0
      ? [
          `The stack does not declare these, so nothing is proposed for them: ${someOf(undeclared)}. Adopt them first, with nsjoin import --cluster --into STACK.`,
        ]
      : []),
    ...(coverage.isLongEnough ? [] : ["A recording this short can miss nightly and weekly jobs."]),
    ...(written?.length ? [`Wrote ${counted(written.length, "file")}: ${someOf(written)}.`] : []),
    ...(!written && keys.length > 0 ? ["To add this to the stack's files, run the command again with --write."] : []),
  ];
  const comment = (lines: readonly string[]) => lines.flatMap((text) => text.split("\n")).map((line) => `# ${line}`);
  return [
    ...comment([...coverageInWords(coverage), missesTheStack(learned) ? NO_END_IN_STACK : proof]),
    ...blockLines(Object.fromEntries(keys)),
    ...comment(notes),
  ].join("\n");
}

function listed(title: string, rows: readonly (TrafficRow & { reason: string })[]): string[] {
  return [...Map.groupBy(rows, ({ reason }) => reason)].map(([reason, some]) => {
    const table = columns(
      some.map(({ from, to, port, count }) => [`  ${from}`, "to", to, port, counted(count, "time")]),
    );
    return `${title}: ${reason}\n${table}`;
  });
}
