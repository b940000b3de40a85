import pMap from "p-map";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import { ownershipFault } from "../../stack/lifecycle/ownership.ts";
import { TARGET_LABEL } from "../../stack/model/labels.ts";
import { retryOnConflict } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { AT_ONCE } from "../contents/live-contents.ts";
import type { Run, StackName } from "../run.ts";
import { stateFault } from "./take-namespace.ts";

/**
 * Gives the stack's existing targets their mark before any joiner is written. A joiner's policy that came first would
 * cut the connections that it carries until the target had caught up.
 */
export async function markTargets(client: Client, stack: StackName, run: Run): Promise<void> {
  const mark = ({ mark, ...target }: NonNullable<Run["announcement"]>["unmarked"][number]) =>
    retryOnConflict(async () => {
      const live = await client.get<NamespaceObject>(namespacePath(target.name));
      if (!live || live.metadata.deletionTimestamp) return;
      // The namespace's own claim reports such a fault.
      if (ownershipFault(live, stack.owner, target) ?? (await stateFault(live, { ...stack, ...target }, run))) return;
      const metadata = { resourceVersion: live.metadata.resourceVersion, labels: { [TARGET_LABEL]: mark } };
      await client.patch(namespacePath(target.name), { metadata });
    });
  await pMap(run.announcement?.unmarked ?? [], mark, AT_ONCE);
}
