import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { announcementOf } from "../../cluster/checks/checked-stack.ts";
import { ANNOUNCE_FUNCTION } from "../provider/types.ts";
import { invoke, isMocked } from "../sdk.ts";
import type { Destination } from "./destination.ts";

/** Tells nsjoin's provider what the run declares, before any of the namespaces is registered. */
export async function announce(
  checked: CheckedStack,
  { context, nsjoinProvider }: Destination,
  compact: ReadonlySet<string>,
): Promise<void> {
  if (isMocked()) return;
  const announcement = announcementOf(checked, context, compact);
  // It is sent as text, because the SDK's cost grows with the number of values.
  await invoke(ANNOUNCE_FUNCTION, { json: JSON.stringify(announcement) }, { provider: nsjoinProvider });
}
