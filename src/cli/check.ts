import { hubSizeFindings } from "../hub/manifests.ts";
import { formatPlacedFinding } from "../rules/placed-finding.ts";
import { expectationFindings, stackFindings } from "../rules/stack-findings.ts";
import { underMode } from "../rules/under-mode.ts";
import { idleWaiverFindings } from "../rules/waivers.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { type LoadedStack, loadStack } from "../stack/config/load.ts";
import { ConfigError, type PlacedProblem } from "../stack/config/problem.ts";
import { type Finding, isError } from "../stack/model/finding.ts";
import { decideMode } from "../stack/model/mode.ts";
import { counted } from "../wording.ts";
import { type CommonOptions, EXIT_FAILURE, EXIT_FINDINGS, print } from "./command.ts";

/** Pulumi passes all config in one environment variable, and Linux refuses one that is larger. */
const CONFIG_LIMIT = 128 * 1024;

export function check(options: CommonOptions & { stack: string[] }): void {
  const problems: PlacedProblem[] = [];
  const findings: (Finding & { stack: string })[] = [];
  const report: string[] = [];
  for (const name of options.stack) {
    try {
      const loaded = loadStack(projectOnDisk(options.cwd), name);
      const found = [
        ...underMode(stackFindings(loaded.stack, Date.now()), decideMode(loaded.stack).mode),
        ...expectationFindings(loaded.stack),
        ...idleWaiverFindings(loaded.stack.waivers),
        ...sizeFindings(loaded),
        ...hubSizeFindings(loaded.stack),
      ];
      findings.push(...found.map((finding) => ({ stack: name, ...finding })));
      report.push(...found.map((finding) => formatPlacedFinding(finding, loaded.locate)), summary(loaded, found));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      problems.push(...error.problems);
    }
  }
  if (problems.length > 0) console.error(new ConfigError(problems).message);
  print(options, { problems, findings }, () => report.join("\n"));
  if (problems.length > 0) process.exitCode = EXIT_FAILURE;
  else if (findings.some(isError)) process.exitCode = EXIT_FINDINGS;
}

function sizeFindings({ size: { file, bytes } }: LoadedStack): Finding[] {
  if (bytes < 0.75 * CONFIG_LIMIT) return [];
  const message =
    `The config in ${file} takes ${Math.round(bytes / 1024)} KiB, and Pulumi cannot start a program with over 128 KiB. ` +
    "Move namespaces to files listed under nsjoin:include.";
  return [
    { rule: "config-size", severity: bytes < CONFIG_LIMIT ? "warning" : "error", namespace: "", name: "", message },
  ];
}

function summary({ name, stack }: LoadedStack, findings: readonly Finding[]): string {
  const { namespaces, enforcement } = stack;
  const { mode, why } = decideMode(stack);
  const errors = findings.filter(isError).length;
  const verdict = findings.length
    ? `${counted(errors, "error")}, ${counted(findings.length - errors, "warning")}`
    : "ok";
  const contents = [
    counted(namespaces.length, "namespace"),
    counted(namespaces.flatMap(({ gates }) => gates).length, "gate"),
    counted(namespaces.flatMap(({ joins }) => joins).length, "join"),
  ];
  return `${name}: ${verdict} (${contents.join(", ")})${enforcement ? `. Mode: ${mode}, as ${why}` : ""}`;
}
