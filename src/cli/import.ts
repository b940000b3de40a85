import { rmSync } from "node:fs";
import { relative, resolve } from "node:path";
import { parse } from "yaml";
import type { Client } from "../cluster/client/client.ts";
import { loadSource } from "../cluster/read/source.ts";
import { Failure } from "../failure.ts";
import { destinationOf, EMPTY_PROJECT, writeFiles } from "../migration/import/destination.ts";
import { deadNames } from "../migration/import/families.ts";
import { type ImportedStack, importedStack } from "../migration/import/import-stack.ts";
import { importReport } from "../migration/import/report.ts";
import { realPath } from "../migration/replace-files.ts";
import { sharedFileTest } from "../migration/shared-files.ts";
import { sourceCaveats } from "../reach/caveats.ts";
import { hasFailedParts } from "../reach/snapshot/gaps.ts";
import type { Snapshot } from "../reach/snapshot/snapshot.ts";
import { NamespaceDirectory } from "../rules/recognition/named-peers.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { type ProjectFiles, PulumiProject } from "../stack/config/project.ts";
import { counted, quote, shellWord, someOf } from "../wording.ts";
import { EXIT_FINDINGS, print, printCaveats, type SourceOptions } from "./command.ts";
import { newProjectFiles } from "./init-files.ts";
import { namespaceGlobs } from "./namespace-globs.ts";

interface ImportOptions extends SourceOptions {
  readonly into?: string;
  readonly longLived?: string[];
  readonly unowned?: string[];
  readonly force?: boolean;
  readonly all?: boolean;
}

const PREVIEW_TEMPLATE = "stacks/preview.template.yaml";

export async function importStack(options: ImportOptions): Promise<void> {
  const { into, cluster, unowned, force = false } = options;
  if (!cluster && !options.files) {
    throw new Failure("Name what to import: --files PATH or --cluster. The stack to write is --into NAME.");
  }
  if (unowned && into === undefined) throw new Failure("--unowned writes a second file, so it needs --into NAME.");
  const project = into === undefined ? EMPTY_PROJECT : projectOnDisk(options.cwd);
  const name = into ?? "imported";
  const isShared = sharedFileTest(new PulumiProject(project), name, (path) => realPath(options.cwd, path));
  // A stack that names its cluster is filled from that cluster, whichever is current.
  const wanted = options.context ?? destinationOf(project, name, undefined, true).writtenContext;
  const client = cluster ? new (await import("../cluster/client/client.ts")).Client(wanted) : undefined;
  const context = client?.context ?? options.context;
  const initial = parse(initialFiles(context ?? "c")["stacks/Pulumi.s.yaml"] ?? "").config;
  const found = destinationOf(project, name, context, force, initial);

  const source = await loadSource({
    ...options,
    context: client?.context,
    likelyContext: options.context,
    limits: true,
    services: true,
  });
  const today = source.observed ?? source.snapshot;
  printCaveats(sourceCaveats(today));
  if (hasFailedParts(today)) {
    throw new Failure(
      "A part of the source could not be read, so the stack would lack its access. Nothing was written.",
    );
  }
  checkPatterns(unowned, today);
  const isGuarded = source.stacks.some(({ stack }) => stack.guard) || (client && (await hasGuard(client)));
  const destination = { ...found, needsGuard: found.needsGuard && !isGuarded, includeFolder: into };
  const imported = importedStack(today, {
    project,
    name,
    destination,
    unowned,
    isLongLived: namespaceGlobs("--long-lived", options.longLived, today.namespaces.keys()),
    declared: new Map(source.stacks.flatMap(({ stack }) => stack.namespaces.map(({ name }) => [name, stack.owner]))),
    now: Date.now(),
  });
  const { texts, loaded, notes, isSound } = imported;
  const report = () => importReport(loaded.stack, notes, options.all ?? false) + nextSteps(imported, options.cwd);
  if (into === undefined) {
    const config = texts.get(destination.path) ?? "";
    print(options, { config, notes }, () => config);
    if (!options.json) console.error(report());
  } else {
    const shared = texts.keys().find(isShared);
    if (shared) throw new Failure(`${shared}\n  Another stack reads this file, so nothing was written.`);
    writeFiles(project, texts, destination.path, force);
    console.error(`Wrote ${someOf([...texts.keys()].reverse(), 3)}`);
    if (found.example.includes("nsjoin:projects")) removeExampleTemplate(project, found.writtenContext ?? "");
    print(options, { stack: into, files: [...texts.keys()], notes }, report);
  }
  if (!isSound) process.exitCode = EXIT_FINDINGS;
}

function initialFiles(context: string): Record<string, string> {
  return newProjectFiles({ name: "p", stack: "s", context, previews: true }, "module");
}

/** The template that `init --previews` writes joins the example, under the example's project. One that has been edited stays. */
function removeExampleTemplate(project: ProjectFiles, context: string): void {
  if (project.read(PREVIEW_TEMPLATE)?.replaceAll("\r\n", "\n") !== initialFiles(context)[PREVIEW_TEMPLATE]) return;
  rmSync(resolve(project.where, PREVIEW_TEMPLATE));
  console.error(`Removed the example of nsjoin init, and its ${PREVIEW_TEMPLATE}`);
}

function checkPatterns(unowned: readonly string[] | undefined, today: Snapshot): void {
  if (!unowned) return;
  const odd = unowned.find((glob) => !/^[a-z0-9][a-z0-9*?-]*$/.test(glob));
  if (odd !== undefined) {
    throw new Failure(
      `--unowned ${quote(odd)} becomes a project's pattern, so it starts with a letter or digit, and has no wildcard but * and ?.`,
    );
  }
  namespaceGlobs("--unowned", unowned, [
    ...today.namespaces.keys(),
    ...deadNames(today.policies, new NamespaceDirectory(today)),
  ]);
}

async function hasGuard(client: Client): Promise<boolean> {
  const { readGuard } = await import("../cluster/checks/guard.ts");
  return ["denies", "warns"].includes((await readGuard(client)).state);
}

function nextSteps({ groups, loaded }: ImportedStack, cwd: string): string {
  if (!groups) return "";
  const file = shellWord(relative(".", resolve(cwd, groups.file)));
  return [
    `\nThe stack does not own the ${counted(groups.count, "group")}. After pulumi up, convert them and remove the old policies:`,
    `  kubectl apply --context ${shellWord(loaded.context)} --server-side --force-conflicts -f ${file}`,
    `  nsjoin prune --stack ${loaded.name}`,
  ].join("\n");
}
