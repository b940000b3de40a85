import type { NamespaceObject } from "../kube/objects.ts";
import { NAMESPACES } from "../kube/paths.ts";
import { Client } from "../sources/cluster/client.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { Project } from "../stack/config/project.ts";
import { type Expired, findExpired } from "../stack/lifecycle/expired.ts";
import { type CommonOptions, EXIT_FINDINGS, print } from "./command.ts";

export async function expired(options: CommonOptions & { context?: string; stacks?: boolean }): Promise<void> {
  // Owners are annotations, which no selector can match, and a namespace that lost its labels still blocks its stack.
  const found = findExpired(await new Client(options.context).list<NamespaceObject>(NAMESPACES), Date.now());
  for (const name of found.unreadable) console.error(`The expiry of "${name}" cannot be read, so it is not listed.`);
  if (options.stacks) {
    const prefix = `${new Project(projectOnDisk(options.cwd)).name}/`;
    const stacks = found.stacks.filter((owner) => owner.startsWith(prefix)).map((owner) => owner.slice(prefix.length));
    // A list for a pipeline to act on is a result, not a finding.
    return print(options, stacks, () => stacks.join("\n"));
  }
  print(options, found, () => report(found));
  if (found.namespaces.length > 0) process.exitCode = EXIT_FINDINGS;
}

function report({ namespaces }: Expired): string {
  const lines = [...Map.groupBy(namespaces, ({ owner }) => owner)].flatMap(([owner, own]) => [
    own[0]?.remove
      ? `${owner}: keep the stack, and remove these entries from its config`
      : `${owner}: all expired, so run  pulumi destroy --stack ${owner.split("/")[1]}`,
    ...own.map(
      ({ namespace, remove, lifetime, expiredAt }) => `  ${remove ?? namespace}  ${lifetime}, expired ${expiredAt}`,
    ),
  ]);
  return lines.join("\n") || "Nothing has expired.";
}
