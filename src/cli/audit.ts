import { loadSource, loadSources, type Source } from "../cluster/read/source.ts";
import { Failure } from "../failure.ts";
import { hasNothingToJudge, isPartlyJudged, refuseIfNothingToJudge } from "../migration/audit/coverage.ts";
import { placeFinder } from "../migration/audit/places.ts";
import { auditReport, periodInWords } from "../migration/audit/report.ts";
import { MOST_RESULTS, sarifLog } from "../migration/audit/sarif.ts";
import { caveats } from "../reach/caveats.ts";
import { hasFailedParts, notJudged } from "../reach/snapshot/gaps.ts";
import type { Snapshot } from "../reach/snapshot/snapshot.ts";
import { coverageOf } from "../reach/traffic/coverage.ts";
import { type AuditInput, adoptedIn, auditFindings, type LiveFacts, listsNamespaces } from "../rules/audit/audit.ts";
import { AUDIT_RULES } from "../rules/catalogue.ts";
import { isWaived } from "../rules/waivers.ts";
import type { Finding } from "../stack/model/finding.ts";
import { didYouMean, quote } from "../wording.ts";
import { acrossClusters, clustersTable, mergedCaveats, withClustersInWords } from "./audit-clusters.ts";
import { EXIT_FAILURE, EXIT_FINDINGS, print, printCaveats, printNote, type SourceOptions } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";

interface AuditOptions extends SourceOptions {
  readonly format?: "text" | "json" | "sarif";
  readonly namespace?: string[];
  readonly rule?: string[];
  readonly all?: boolean;
  readonly longLived?: string[];
}

export async function audit(options: AuditOptions): Promise<void> {
  const { format = options.json ? "json" : "text", rule: rules } = options;
  if (options.json && format !== "json") throw new Failure(`Give either --json or --format ${format}, not both.`);
  const known = AUDIT_RULES.toSorted();
  for (const rule of rules?.filter((rule) => !known.includes(rule)) ?? []) {
    throw new Failure(`There is no rule ${quote(rule)}.${didYouMean(rule, known)} The rules: ${known.join(", ")}.`);
  }

  const sources = await sourcesToAudit(options, Boolean(options.stack || options.cluster));
  const snapshots = sources.map((source) => source.observed ?? source.snapshot);
  const namesIn = (all: Snapshot[]) => all.flatMap(({ namespaces }) => [...namespaces.keys()]);
  // A namespace that is declared and missing has findings too.
  const inScope = namespaceGlobs("--namespace", options.namespace, namesIn(sources.map(({ snapshot }) => snapshot)));
  const isLongLived = namespaceGlobs("--long-lived", options.longLived, namesIn(snapshots));
  const isWanted = ({ namespace, rule }: Finding) =>
    (namespace === "" || (inScope?.(namespace) ?? true)) && (rules?.includes(rule) ?? true);
  const now = Date.now();
  const audited = await Promise.all(
    sources.map(async (source) => {
      const input = { ...(await auditInput(source, options, now)), isLongLived };
      return { source, input, findings: auditFindings(input).filter(isWanted) };
    }),
  );
  const findings = acrossClusters(audited, (each) => each.findings);
  const inWords = findings.map((finding) => withClustersInWords(finding, sources.length));

  const recording = audited[0]?.input.recording;
  const flows = recording && coverageOf(recording);
  const period = flows ? periodInWords(flows) : "";
  const places = sources.map((source) => placeFinder(source, options.cwd));
  const placeOf = (finding: Finding & { clusters?: string[] }) =>
    places[sources.findIndex(({ cluster }) => !finding.clusters || cluster === finding.clusters[0])]?.(finding);
  const clusters = sources.length > 1 ? sources.map(({ cluster }) => cluster) : undefined;
  const result =
    format === "sarif"
      ? sarifLog(inWords, placeOf)
      : { clusters, findings, notJudged: acrossClusters(audited, ({ input }) => notJudged(input.snapshot)), flows };
  const report = () => {
    const adopted = audited.map(({ input }) => adoptedIn(input));
    return auditReport(inWords, {
      all: options.all,
      isPartial: snapshots.some(isPartlyJudged),
      // Whoever asks for a rule by name wants to see its findings.
      isAdopted: rules ? undefined : (namespace) => adopted.some((isAdopted) => isAdopted(namespace)),
    });
  };
  print({ ...options, json: format !== "text" }, result, () => `${clustersTable(audited)}${report()}\n\n${period}`);
  if (format === "sarif" && period) console.error(period);
  if (format === "sarif" && findings.filter((finding) => !isWaived(finding)).length > MOST_RESULTS) {
    printNote(`Code scanning takes at most ${MOST_RESULTS} results, so the log holds that many, errors first.`);
  }
  if (!audited.some(({ input }) => listsNamespaces(input))) {
    printNote("This source does not list a cluster's namespaces, so nothing is reported as stale or gone.");
  }
  const notes = mergedCaveats(snapshots.flatMap((snapshot) => caveats(snapshot, "namespaces", inScope)));
  printCaveats(notes.filter(({ kind }) => kind !== "named-port"));
  if (!findings.every(isWaived)) process.exitCode = EXIT_FINDINGS;
  else if (snapshots.some(hasFailedParts) || sources.every(hasNothingToJudge)) process.exitCode = EXIT_FAILURE;
}

/** The clusters that the options describe. Traffic was recorded on one cluster, so with flows there is only one. */
export async function sourcesToAudit(options: SourceOptions, limits: boolean): Promise<Source[]> {
  const { flows, files } = options;
  if (flows?.includes("-") && files?.includes("-")) {
    throw new Failure("Only one of --flows and --files can read standard input.");
  }
  const request = { ...options, workloads: "if-allowed", services: true, limits } as const;
  const sources = flows ? [await loadSource(request)] : await loadSources(request);
  if (sources[0] && sources.every(hasNothingToJudge)) refuseIfNothingToJudge(sources[0], files);
  return sources;
}

/** A source, with its recorded traffic and what only its live cluster can say. */
export async function auditInput(source: Source, options: SourceOptions, now: number): Promise<AuditInput> {
  const { observed, stacks, applied } = source;
  const { flows, cluster, context = stacks[0]?.context } = options;
  const snapshot = observed ?? source.snapshot;
  const recording = flows && (await (await import("../sources/flows/read.ts")).readFlows(flows, observed));
  const live = cluster ? await askCluster(context, snapshot) : undefined;
  return { snapshot, observed: observed !== undefined, stacks: applied, now, recording, live };
}

async function askCluster(context: string | undefined, snapshot: Snapshot): Promise<LiveFacts> {
  const [{ Client }, { liveFacts }] = await Promise.all([
    import("../cluster/client/client.ts"),
    import("../migration/audit/live.ts"),
  ]);
  return liveFacts(new Client(context), snapshot);
}
