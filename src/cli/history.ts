import { Failure } from "../failure.ts";
import { accessJson, joinJson } from "../review/diff/format/json.ts";
import type { ChangeCause } from "../review/diff/review.ts";
import {
  type AccessChanges,
  accessHistory,
  type History,
  type HistoryEvent,
  UNKNOWN_TO_GIT,
} from "../review/history/history.ts";
import type { Commit } from "../sources/git-log.ts";
import { instant } from "../stack/lifecycle/grants.ts";
import { durationMs, expiryMs } from "../stack/model/expiry.ts";
import { columns, printable, quote } from "../wording.ts";
import { type CommonOptions, print } from "./command.ts";

interface HistoryOptions extends CommonOptions {
  readonly stack: string[];
  readonly to: string;
  readonly since: string;
  readonly until?: string;
}

export function history(options: HistoryOptions): void {
  const now = Date.now();
  const since = parseTime("--since", options.since, now, Date.parse);
  const until = Math.min(now, options.until === undefined ? now : parseTime("--until", options.until, now, expiryMs));
  if (since > until)
    throw new Failure(`--since ${quote(options.since)} is after the end of the period, ${instant(until)}.`);
  const { to } = options;
  const found = accessHistory({ folder: options.cwd, stacks: [...new Set(options.stack)], to, since, until });
  const period = { to, since: instant(since), until: instant(until) };
  print(options, { ...period, ...historyJson(found) }, () => printable(historyText(found, period)));
}

/** `readDate` says whether a date without a time means the start of that day or its end. */
function parseTime(option: string, text: string, now: number, readDate: (date: string) => number): number {
  const ago = durationMs(text);
  if (ago) return now - ago;
  if (!Number.isNaN(expiryMs(text))) return readDate(text);
  throw new Failure(
    `${option} ${quote(text)} is not a time. Write 2027-01-31, 2027-01-31T09:00:00Z, or 30d for that long ago.`,
  );
}

function historyJson({ start, events, unreadable }: History) {
  const commitJson = ({ id, author, time, subject, body }: Commit) => ({
    commit: id,
    author,
    time: instant(time),
    subject,
    body,
  });
  const changesJson = ({ access, externalJoins }: AccessChanges) => ({
    access: access.map(accessJson),
    externalJoins: externalJoins.map(joinJson),
  });
  return {
    start: { commit: start.commit?.id, ...changesJson(start) },
    events: events.map((event) => ({
      ...(event.commit ? commitJson(event.commit) : { time: instant(event.time), lapsed: true }),
      merged: event.merged.map(commitJson),
      invalid: event.invalid.map(commitJson),
      ...changesJson(event),
    })),
    unreadable: unreadable.map(({ commit, reason }) => ({ ...commitJson(commit), reason })),
    unknownToGit: UNKNOWN_TO_GIT,
  };
}

function historyText({ start, events, unreadable }: History, period: Record<"to" | "since" | "until", string>): string {
  const list = (title: string, items: readonly string[]) =>
    items.length > 0 ? [[title, ...items].join("\n  - ")] : [];
  const state = start.commit ? `in ${commitLine(start.commit)}` : "before the first commit";
  return [
    `Access to ${period.to} at ${period.since}, ${state}\n${changesText(start) || "  None was declared."}`,
    ...events.map(eventText),
    ...(events.length === 0 ? [`Nothing in git changed that until ${period.until}.`] : []),
    ...list(
      "Commits whose config is not valid, and which pulumi up would have refused:",
      unreadable.map(({ commit, reason }) => `${commitLine(commit)}\n    ${reason}`),
    ),
    ...list("Git cannot know:", UNKNOWN_TO_GIT),
  ].join("\n\n");
}

function eventText(event: HistoryEvent): string {
  const { time, commit, merged, invalid } = event;
  return [
    `${instant(time)}  ${commit ? commitLine(commit) : "No commit: joins reached their expires"}`,
    ...merged.map((each) => `  merges ${commitLine(each)}`),
    ...invalid.map((each) => `  with the edits of ${commitLine(each)}`),
    changesText(event),
  ].join("\n");
}

function commitLine({ id, author, subject }: Commit): string {
  return `${id.slice(0, 10)} by ${author}: ${subject}`;
}

/** An auditor needs each name, so no row is folded. */
function changesText({ access, externalJoins }: AccessChanges): string {
  const ways = (routes: readonly string[]) => routes.join("; ") || "none";
  const ofCauses = (causes: readonly ChangeCause[]) =>
    (["where", "reason"] as const).map((key) =>
      [...new Set(causes.flatMap((it) => it[key]?.toString() ?? []))].join(", "),
    );
  return [
    table(
      ["CHANGE", "FROM", "TO", "BEFORE", "AFTER", "CAUSE", "WHERE", "REASON"],
      access.map(({ kind, from, to, before, after, causes }) => [
        ...[kind, from, to, ways(before), ways(after)],
        causes.map(({ what }) => what).join("; "),
        ...ofCauses(causes),
      ]),
    ),
    table(
      ["CHANGE", "JOINER", "TARGET", "GATE", "BEFORE", "AFTER", "WHERE", "REASON"],
      externalJoins.map(({ kind, joiner, target, gate, before = "none", after = "none", causes }) => [
        ...[kind, joiner, target, gate, before, after],
        ...ofCauses(causes),
      ]),
    ),
  ]
    .filter(Boolean)
    .join("\n");
}

/** Leaves out the empty columns. A line break in a user's text is spelt out, so that it cannot pass for another row. */
function table(header: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const isUsed = header.map((_, column) => rows.some((row) => row[column]));
  const cells = (row: string[]) =>
    row.filter((_, column) => isUsed[column]).map((cell) => cell.replaceAll("\n", "\\n"));
  return columns([header, ...rows].map(cells)).replace(/^/gm, "  ");
}
