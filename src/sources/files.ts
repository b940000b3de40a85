import { dirname } from "node:path";
import { Failure } from "../failure.ts";
import { gapInWords, notJudged } from "../reach/snapshot/gaps.ts";
import type { SnapshotParts } from "../reach/snapshot/snapshot.ts";
import { didYouMean, printable, quote, someOf } from "../wording.ts";
import { Inventory, type ReadOptions } from "./inventory.ts";
import { type ClusterPlan, environments, planClusters } from "./repository/clusters.ts";
import { Collector } from "./repository/collector.ts";
import { fileInput, folderInputs, type Input, mayMatter } from "./repository/inputs.ts";
import { resolvedPath } from "./repository/kustomizations.ts";
import { Repository } from "./repository/repository.ts";
import { displayName, STANDARD_INPUT } from "./repository/text.ts";
import type { Applied } from "./repository/trace.ts";
import { byHandGap } from "./repository/unread-parts.ts";
import { type Listing, listFiles } from "./repository/walk.ts";
import { PLATFORM_GAP } from "./unseen/usual-gaps.ts";

const NO_OBJECTS = "Holds no Kubernetes objects.";

/** The folders of what is applied once, before Flux or Argo CD is there to do it. */
const BY_HAND = /(^|[\\/])(bootstrap|init|install|setup)[\\/]/;

export interface FileOptions extends ReadOptions {
  readonly exclude?: readonly string[];
  /** The cluster to read, where the files describe several. */
  readonly context?: string;
  /** The same without `context`, except that files which describe only one cluster are read whatever it is. */
  readonly likelyContext?: string;
}

interface FileContents extends SnapshotParts {
  /** The cluster's name, where the files describe several. */
  readonly cluster?: string;
  /** The file of each Namespace, by name, and of each policy, by `namespace/name`. */
  readonly origins: ReadonlyMap<string, string>;
}

/** Reads one cluster from files, from folders at any depth, and from standard input for `-`. */
export async function readFiles(paths: readonly string[], options: FileOptions): Promise<FileContents> {
  const [only] = await read(paths, options, true);
  return only as FileContents;
}

/** Reads each cluster that the files describe, apart from the others. */
export function readClusters(paths: readonly string[], options: FileOptions): Promise<FileContents[]> {
  return read(paths, options, false);
}

async function read(given: readonly string[], options: FileOptions, wantsOne: boolean): Promise<FileContents[]> {
  const paths = [...new Set(given)];
  const repository = new Repository(paths, options.exclude ?? []);
  try {
    const listings = new Map(paths.map((path) => [path, listingOf(path, repository)]));
    const faults = [...listings].flatMap(([named, listing]) => listing.faults.filter(({ path }) => path === named));
    if (faults.length > 0) throw new Failure(faults.map(({ message }) => message).join("\n"));
    await repository.survey([...listings.values()].flatMap(({ manifests }) => manifests.map(fileInput)));
    const inputs = folderInputs([...listings.values()], paths, repository.kustomizations);
    const { clusters, unapplied } = await planClusters(inputs, new Set(paths.map(resolvedPath)), repository);

    const reading = {
      paths,
      options,
      repository,
      listings,
      unapplied: unapplied.filter((input) => input.type !== "gap" && mayMatter(input)),
    };
    const choose = (plans: readonly ClusterPlan[]) => chosen(plans, options.context ?? options.likelyContext, wantsOne);
    if (clusters.length > 1) return await readEach(choose(clusters), reading);
    // Overlays for different clusters show only once they are built.
    const [whole] = clusters as [ClusterPlan];
    const { contents, collector } = await readPlan({ ...whole, name: "" }, reading);
    const parts = byEnvironment(whole, collector.rivals, paths);
    if (parts.length > 1) return await readEach(choose(parts), reading);
    if (options.context === undefined || isCalled(whole, options.context)) return [contents];
    throw new Failure("--context needs --cluster, or files that describe several clusters.");
  } finally {
    repository.close();
  }
}

function listingOf(path: string, { exclusions }: Repository): Listing {
  if (path === STANDARD_INPUT) return { manifests: [path], programs: [], charts: [], excluded: [], faults: [] };
  return listFiles(path, (it) => exclusions.excludes(it, path));
}

/** Of two files that are both named outright the last counts, as it would with kubectl apply. */
function byEnvironment(
  { applied }: ClusterPlan,
  rivals: readonly [Input, Input][],
  paths: readonly string[],
): ClusterPlan[] {
  const startOf = (step: Applied): Input => (step.parent ? startOf(step.parent) : step.input);
  const starts = new Map(applied.map((step) => [step.input, startOf(step)]));
  const isFound = (input: Input) => input.type === "build" || !paths.includes(input.path);
  const pairs = rivals
    .map((pair) => pair.map((input) => starts.get(input) ?? input) as [Input, Input])
    .filter((pair) => pair.every(isFound));
  const found = [...new Set(starts.values())].filter(isFound);
  return environments(found, pairs).map(({ name, inputs }) => {
    const own = new Set(inputs);
    return { name, applied: applied.filter((step) => own.has(startOf(step)) || !isFound(startOf(step))) };
  });
}

function chosen(plans: readonly ClusterPlan[], context: string | undefined, wantsOne: boolean): readonly ClusterPlan[] {
  if (context === undefined && !wantsOne) return plans;
  const exact = plans.filter(({ name }) => name === context);
  const matching = exact.length > 0 ? exact : plans.filter((plan) => context && isCalled(plan, context));
  if (matching.length === 1 || (matching.length > 1 && !wantsOne)) return matching;
  const names = (matching.length > 0 ? matching : plans).map(({ name }) => name);
  const none =
    context !== undefined && matching.length === 0
      ? ` None is called ${quote(context)}.${didYouMean(context, names)}`
      : "";
  throw new Failure(
    printable(
      `The files describe ${names.length} clusters.${none} Choose one with --context:\n${names.map((name) => `  ${name}`).join("\n")}`,
    ),
  );
}

/** A part of a name is enough, such as `live` for `clusters/live`. */
function isCalled({ name }: ClusterPlan, context: string): boolean {
  return `/${name}/`.includes(`/${context}/`);
}

interface Reading {
  readonly paths: readonly string[];
  readonly options: FileOptions;
  readonly repository: Repository;
  readonly listings: ReadonlyMap<string, Listing>;
  readonly unapplied: readonly Input[];
}

async function readEach(plans: readonly ClusterPlan[], reading: Reading): Promise<FileContents[]> {
  const all: FileContents[] = [];
  for (const plan of plans) all.push((await readPlan(plan, reading)).contents);
  return all;
}

async function readPlan({ name, applied }: ClusterPlan, reading: Reading) {
  const { paths, options, repository, unapplied } = reading;
  const inventory = new Inventory(options);
  const collector = new Collector(inventory, repository, paths);
  await collector.collect(applied.map(({ input }) => input));
  if (collector.faults.length > 0) throw new Failure(collector.faults.join("\n"));
  if (name === "") refuseIfEmpty(inventory, collector, reading);

  for (const { path } of unapplied) inventory.notes.add("unapplied", displayName(path));
  inventory.miss(
    unapplied
      .filter(({ path }) => BY_HAND.test(path))
      .map(({ path, type }) => byHandGap(type === "build" ? dirname(path) : path)),
  );
  for (const pattern of repository.exclusions.unused) inventory.notes.add("idleExclude", pattern);
  const parts = inventory.parts([...collector.destinations].filter((it) => /^[a-z0-9-]+$/.test(it)));
  // Only an API server gives a uid, and a dump of one lists the platform's namespaces too.
  const isDump = parts.namespaces?.some(({ metadata }) => metadata.name === "kube-system" && metadata.uid);
  const gaps = [...(parts.gaps ?? []), ...(isDump ? [] : [PLATFORM_GAP])];
  const contents: FileContents = { ...parts, gaps, origins: collector.origins, cluster: name || undefined };
  return { contents, collector };
}

/** This is what a failed `kubectl get` leaves in a pipe or a file, and it must not pass for an empty cluster. */
function refuseIfEmpty(inventory: Inventory, collector: Collector, { paths, listings }: Reading): void {
  const empty = new Set([...collector.empty].map(({ path }) => path));
  const isEmpty = ({ manifests, programs, charts, excluded }: Listing, path: string) =>
    manifests.every((file) => empty.has(file)) &&
    programs.length + charts.length === 0 &&
    !(excluded.includes(path) && listings.size > 1);
  const faults = [...listings].filter(([path, listing]) => isEmpty(listing, path));
  if (faults.length > 0) throw new Failure(faults.map(([path]) => `${displayName(path)}\n  ${NO_OBJECTS}`).join("\n"));
  if (inventory.objects > 0) return;
  const gaps = notJudged({ gaps: inventory.parts().gaps ?? [] });
  const place = paths.map(displayName).join(", ");
  if (gaps.length > 0) {
    throw new Failure(
      `${place}\n  Holds nothing that nsjoin can read: ${someOf(gaps.map(gapInWords), 5)}.\n  Give the output of the tool that makes the objects, as in: helm template … | nsjoin … --files -`,
    );
  }
  const hint =
    "Holds nothing but an empty list. kubectl prints one when it is forbidden to list, so look at its errors.";
  throw new Failure(`${place}\n  ${inventory.seen > 0 ? hint : NO_OBJECTS}`);
}
