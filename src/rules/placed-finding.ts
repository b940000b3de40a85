import type { Locate } from "../stack/config/parse.ts";
import { formatProblem, type KeyPath } from "../stack/config/problem.ts";
import { type Finding, findingTitle } from "../stack/model/finding.ts";

/** A finding in a stack, led by the file and line of the raw policy or namespace that it is about. */
export function formatPlacedFinding(finding: Finding, locate: Locate): string {
  return formatProblem({ ...locate(findingPath(finding)), path: findingTitle(finding), message: finding.message });
}

/** The config key that a finding is about. */
export function findingPath({ namespace, name, at }: Pick<Finding, "namespace" | "name" | "at">): KeyPath {
  return at ?? ["namespaces", namespace, ...(name === namespace ? [] : ["policies", name])];
}
