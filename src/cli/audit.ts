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
import { adoptedIn, auditFindings, type LiveFacts, listsNamespaces } from "../rules/audit/audit.ts";
import { AUDIT_RULES } from "../rules/catalogue.ts";
import { isWaived } from "../rules/waivers.ts";
import type { Finding } from "../stack/model/finding.ts";
import { didYouMean, quote } from "../wording.ts";
import { acrossClusters, clustersTable, mergedCaveats, withClustersInWords } from "./audit-clusters.ts";
import { printCaveats } from "./caveats.ts";
import type { SourceOptions } from "./command.ts";
import { EXIT_FAILURE, EXIT_FINDINGS, print } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";

interface AuditOptions extends SourceOptions {
  readonly format?: "text" | "json" | "sarif";
  readonly namespace?: string[];
  readonly rule?: string[];
  readonly all?: boolean;
  readonly longLived?: string[];
  readonly flows?: string[];
}

export async function audit(options: AuditOptions): Promise<void> {
  const { format = options.json ? "json" : "text", rule: rules } = options;
  if (options.json && format !== "json") throw new Failure(`Give either --json or --format ${format}, not both.`);
  const known = AUDIT_RULES.toSorted();
  for (const rule of rules?.filter((rule) => !known.includes(rule)) ?? []) {
    throw new Failure(`There is no rule ${quote(rule)}.${didYouMean(rule, known)} The rules: ${known.join(", ")}.`);
  }

  if (options.flows?.includes("-") && options.files?.includes("-")) {
    throw new Failure("Only one of --flows and --files can read standard input.");
  }

  const request = {
    ...options,
    workloads: "if-allowed",
    services: true,
    limits: Boolean(options.stack || options.cluster),
  } as const;
  // Traffic was recorded on one cluster.
  const sources = options.flows ? [await loadSource(request)] : await loadSources(request);
  const [first] = sources as [Source];
  if (sources.every(hasNothingToJudge)) refuseIfNothingToJudge(first, options.files);
  const snapshots = sources.map((source) => source.observed ?? source.snapshot);
  const namesIn = (all: Snapshot[]) => all.flatMap(({ namespaces }) => [...namespaces.keys()]);
  // A namespace that is declared and missing has findings too.
  const inScope = namespaceGlobs("--namespace", options.namespace, namesIn(sources.map(({ snapshot }) => snapshot)));
  const recording =
    options.flows && (await (await import("../sources/flows/read.ts")).readFlows(options.flows, first.observed));
  const shared = {
    recording,
    observed: first.observed !== undefined,
    stacks: first.applied,
    now: Date.now(),
    isLongLived: namespaceGlobs("--long-lived", options.longLived, namesIn(snapshots)),
    live: options.cluster
      ? await askCluster(options.context ?? first.stacks[0]?.context, first.observed ?? first.snapshot)
      : undefined,
  };
  const audited = sources.map((source) => {
    const input = { ...shared, snapshot: source.observed ?? source.snapshot };
    const findings = auditFindings(input).filter(
      ({ namespace, rule }) => (namespace === "" || (inScope?.(namespace) ?? true)) && (rules?.includes(rule) ?? true),
    );
    return { source, input, findings };
  });
  const findings = acrossClusters(audited, (each) => each.findings);
  const inWords = findings.map((finding) => withClustersInWords(finding, sources.length));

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
    console.error(
      `note: Code scanning takes at most ${MOST_RESULTS} results, so the log holds that many, errors first.`,
    );
  }
  if (!audited.some(({ input }) => listsNamespaces(input))) {
    console.error("note: This source does not list a cluster's namespaces, so nothing is reported as stale or gone.");
  }
  const notes = mergedCaveats(snapshots.flatMap((snapshot) => caveats(snapshot, "namespaces", inScope)));
  printCaveats(notes.filter(({ kind }) => kind !== "named-port"));
  if (!findings.every(isWaived)) process.exitCode = EXIT_FINDINGS;
  else if (snapshots.some(hasFailedParts) || sources.every(hasNothingToJudge)) process.exitCode = EXIT_FAILURE;
}

export async function askCluster(context: string | undefined, snapshot: Snapshot): Promise<LiveFacts> {
  const [{ Client }, { liveFacts }] = await Promise.all([
    import("../cluster/client/client.ts"),
    import("../migration/audit/live.ts"),
  ]);
  return liveFacts(new Client(context), snapshot);
}
