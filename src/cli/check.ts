import { Failure } from "../failure.ts";
import { verdictOn } from "../review/verdict.ts";
import { formatPlacedFinding } from "../rules/placed-finding.ts";
import { idleWaiverFindings } from "../rules/waivers.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { COMPACT_FROM, type LoadedStack } from "../stack/config/load.ts";
import { ConfigError, type PlacedProblem, placedProblem } from "../stack/config/problem.ts";
import { type ProjectFiles, PulumiProject } from "../stack/config/project.ts";
import { ProjectStacks } from "../stack/config/project-stacks.ts";
import type { StackConfig } from "../stack/config/schema.ts";
import { type Finding, isError } from "../stack/model/finding.ts";
import { decideMode } from "../stack/model/mode.ts";
import { SWEEP_NAMESPACE } from "../stack/model/names.ts";
import { counted } from "../wording.ts";
import { type CommonOptions, EXIT_FAILURE, EXIT_FINDINGS, print, printNote } from "./command.ts";

export function check(options: CommonOptions & { stack?: string[] }): void {
  const files = projectOnDisk(options.cwd);
  const projectStacks = new ProjectStacks(files);
  const problems: PlacedProblem[] = [];
  const findings: (Finding & { stack: string })[] = [];
  const notes: { stack: string; message: string }[] = [];
  const stacks: Record<string, Pick<StackConfig, "namespaces">> = {};
  const report: string[] = [];
  for (const name of options.stack ?? everyStack(files)) {
    try {
      const loaded = projectStacks.load(name);
      const verdict = verdictOn(loaded.stack, { size: loaded.size, others: () => projectStacks.beside(loaded) });
      if (verdict.problems.length > 0)
        throw new ConfigError(verdict.problems.map((it) => placedProblem(loaded.locate(it.path), it)));
      const found = [...verdict.findings, ...(loaded.warnings ?? []), ...idleWaiverFindings(loaded.stack.waivers)];
      findings.push(...found.map((finding) => ({ stack: name, ...finding })));
      notes.push(...notesOn(loaded).map((message) => ({ stack: name, message })));
      stacks[name] = { namespaces: loaded.config.namespaces ?? {} };
      report.push(...found.map((finding) => formatPlacedFinding(finding, loaded.locate)), summary(loaded, found));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      problems.push(...error.problems);
    }
  }
  if (problems.length > 0) console.error(new ConfigError(problems).message);
  print(options, { problems, findings, notes, stacks }, () => report.join("\n"));
  for (const { stack, message } of notes) printNote(`${stack}: ${message}`);
  if (problems.length > 0) process.exitCode = EXIT_FAILURE;
  else if (findings.some(isError)) process.exitCode = EXIT_FINDINGS;
}

function everyStack(files: ProjectFiles): string[] {
  const project = new PulumiProject(files);
  const names = project.stackNames();
  if (names.length > 0) return names;
  throw new Failure(`There is no stack to check: ${files.where} has no ${project.stackPath("NAME")}.`);
}

/** What is worth knowing, and no fault of the stack. */
function notesOn({ config, stack, environments }: LoadedStack): string[] {
  const notes: string[] = [];
  if (stack.namespaces.length >= COMPACT_FROM && !config.resources && !stack.hub) {
    notes.push(
      `With ${stack.namespaces.length} namespaces, pulumi up is far quicker with nsjoin:resources: compact, and the move rewrites no object. ` +
        "To keep one Pulumi resource for each object, and end this note, write nsjoin:resources: separate.",
    );
  }
  if (environments.length > 0) {
    notes.push(
      `Config from the ESC environment ${environments.join(", ")} was not read. pulumi preview checks that too.`,
    );
  }
  return notes;
}

function summary({ name, stack }: LoadedStack, findings: readonly Finding[]): string {
  const { namespaces, enforcement } = stack;
  const { mode, why } = decideMode(stack);
  const errors = findings.filter(isError).length;
  const verdict = findings.length
    ? `${counted(errors, "error")}, ${counted(findings.length - errors, "warning")}`
    : "ok";
  const contents = [
    counted(namespaces.filter(({ name }) => name !== SWEEP_NAMESPACE).length, "namespace"),
    counted(namespaces.flatMap(({ gates }) => gates).length, "gate"),
    counted(namespaces.flatMap(({ joins }) => joins).length, "join"),
  ];
  return `${name}: ${verdict} (${contents.join(", ")})${enforcement ? `. Mode: ${mode}, as ${why}` : ""}`;
}
