import { createHash } from "node:crypto";
import { RULES } from "../../rules/catalogue.ts";
import { isWaived } from "../../rules/waivers.ts";
import type { Place } from "../../stack/config/problem.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";

/** GitHub rejects the whole file if a run has more results than this. */
export const MOST_RESULTS = 25_000;

/**
 * Findings as a SARIF 2.1.0 log, in the subset that GitHub code scanning reads. `locate` gives a place relative to the
 * repository's root. Code scanning ignores suppressions, so a waived finding is left out, which closes its alert.
 */
export function sarifLog(findings: readonly Finding[], locate: (finding: Finding) => Place | undefined): object {
  const open = findings.filter((finding) => !isWaived(finding));
  const shown =
    open.length > MOST_RESULTS
      ? [...open.filter(isError), ...open.filter((finding) => !isError(finding))].slice(0, MOST_RESULTS)
      : open;
  const ids = [...new Set(shown.map(({ rule }) => rule))];
  const occurrences = new Map<string, number>();
  const results = shown.map((finding) => {
    const { rule, severity, namespace, name, message } = finding;
    const path = name === namespace ? [name] : [namespace, name].filter(Boolean);
    // Viewers drop a result without a file, so an object of the cluster gets a path of its own.
    const { file, line = 1, column = 1 } = locate(finding) ?? { file: ["cluster", ...path].join("/") };
    const physicalLocation = {
      artifactLocation: { uri: file.split("/").map(encodeURIComponent).join("/") },
      region: { startLine: line, startColumn: column, endLine: line, endColumn: column + 1 },
    };
    const subject = hash([rule, namespace, name]).slice(0, 16);
    const occurrence = (occurrences.get(subject) ?? 0) + 1;
    occurrences.set(subject, occurrence);
    return {
      ruleId: rule,
      ruleIndex: ids.indexOf(rule),
      level: severity,
      message: plain(`${path.join("/")}: ${message}`),
      locations: [{ physicalLocation, logicalLocations: [{ name, fullyQualifiedName: path.join("/") }] }],
      partialFingerprints: {
        // This is the only key that code scanning reads. It leaves out the line and the wording, which may change.
        primaryLocationLineHash: `${subject}:${occurrence}`,
        "nsjoin/v1": hash([rule, namespace, name, message]),
      },
    };
  });
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "nsjoin", rules: ids.map(descriptor) } }, results }],
  };
}

function descriptor(id: string): object {
  const rule = RULES.get(id);
  if (!rule) return { id };
  return {
    id,
    name: id,
    shortDescription: plain(rule.description),
    fullDescription: plain(rule.description),
    help: plain(rule.fix),
    defaultConfiguration: { level: rule.severity },
  };
}

function hash(parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

/** SARIF reads {0} as a placeholder and [text](target) as a link. */
function plain(text: string): { text: string } {
  return { text: text.replace(/[{}]/g, "$&$&").replaceAll("](", "\\](") };
}
