import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { newRemarks, ruleVerdict } from "./findings.ts";
import { refusalsOffline, relatedStacks } from "./refusals.ts";
import type { Remark } from "./review.ts";
import type { Revision } from "./revisions.ts";

/** Why `up` would refuse a preview that is made from a template after the change, and did not before the change. */
export function previewRefusals(template: Revision, stacks: { before: Stack; after: Stack }[]): Remark[] {
  const refusalsOf = (preview: LoadedStack | undefined, beside: readonly Stack[]) => {
    if (!preview) return [];
    const absent = stackModel(preview.stack.owner, {});
    const targets = relatedStacks(preview.stack, absent, beside);
    return [
      ...refusalsOffline(preview, absent, targets).refusals,
      ...ruleVerdict(preview, stackSnapshot([]), { outsiders: stackSnapshot(targets), others: beside }).refusals,
    ];
  };
  const [earlier, later] = [stacks.map(({ before }) => before), stacks.map(({ after }) => after)];
  return newRemarks(refusalsOf(template.after, later), refusalsOf(template.before, earlier)).map(
    ({ where, message }) => ({ where, message: `A preview's pulumi up would be refused. ${message}` }),
  );
}
