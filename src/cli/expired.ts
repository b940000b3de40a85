import { Client } from "../cluster/client/client.ts";
import type { NamespaceObject } from "../kube/objects.ts";
import { NAMESPACES } from "../kube/paths.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { PulumiProject } from "../stack/config/project.ts";
import {
  describeLapsedJoin,
  type Expired,
  findExpired,
  type LapsedJoin,
  lapsedJoins,
} from "../stack/lifecycle/expired.ts";
import { KEEP_NAMESPACE } from "../stack/model/labels.ts";
import { printable } from "../wording.ts";
import { type CommonOptions, EXIT_FINDINGS, print } from "./command.ts";

export async function expired(options: CommonOptions & { context?: string; stacks?: boolean }): Promise<void> {
  // Owners are annotations, which no selector can match, and a namespace that lost its labels still blocks its stack.
  const live = await new Client(options.context).list<NamespaceObject>(NAMESPACES);
  const now = Date.now();
  const found = findExpired(live, now);
  for (const name of found.unreadable) console.error(`The expiry of "${name}" cannot be read, so it is not listed.`);
  if (options.stacks) {
    const prefix = `${new PulumiProject(projectOnDisk(options.cwd)).name}/`;
    const stacks = found.stacks.filter((owner) => owner.startsWith(prefix)).map((owner) => owner.slice(prefix.length));
    // A list for a pipeline to act on is a result, not a finding.
    return print(options, stacks, () => stacks.join("\n"));
  }
  const joins = live.flatMap((namespace) => lapsedJoins(namespace, now));
  print(options, { ...found, ...(joins.length > 0 && { joins }) }, () => report(found, joins));
  if (found.namespaces.length > 0 || found.unowned || joins.length > 0) process.exitCode = EXIT_FINDINGS;
}

function report({ namespaces, unowned = [] }: Expired, joins: readonly LapsedJoin[]): string {
  const lines = [...Map.groupBy(namespaces, ({ owner }) => owner)].flatMap(([owner, own]) => [
    own[0]?.remove
      ? `${owner}: keep the stack, and remove these entries from its config`
      : `${owner}: all expired, so run  pulumi destroy --stack ${owner.split("/")[1]}`,
    ...own.map(
      ({ namespace, remove, lifetime, expiredAt }) => `  ${remove ?? namespace}  ${lifetime}, expired ${expiredAt}`,
    ),
  ]);
  if (unowned.length > 0) lines.push("Previews that no stack owns, which nsjoin pipeline sweep deletes:");
  for (const { namespace, expiredAt, kept } of unowned) {
    lines.push(`  ${namespace}  expired ${expiredAt}${kept ? `, but ${KEEP_NAMESPACE} keeps it` : ""}`);
  }
  if (joins.length > 0) lines.push("Still open, until the next nsjoin pipeline sweep or pulumi up:");
  for (const join of joins) lines.push(`  ${describeLapsedJoin(join)}`);
  return printable(lines.join("\n")) || "Nothing has expired.";
}
