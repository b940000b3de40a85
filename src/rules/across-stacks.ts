import { joinConsentFaults } from "../stack/model/consent.ts";
import type { Finding } from "../stack/model/finding.ts";
import { membersOfExternalProjects } from "../stack/model/project-joins.ts";
import { ownProjects } from "../stack/model/projects.ts";
import type { Stack } from "../stack/model/stack.ts";
import { finding } from "./catalogue.ts";
import { beyondProjectsFindings, joinPath } from "./config-findings.ts";

/**
 * The joins of a stack that another stack's gate or project does not allow. `pulumi up` asks the cluster instead.
 * `readOthers` gives the other stacks of the cluster, and is called only for a stack that depends on some.
 */
export function acrossStacksFindings(stack: Stack, readOthers: () => readonly Stack[]): Finding[] {
  const members = membersOfExternalProjects(stack);
  if (stack.external.length === 0 && members.length === 0) return [];
  const others = readOthers();
  const declared = new Map(others.flatMap(ownProjects).map((project) => [project.name, project]));
  const projects = stack.projects.map((it) => (it.role === "external" && declared.get(it.name)) || it);
  // A project that no file declares may permit any join.
  const unknown = projects.filter(({ role }) => role === "external").map(({ name }) => name);
  const namespaces = members.filter((member) => !member.projects.some((name) => unknown.includes(name)));
  return [...refusedJoinFindings(stack, others), ...beyondProjectsFindings({ namespaces, projects })];
}

function refusedJoinFindings(stack: Stack, others: readonly Stack[]): Finding[] {
  const external = new Set(stack.external);
  const targets = new Map(
    others
      .flatMap(({ namespaces }) => namespaces)
      .filter(({ name, handTo }) => external.has(name) && !handTo)
      .map((target) => [target.name, target]),
  );
  return stack.namespaces.flatMap(({ name, joins }) =>
    joins.flatMap((join) =>
      joinConsentFaults(name, join, targets.get(join.to)?.gates ?? [], targets.get(join.to)?.contact).map((fault) => ({
        ...finding("join-without-consent", { name }, fault),
        at: joinPath({ name }, join),
      })),
    ),
  );
}
