import type { Finding } from "../../stack/model/finding.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Waiver } from "../../stack/model/stack.ts";
import { didYouMean, quote } from "../../wording.ts";
import { JOIN_TAKES_EFFECT } from "../stack-findings.ts";
import { NEVER_WAIVED } from "../waivers.ts";
import { CATALOGUE } from "./catalogue.ts";

const WAIVABLE = [...CATALOGUE.keys(), JOIN_TAKES_EFFECT].filter((rule) => !NEVER_WAIVED.includes(rule));

/** A warning for each waiver that names no rule of the program, the pack or the audit. */
export function idleWaiverFindings(waivers: readonly Waiver[]): Finding[] {
  return waivers.flatMap(({ rule, namespace, name = "*" }, index): Finding[] => {
    if (WAIVABLE.some(nameFilter([rule]))) return [];
    const message = `${quote(rule)} is no rule that can be waived.${didYouMean(rule, WAIVABLE)}`;
    return [{ rule: "waiver-rule", severity: "warning", namespace, name, message, at: ["waivers", index, "rule"] }];
  });
}
