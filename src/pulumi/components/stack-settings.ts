import type { StackSettings } from "../../cluster/claiming/claim-terms.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { getOrganization, isMocked } from "../sdk.ts";

export function stackSettings({ owner, teardownTimeout }: Stack): StackSettings {
  // Every self-managed backend calls its one organization "organization". Mocks need not name any.
  const organization = isMocked() ? undefined : getOrganization();
  return { owner, teardownTimeout, organization: organization === "organization" ? undefined : organization };
}
