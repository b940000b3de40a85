import { type Finding, isError } from "../stack/model/finding.ts";
import type { Mode } from "../stack/model/mode.ts";

/** What the rules' findings come to in a mode. Expectations are not rules, and hold in every mode. */
export function underMode(findings: readonly Finding[], mode: Mode): Finding[] {
  if (mode === "off") return [];
  return findings.map((finding) =>
    mode === "inform" && isError(finding)
      ? { ...finding, severity: "warning", message: `Enforcing would refuse this. ${finding.message}` }
      : finding,
  );
}
