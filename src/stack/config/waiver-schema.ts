import { object, textWhere } from "./shapes.ts";
import { expiry, glob } from "./values.ts";

export const waiver = object({
  rule: glob.describe("The rule to waive, or a pattern of rules."),
  namespace: glob.describe("A pattern of the namespaces in which it is waived."),
  name: glob.optional().describe("A pattern of the policies for which it is waived. Default: every one."),
  reason: textWhere((value) => value.trim() === "" && "is no reason. Say why the rule cannot be kept.").describe(
    "Why the rule cannot be kept.",
  ),
  expires: expiry.describe("The waiver's last day, or the time at which it lapses."),
});
