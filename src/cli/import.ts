import { Failure } from "../failure.ts";
import { destinationOf, EMPTY_PROJECT, withFiles, writeFiles } from "../migration/import/destination.ts";
import { note } from "../migration/import/notes.ts";
import { planImport } from "../migration/import/plan.ts";
import { importReport } from "../migration/import/report.ts";
import { stackFiles } from "../migration/import/stack-files.ts";
import { listsNamespaces } from "../rules/audit/audit.ts";
import { expectationFindings } from "../rules/stack-findings.ts";
import { loadSource } from "../sources/load.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { type LoadedStack, loadStack } from "../stack/config/load.ts";
import { ConfigError } from "../stack/config/problem.ts";
import type { ProjectFiles } from "../stack/config/project.ts";
import { isError } from "../stack/model/finding.ts";
import { OWNER } from "../stack/model/labels.ts";
import { someOf } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import { EXIT_FINDINGS, print } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";
import type { SourceOptions } from "./source-options.ts";

export interface ImportOptions extends SourceOptions {
  readonly into?: string;
  readonly longLived?: string[];
  readonly force?: boolean;
  readonly all?: boolean;
}

export async function importStack(options: ImportOptions): Promise<void> {
  const { into, cluster, force = false } = options;
  if (!cluster && !options.files) {
    throw new Failure("Name what to import: --files PATH or --cluster. The stack to write is --into NAME.");
  }
  const context = cluster
    ? new (await import("../sources/cluster/client.ts")).Client(options.context).context
    : options.context;
  const project = into === undefined ? EMPTY_PROJECT : projectOnDisk(options.cwd);
  const name = into ?? "imported";
  const destination = { ...destinationOf(project, name, context, force), includeFolder: into };

  const source = await loadSource({ ...options, context: cluster ? context : undefined });
  const today = source.observed ?? source.snapshot;
  if (!listsNamespaces({ snapshot: today, observed: true })) {
    throw new Failure("The source holds no Namespaces, so dead joins cannot be told from live ones. Add them to it.");
  }
  const declared = new Map(
    source.stacks.flatMap(({ stack }) => stack.namespaces.map(({ name }) => [name, stack.owner])),
  );
  const plan = planImport(today, {
    isLongLived: namespaceGlobs("--long-lived", options.longLived, today.namespaces.keys()),
    declared,
    now: Date.now(),
  });
  if (plan.namespaces.size === 0) {
    throw new Failure("There is nothing to import: every namespace is the platform's or a stack's, or is going.");
  }

  // The proof is of the text, read back as `pulumi up` will read it, with whatever the project adds.
  const texts = stackFiles(plan, destination);
  const { stack } = readBack(withFiles(project, texts), name);
  const held = [...today.namespaces.values()].filter(
    ({ name, object }) => (object?.metadata.annotations?.[OWNER] ?? declared.get(name)) === stack.owner,
  );
  if (into !== undefined && held.length > 0) {
    throw new Failure(
      `${stack.owner} already owns ${someOf(held.map(({ name }) => name))}, and would let go of what the import leaves out. ` +
        "Nothing was written. Import into another stack, or leave out --into and merge the result by hand.",
    );
  }
  const faults = [
    ...plan.differences(stack).map((difference) => note("difference", difference, difference.message)),
    ...expectationFindings(stack)
      .filter(isError)
      .map((finding) => note("check", finding, finding.message)),
  ];
  const notes = [...faults, ...plan.notes];
  const report = () => importReport(stack, notes, options.all ?? false);
  printCaveats(today.unjudged);
  if (into === undefined) {
    const config = texts.get(destination.path) ?? "";
    print(options, { config, notes }, () => config);
    if (!options.json) console.error(report());
  } else {
    writeFiles(project, texts, destination.path, force);
    for (const path of texts.keys()) console.error(`Wrote ${path}`);
    print(options, { stack: into, files: [...texts.keys()], notes }, report);
  }
  if (faults.length > 0) process.exitCode = EXIT_FINDINGS;
}

function readBack(files: ProjectFiles, name: string): LoadedStack {
  try {
    return loadStack(files, name);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new Failure(`The import does not make a valid stack, so nothing was written.\n${error.message}`);
  }
}
