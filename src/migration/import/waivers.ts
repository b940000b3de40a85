import { stackFindings } from "../../rules/stack-findings.ts";
import { DAY_MS } from "../../stack/model/expiry.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import type { Stack, Waiver } from "../../stack/model/stack.ts";
import { type Note, note } from "./notes.ts";

const DAYS = 90;
const REASON = "Imported as it was. Replace it with a gate, or say here why it stays.";
/** Waivers cannot go in included files, and Pulumi cannot start a program with 128 KiB of config. */
const MOST_BYTES = 24 * 1024;
const LONGEST_GLOB = 253;

/** Waives what the rules object to in the imported policies, as narrowly as the stack's own file has room for. */
export function waiversFor(stack: Stack, now: number): { waivers: Waiver[]; notes: Note[] } {
  const expires = new Date(now + DAYS * DAY_MS).toISOString().slice(0, 10);
  const found = stackFindings(stack, now).filter(isError);
  const errors = [...new Map(found.map((error) => [`${error.rule} ${error.namespace} ${error.name}`, error])).values()];
  const waiver = (rule: string, namespace: string, name?: string) => ({
    rule,
    namespace,
    name,
    reason: REASON,
    expires,
  });
  const groups = (key: (error: Finding) => string) => [...Map.groupBy(errors, key).values()];
  const rules = [...new Set(errors.map(({ rule }) => rule))];

  const byPolicyName = groups(({ rule, name }) => `${rule} ${name}`).flatMap((own) =>
    namespaceGlobs(own).map((glob) => waiver(own[0]?.rule ?? "", glob, own[0]?.name)),
  );
  const byRule = groups(({ rule }) => rule).flatMap((own) =>
    namespaceGlobs(own).map((glob) => waiver(own[0]?.rule ?? "", glob)),
  );
  const waivers =
    [byPolicyName, byRule].find((choice) => JSON.stringify(choice).length <= MOST_BYTES) ??
    rules.map((rule) => waiver(rule, "*"));

  const notes = errors.map((error) => note("waiver", error, `${error.rule}, until ${expires}.`));
  const tooMany = "There are too many to name, so they also let pass policies that you add later.";
  if (waivers !== byPolicyName) notes.unshift(note("waiver", { namespace: "", name: "nsjoin:waivers" }, tooMany));
  return { waivers, notes };
}

/** Patterns such as `{a,b}` that match just the namespaces of these findings. */
function namespaceGlobs(findings: readonly Finding[]): string[] {
  const lists: string[][] = [];
  for (const name of new Set(findings.map(({ namespace }) => namespace))) {
    const last = lists.at(-1);
    if (last && `{${last},${name}}`.length <= LONGEST_GLOB) last.push(name);
    else lists.push([name]);
  }
  return lists.map((names) => (names.length > 1 ? `{${names}}` : `${names}`));
}
