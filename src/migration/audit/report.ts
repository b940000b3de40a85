import { type Coverage, coverageInWords, ENOUGH_DAYS } from "../../reach/traffic/coverage.ts";
import { RULES, type RuleName } from "../../rules/catalogue.ts";
import { isWaived } from "../../rules/waivers.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { columns, counted, printable } from "../../wording.ts";

const LIMITS = { rows: 20, examples: 5 };

/** These mostly say that nsjoin does not manage a namespace yet. They come last, so that they bury nothing that is broken. */
const NOT_ADOPTED: readonly string[] = [
  "no-allow-from-in-long-lived",
  "no-forgeable-selector",
  "namespace-has-default-policies",
  "namespace-has-lifetime",
] satisfies RuleName[];

/** Counts first, then each rule with its fix. Unless `all` is set, its length does not grow with the findings. */
export function auditReport(findings: readonly Finding[], all: boolean, isPartial = false): string {
  if (findings.length === 0) {
    return isPartial ? "Nothing is wrong in what could be judged. The notes say what could not." : "No findings.";
  }
  const { rows, examples } = all ? { rows: Infinity, examples: Infinity } : LIMITS;
  const pairs = largestFirst(findings, ({ namespace, rule }) => `${namespace} ${rule}`);
  const counts = columns([
    ["NAMESPACE", "RULE", "FINDINGS"],
    ...pairs
      .slice(0, rows)
      .map(([{ namespace, rule }, count]) => [namespace || "(cluster)", rule, String(count.length)]),
  ]);
  const rules = largestFirst(findings, ({ rule }) => rule);
  const totals = columns([["RULE", "FINDINGS"], ...rules.map(([{ rule }, group]) => [rule, tally(group)])]);
  const sections = rules.map(([{ rule }, group]) => {
    const advice = RULES.get(rule);
    const shown = group.toSorted((a, b) => Number(isWaived(a)) - Number(isWaived(b))).slice(0, examples);
    return [
      rule,
      ...(advice ? [`  ${advice.description}`, `  Fix: ${advice.fix}`] : []),
      ...shown.map((finding) => `    ${line(finding, all)}`),
      ...more(group.length - shown.length, "    ", `--rule ${rule} --all lists them`),
    ].join("\n");
  });
  const table = [counts, ...more(pairs.length - rows, "", "--all lists them")].join("\n");
  return printable([totals, table, ...sections, `In all: ${tally(findings)}.`].join("\n\n"));
}

/** The period that a recording covers, which every result that rests on flows states. */
export function periodInWords(coverage: Coverage): string {
  const doubt = `That is too short to tell which access is unused. Record for at least ${ENOUGH_DAYS} days.`;
  return printable([...coverageInWords(coverage), ...(coverage.isLongEnough ? [] : [doubt])].join("\n"));
}

function largestFirst(findings: readonly Finding[], key: (finding: Finding) => string): [Finding, Finding[]][] {
  const rank = ([first]: Finding[]) => Number(NOT_ADOPTED.includes(first?.rule ?? ""));
  return [...Map.groupBy(findings, key).values()]
    .sort((a, b) => rank(a) - rank(b) || b.length - a.length)
    .flatMap((group) => (group[0] ? [[group[0], group]] : []));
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

function line({ namespace, name, message }: Finding, whole: boolean): string {
  const subject = name === namespace ? name : [namespace, name].filter(Boolean).join("/");
  // What follows a message's first line is config to write, which the rule's fix sums up.
  const text = whole
    ? message.replaceAll("\n", "\n      ")
    : message.replace(/ [^.\n]*:\n.*/s, "").replaceAll("\n", " ");
  return `${subject}  ${text}`;
}

function more(count: number, indent: string, how: string): string[] {
  return count > 0 ? [`${indent}and ${count} more (${how})`] : [];
}
