import { readFileSync } from "node:fs";
import { loadFlows } from "../cluster/read/flows.ts";
import { learn, missesTheStack } from "../migration/learn/plan.ts";
import { learnReport } from "../migration/learn/report.ts";
import { editedFiles } from "../migration/learn/write.ts";
import { realPath, replaceFiles } from "../migration/replace-files.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStack } from "../stack/config/load.ts";
import { printable } from "../wording.ts";
import type { SourceOptions } from "./command.ts";
import { EXIT_FINDINGS, print } from "./command.ts";

interface LearnOptions extends Omit<SourceOptions, "stack"> {
  readonly stack: string;
  readonly flows: string[];
  readonly write?: boolean;
}

export async function learnFromFlows(options: LearnOptions): Promise<void> {
  const files = projectOnDisk(options.cwd);
  const loaded = loadStack(files, options.stack);
  const { recording, observed } = await loadFlows({ ...options, stack: [options.stack] });
  const learned = learn(loaded, recording, observed);
  const onDisk = (path: string) => realPath(options.cwd, path);
  const edited = options.write
    ? editedFiles(files, loaded, learned, (path) => readFileSync(onDisk(path), "utf8"), onDisk)
    : undefined;
  if (edited) replaceFiles(options.cwd, edited);
  const written = edited && [...edited.keys()];
  const { stack: _, ...result } = learned;
  print(options, { ...result, written: written ?? [] }, () => printable(learnReport(learned, written)));
  if (learned.forbidden.length + learned.unresolved.length > 0 || missesTheStack(learned))
    process.exitCode = EXIT_FINDINGS;
}
