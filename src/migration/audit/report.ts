import { type Coverage, coverageInWords, ENOUGH_DAYS } from "../../reach/traffic/coverage.ts";
import { RULES } from "../../rules/catalogue.ts";
import { CONCERNS, type Concern, concernOf, lacksDefaultDeny } from "../../rules/concerns.ts";
import { isWaived } from "../../rules/waivers.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { counted, printable, someOf } from "../../wording.ts";

const MOST_EXAMPLES = 5;

const HEADINGS: Record<Concern, string> = {
  open: "OPEN: more gets through than was meant",
  stale: "STALE: left over from something that has ended",
  broken: "BROKEN: traffic that was meant to pass does not",
  differs: "DIFFERS from a stack, or from nsjoin's rules",
  other: "TO REVIEW: temporary or unused access",
  unmanaged: "NOT MANAGED by nsjoin",
};

interface ReportOptions {
  /** Whether to list every finding whole. */
  readonly all?: boolean;
  /** Whether the source holds something that was not judged. */
  readonly isPartial?: boolean;
  /** The findings that only say of another namespace that nsjoin does not manage it are one line. Default: none is. */
  readonly isAdopted?: (namespace: string) => boolean;
}

/** Counts first, the most urgent at the top, and then each rule with its fix. Unless `all` is set, it stays short. */
export function auditReport(findings: readonly Finding[], options: ReportOptions = {}): string {
  const { all = false, isPartial, isAdopted = () => true } = options;
  if (findings.length === 0) {
    return isPartial ? "Nothing is wrong in what could be judged. The notes say what could not." : "No findings.";
  }
  const byConcern = Map.groupBy(findings, (finding) => concernOf(finding, isAdopted));
  const folded = all ? [] : (byConcern.get("unmanaged") ?? []);
  const parts = CONCERNS.filter((concern) => byConcern.has(concern) && (all || concern !== "unmanaged")).map(
    (concern) => ({
      heading: [HEADINGS[concern], ...(concern === "open" ? openLine(findings) : [])],
      rules: worstFirst(byConcern.get(concern) ?? []),
    }),
  );
  const width = Math.max(0, ...parts.flatMap(({ rules }) => rules.map(([rule]) => rule.length)));
  const counts = parts.flatMap(({ heading, rules }) => [
    ...heading,
    ...rules.map(([rule, group]) => `  ${rule.padEnd(width)}  ${tally(group)}`),
  ]);
  const sections = parts.flatMap(({ rules }) => rules.map(([rule, group]) => section(rule, group, all)));
  const listed = parts.flatMap(({ rules }) => rules.flatMap(([, group]) => group));
  const lead =
    counts.length > 0 ? counts : [`Nothing is open, stale or broken${isPartial ? " in what could be judged" : ""}.`];
  const total = listed.length > 0 ? [`In all: ${tally(listed)}.`] : [];
  return printable([[...lead, ...unmanagedLine(folded)].join("\n"), ...sections, ...total].join("\n\n"));
}

function openLine(findings: readonly Finding[]): string[] {
  const names = findings.filter((it) => lacksDefaultDeny(it) && !isWaived(it)).map(({ namespace }) => namespace);
  return names.length > 0 ? [`  No default deny, so open to everyone: ${someOf([...new Set(names)], 10)}`] : [];
}

function unmanagedLine(findings: readonly Finding[]): string[] {
  if (findings.length === 0) return [];
  const namespaces = counted(new Set(findings.map(({ namespace }) => namespace)).size, "namespace");
  return [
    `Not managed by nsjoin: ${namespaces} (--all lists ${counted(findings.length, "finding")}; nsjoin import adopts a namespace)`,
  ];
}

function section(rule: string, findings: readonly Finding[], all: boolean): string {
  const advice = RULES.get(rule);
  const shown = findings
    .toSorted((a, b) => urgency(b) - urgency(a))
    .slice(0, all || findings.length === MOST_EXAMPLES + 1 ? undefined : MOST_EXAMPLES);
  return [
    rule,
    ...(advice ? [`  ${advice.description}`, `  Fix: ${advice.fix}`] : []),
    ...shown.map((finding) => `    ${line(finding, all)}`),
    ...(findings.length > shown.length
      ? [`    and ${findings.length - shown.length} more (--rule ${rule} --all lists them)`]
      : []),
  ].join("\n");
}

/** The period that a recording covers, which every result that rests on flows states. */
export function periodInWords(coverage: Coverage): string {
  const doubt = `That is too short to tell which access is unused. Record for at least ${ENOUGH_DAYS} days.`;
  return printable([...coverageInWords(coverage), ...(coverage.isLongEnough ? [] : [doubt])].join("\n"));
}

function urgency(finding: Finding): number {
  return isWaived(finding) ? 0 : isError(finding) ? 2 : 1;
}

function worstFirst(findings: readonly Finding[]): [string, Finding[]][] {
  const worst = (group: readonly Finding[]) => group.reduce((most, each) => Math.max(most, urgency(each)), 0);
  return [...Map.groupBy(findings, ({ rule }) => rule)].sort(
    ([, a], [, b]) => worst(b) - worst(a) || b.length - a.length,
  );
}

function tally(findings: readonly Finding[]): string {
  const open = findings.filter((finding) => !isWaived(finding));
  const errors = open.filter(isError).length;
  const namespaces = new Set(findings.map(({ namespace }) => namespace).filter(Boolean)).size;
  const parts = [
    errors > 0 && counted(errors, "error"),
    open.length > errors && counted(open.length - errors, "warning"),
    findings.length > open.length && `${findings.length - open.length} waived`,
  ];
  return parts.filter(Boolean).join(", ") + (namespaces > 0 ? ` in ${counted(namespaces, "namespace")}` : "");
}

function line(finding: Finding, whole: boolean): string {
  const { namespace, name, message } = finding;
  const subject =
    name === namespace || lacksDefaultDeny(finding) ? namespace : [namespace, name].filter(Boolean).join("/");
  // What follows a message's first line is config to write, which the rule's fix sums up.
  const text = whole
    ? message.replaceAll("\n", "\n      ")
    : message.replace(/ [^.\n]*:\n.*/s, "").replaceAll("\n", " ");
  return `${subject}  ${text}`;
}
