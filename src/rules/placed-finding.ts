import type { Locate } from "../stack/config/parse.ts";
import { formatProblem } from "../stack/config/problem.ts";
import { type Finding, findingTitle } from "../stack/model/finding.ts";

/** A finding in a stack, led by the file and line of the raw policy or namespace that it is about. */
export function formatPlacedFinding(finding: Finding, locate: Locate): string {
  const { namespace, name, message, at } = finding;
  const place = locate(at ?? ["namespaces", namespace, ...(name === namespace ? [] : ["policies", name])]);
  return formatProblem({ ...place, path: findingTitle(finding), message });
}
