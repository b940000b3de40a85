import { createHash } from "node:crypto";
import { RULES } from "../../rules/catalogue.ts";
import { isWaived } from "../../rules/waivers.ts";
import type { Place } from "../../stack/config/problem.ts";
import type { Finding } from "../../stack/model/finding.ts";

/** Findings as a SARIF 2.1.0 log. `locate` gives the place in a stack's files, for the findings that have one. */
export function sarifLog(findings: readonly Finding[], locate: (finding: Finding) => Place | undefined): object {
  const ids = [...new Set(findings.map(({ rule }) => rule))];
  const rules = ids.map((id) => {
    const advice = RULES.get(id);
    return { id, ...(advice && { shortDescription: plain(advice.description), help: plain(advice.fix) }) };
  });
  const results = findings.map((finding) => {
    const { rule, severity, namespace, name, message, waiver } = finding;
    const path = name === namespace ? [name] : [namespace, name].filter(Boolean);
    // Viewers drop a result without a file, so an object of the cluster gets a path of its own.
    const { file, line } = locate(finding) ?? { file: ["cluster", ...path].join("/") };
    const physicalLocation = {
      artifactLocation: { uri: file.split("/").map(encodeURIComponent).join("/") },
      region: { startLine: line ?? 1 },
    };
    const identity = JSON.stringify([rule, namespace, name, message]);
    return {
      ruleId: rule,
      ruleIndex: ids.indexOf(rule),
      level: severity,
      message: plain(`${path.join("/")}: ${message}`),
      locations: [{ physicalLocation, logicalLocations: [{ name, fullyQualifiedName: path.join("/") }] }],
      partialFingerprints: { "nsjoin/v1": createHash("sha256").update(identity).digest("hex") },
      ...(isWaived(finding) && { suppressions: [{ kind: "external", justification: waiver?.reason }] }),
    };
  });
  return { version: "2.1.0", runs: [{ tool: { driver: { name: "nsjoin", rules } }, results }] };
}

/** SARIF reads {0} as a placeholder and [text](target) as a link. */
function plain(text: string): { text: string } {
  return { text: text.replace(/[{}]/g, "$&$&").replaceAll("](", "\\](") };
}
