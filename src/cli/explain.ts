import { loadSource } from "../cluster/read/source.ts";
import { Failure, orFailure } from "../failure.ts";
import { realPath } from "../migration/replace-files.ts";
import { type PortSet, portSet } from "../reach/connections/ports.ts";
import { editsOf, type StackFiles } from "../reach/explain/edits.ts";
import { namespacesOf, writtenEnd } from "../reach/explain/ends.ts";
import { explain } from "../reach/explain/explanation.ts";
import { liveDifference } from "../reach/explain/live-difference.ts";
import { withStacksApiServer } from "../reach/snapshot/api-server-egress.ts";
import { mistakeFindings } from "../rules/mistakes/findings.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { includedFiles } from "../stack/config/includes.ts";
import type { LoadedStack } from "../stack/config/load.ts";
import { PulumiProject } from "../stack/config/project.ts";
import { findingTitle } from "../stack/model/finding.ts";
import { parsePortRange } from "../stack/model/ports.ts";
import { printable, quote } from "../wording.ts";
import { print, printCaveats, type SourceOptions } from "./command.ts";
import { type ExplainAnswer, explanationJson } from "./explain-json.ts";
import { explanationText } from "./explain-text.ts";

interface ExplainOptions extends SourceOptions {
  readonly port?: string[];
  readonly workloads?: boolean;
}

const MAX_MISTAKES = 5;

export async function explainCommand(from: string, to: string, options: ExplainOptions): Promise<void> {
  const ends = [from, to].map(writtenEnd);
  if (options.workloads && ends.every(({ kind }) => kind === "namespace")) {
    throw new Failure("To judge a workload, write its end as NAMESPACE/WORKLOAD.");
  }
  const asked = options.port && askedPorts(options.port);
  const isStackAlone = !options.cluster && !options.files;
  const { observed, applied, ...source } = await loadSource({
    ...options,
    // A stack alone has no workloads, and asking for them outright gets the error that says so.
    workloads: isStackAlone ? ends.some((end) => "name" in end) : "if-allowed",
    services: true,
    near: {
      namespaces: namespacesOf(ends),
      hasAddress: ends.some(({ kind }) => kind === "address"),
    },
  });
  const snapshot = withStacksApiServer(source.snapshot, applied);
  const expectations = applied.flatMap(({ expect }) => expect);
  const explanation = explain(snapshot, from, to, asked, {
    expectations,
    configs: source.stacks.map(({ config }) => config),
  });
  const isOverlaid = observed !== undefined && applied.length > 0;
  const namespaces = Object.values(explanation.ends).flatMap(({ namespace }) => namespace ?? []);
  const mistakes = mistakeFindings(snapshot, namespaces, expectations).map(
    (it) => `${findingTitle(it)}\n  ${it.message}`,
  );
  const more =
    mistakes.length > MAX_MISTAKES ? [`audit lists ${mistakes.length - MAX_MISTAKES} more findings like these.`] : [];
  const { remedy } = explanation;
  const answer: ExplainAnswer = {
    ...explanation,
    remarks: [...explanation.remarks, ...mistakes.slice(0, MAX_MISTAKES), ...more],
    laidOver: isOverlaid ? (options.cluster ? "cluster" : "files") : undefined,
    live: isOverlaid ? liveDifference(observed, snapshot, explanation, asked) : undefined,
    stacks: source.stacks
      .filter(({ config }) => namespaces.some((name) => Object.hasOwn(config.namespaces ?? {}, name)))
      .map(({ name }) => name),
    edits: remedy?.kind === "config" ? editsOf(remedy, withIncludedFiles(source.stacks, options)) : undefined,
    unenforced: options.cluster ? await whyUnenforced(options.context ?? source.stacks[0]?.context) : undefined,
  };
  print(options, explanationJson(answer), () => printable(explanationText(answer)));
  printCaveats(explanation.caveats);
}

function withIncludedFiles(stacks: readonly LoadedStack[], { cwd }: ExplainOptions): StackFiles[] {
  if (stacks.length === 0) return [];
  const project = new PulumiProject(projectOnDisk(cwd));
  const filesOf = (name: string) => {
    const paths = orFailure(() => includedFiles(project, name));
    // Another stack's broken file is for its own check to report.
    return paths instanceof Failure ? [] : paths;
  };
  return stacks.map((stack) => {
    const own = filesOf(stack.name);
    const others = own.length > 0 ? project.stackNames().filter((name) => name !== stack.name) : [];
    const shared = new Set(others.flatMap(filesOf).map((path) => realPath(cwd, path)));
    return { ...stack, included: new Map(own.map((path) => [path, { isShared: shared.has(realPath(cwd, path)) }])) };
  });
}

async function whyUnenforced(context: string | undefined): Promise<string | undefined> {
  const [{ Client }, { pluginWarning }] = await Promise.all([
    import("../cluster/client/client.ts"),
    import("../cluster/checks/plugin.ts"),
  ]);
  const warning = await pluginWarning(new Client(context));
  return warning && `plugin-does-not-enforce: ${warning}`;
}

/** Takes the form that nsjoin prints, TCP/80, as well as the stack file's. */
function askedPorts(texts: string[]): PortSet {
  return portSet(
    texts.map((text) => {
      const range = parsePortRange(text.replace(/^([a-z]+)\/(.*)$/i, "$2/$1"));
      if (range) return range;
      throw new Failure(`--port ${quote(text)} is not a port. Write 80, 8000-8010 or 53/UDP, from 1 to 65535.`);
    }),
  );
}
