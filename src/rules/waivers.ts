import { DAY_MS, expiryMs } from "../stack/model/expiry.ts";
import type { Finding } from "../stack/model/finding.ts";
import { nameFilter } from "../stack/model/name-filter.ts";
import { DEFAULT_POLICY_NAMES } from "../stack/model/names.ts";
import type { Waiver } from "../stack/model/stack.ts";
import { didYouMean, quote } from "../wording.ts";
import { finding, RULES, type RuleName } from "./catalogue.ts";

const NOTICE_MS = 14 * DAY_MS;
export const WAIVER_EXPIRY = "waiver-expiry" satisfies RuleName;

/** An expectation in the project's config binds every stack, so no stack's waiver may lift it. */
const NEVER_WAIVED: readonly string[] = ["expectation", WAIVER_EXPIRY, "waiver-rule"] satisfies RuleName[];

export function isWaived({ waiver }: Finding): boolean {
  return waiver !== undefined && !waiver.lapsed;
}

/** Turns the findings that a waiver covers into warnings that say why. One whose waiver has lapsed stays as it is. */
export function applyWaivers<F extends Finding>(findings: readonly F[], waivers: readonly Waiver[], now: number): F[] {
  const longestFirst = waivers
    .map((waiver) => ({ ...waiver, covers: matcher(waiver), endsAt: expiryMs(waiver.expires) }))
    .sort((a, b) => b.endsAt - a.endsAt);
  return findings.map((finding) => {
    const waiver = NEVER_WAIVED.includes(finding.rule) ? undefined : longestFirst.find(({ covers }) => covers(finding));
    if (!waiver) return finding;
    const { reason, expires } = waiver;
    const lapsed = !(now < waiver.endsAt);
    return {
      ...finding,
      severity: lapsed ? finding.severity : "warning",
      message: `${lapsed ? "Its waiver lapsed on" : "Waived until"} ${expires} (${quote(reason)}): ${finding.message}`,
      waiver: { reason, expires, lapsed },
    };
  });
}

function matcher({ rule, namespace, name = "*" }: Waiver): (finding: Finding) => boolean {
  const [isRule, isNamespace, isName] = [nameFilter([rule]), nameFilter([namespace]), nameFilter([name])];
  // A finding about the whole cluster has no namespace, and only a waiver for all of them covers it.
  const isThere = (finding: Finding) => (finding.namespace ? isNamespace(finding.namespace) : namespace === "*");
  // allow-from-* is the usual waiver of Tower's policies, and must not excuse a rule added to a default policy.
  const isSpared = (finding: Finding) =>
    finding.rule === ("no-allow-from-in-long-lived" satisfies RuleName) &&
    DEFAULT_POLICY_NAMES.includes(finding.name) &&
    finding.name !== name;
  return (finding) => !isSpared(finding) && isRule(finding.rule) && isThere(finding) && isName(finding.name);
}

/** An error for each waiver that has lapsed, and a warning for each that will within two weeks. */
export function waiverFindings(waivers: readonly Waiver[], now: number): Finding[] {
  return waivers.flatMap(({ rule, namespace, name = "*", expires }, index): Finding[] => {
    const left = expiryMs(expires) - now;
    if (left > NOTICE_MS) return [];
    const message = `The waiver of ${rule} ${left > 0 ? "lapses" : "lapsed"} on ${expires}. Remove its cause, or renew it.`;
    const severity = left > 0 ? "warning" : "error";
    return [{ rule: WAIVER_EXPIRY, severity, namespace, name, message, at: ["waivers", index] }];
  });
}

/** A warning for each waiver that names no rule of the program, the pack or the audit. */
export function idleWaiverFindings(waivers: readonly Waiver[]): Finding[] {
  const waivable = [...RULES.keys()].filter((rule) => !NEVER_WAIVED.includes(rule));
  return waivers.flatMap(({ rule, namespace, name = "*" }, index): Finding[] => {
    if (waivable.some(nameFilter([rule]))) return [];
    const message = `${quote(rule)} is no rule that can be waived.${didYouMean(rule, waivable)}`;
    return [{ ...finding("waiver-rule", { namespace, name }, message), at: ["waivers", index, "rule"] }];
  });
}
