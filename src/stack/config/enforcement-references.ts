import type { Problem } from "./problem.ts";
import { isMap } from "./shapes.ts";

/** A stack that forgot to describe its cluster would fall outside the placement, and lose its rules in silence. */
export function enforcementProblems({ enforcement, cluster, hub }: Record<string, unknown>): Problem[] {
  if (!isMap(enforcement) || !enforcement.placement || cluster !== undefined || hub !== undefined) return [];
  const message =
    "enforcement.placement selects clusters by their labels, and this stack describes none. Add nsjoin:cluster: { name, labels }.";
  return [{ path: ["cluster"], message }];
}
