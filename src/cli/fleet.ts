import { Failure } from "../failure.ts";
import { offlineStatus, type StackStatus } from "../review/fleet/status.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { PulumiProject } from "../stack/config/project.ts";
import { ProjectStacks } from "../stack/config/project-stacks.ts";
import { findingTitle } from "../stack/model/finding.ts";
import { columns, printable } from "../wording.ts";
import { type CommonOptions, EXIT_FAILURE, EXIT_FINDINGS, print } from "./command.ts";

const FINDINGS_SHOWN = 20;

export async function fleet(options: CommonOptions & { stack?: string[]; live?: boolean }): Promise<void> {
  const project = new PulumiProject(projectOnDisk(options.cwd));
  const names = [...new Set(options.stack ?? project.stackNames())];
  if (names.length === 0) throw new Failure(`The project has no stack files in ${project.stackFolder}.`);
  for (const name of names) if (!project.stackFile(name)) throw project.noSuchStack(name);

  const projectStacks = new ProjectStacks(project.files);
  const live = options.live && new (await import("../review/fleet/live.ts")).LiveFleet();
  const status = async (name: string): Promise<StackStatus> => {
    const loaded = projectStacks.tryLoad(name);
    if (loaded instanceof Failure) return { stack: name, state: "invalid", error: loaded.message };
    const offline = offlineStatus(loaded, Date.now(), () => projectStacks.beside(loaded));
    return live ? live.status(loaded, offline, Date.now()) : offline;
  };
  const stacks = await Promise.all(names.map(status));
  print(options, { stacks }, () => printable([table(stacks), ...stacks.flatMap(details)].join("\n\n")));
  if (stacks.some(({ error }) => error)) process.exitCode = EXIT_FAILURE;
  else if (stacks.some((each) => each.state !== "invalid" && each.findings.length > 0))
    process.exitCode = EXIT_FINDINGS;
}

function table(stacks: readonly StackStatus[]): string {
  const rows = stacks.flatMap((status) => {
    if (status.state === "invalid") return [[status.stack, "", "", "invalid"]];
    const { stack, cluster, hub, mode, why, state, findings, managedClusters = [] } = status;
    const count = state === "unreachable" ? state : String(findings.length);
    return [
      [stack, hub ? `${cluster} (hub)` : cluster, mode, count, why],
      ...managedClusters.map(({ cluster, mode, compliance, why }) => ["", `  ${cluster}`, mode, compliance, why]),
    ];
  });
  return columns([["STACK", "CLUSTER", "MODE", "FINDINGS", "WHY"], ...rows]);
}

function details(status: StackStatus): string[] {
  const findings = status.state === "invalid" ? [] : status.findings;
  const left = findings.length - FINDINGS_SHOWN;
  const lines = [
    ...(status.error?.split("\n") ?? []),
    ...findings
      .slice(0, FINDINGS_SHOWN)
      .flatMap((finding) => [findingTitle(finding), ...finding.message.split("\n").map((line) => `  ${line}`)]),
    ...(left > 0 ? [`and ${left} more, which --json lists`] : []),
  ];
  return lines.length > 0 ? [[`${status.stack}:`, ...lines].join("\n  ")] : [];
}
