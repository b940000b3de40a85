import { basename, dirname, join, relative, sep } from "node:path";
import { append } from "../../multimap.ts";
import { remembered } from "../../remembered.ts";
import { checkoutOf, foldersUpFrom, isRoot } from "./checkout.ts";
import { EVERY_CLUSTER } from "./deliveries.ts";
import { type FolderInputs, type Input, mayMatter } from "./inputs.ts";
import type { Repository } from "./repository.ts";
import { isInFolder, shown, signsInFile } from "./text.ts";
import { type Applied, goesTo, type Trace, trace } from "./trace.ts";

/** Tells which clusters a repository describes, and what each of them gets. */

export interface ClusterPlan {
  /** Empty if the files describe only this one, and give it no name. */
  readonly name: string;
  readonly applied: readonly Applied[];
}

interface Plans {
  readonly clusters: readonly ClusterPlan[];
  /** What no cluster gets. */
  readonly unapplied: readonly Input[];
}

interface Group {
  readonly name: string;
  readonly inputs: readonly Input[];
}

/** Where the ways to a cluster start: one or more inputs, and all that they lead to. */
interface Entry extends Group {
  readonly trace: Trace;
}

/** In a repository that Flux or Argo CD applies, these folders hold what nobody applies. */
const SIDE_FOLDER = /^(docs?|examples?|samples?|tests?|testdata|fixtures|e2e|hack|archived?|templates)$/;
/** These do so in any repository. */
const FIXTURE_FOLDER = /^(examples|samples|tests|testdata|fixtures|e2e)$/;
/** Terraform and Tanka apply their objects beside any other tool. */
const APPLIES_ITSELF = /\.(tf|jsonnet|libsonnet)$/;
const SHARED_FOLDER = /^(bases?|common|shared|components|_.*)$/;

/** `named` has the full paths that --files names. */
export async function planClusters(
  { inputs, spare }: FolderInputs,
  named: ReadonlySet<string>,
  repository: Repository,
): Promise<Plans> {
  const traceOf = (starts: readonly Input[]) =>
    trace(
      starts.map((input) => ({ input })),
      repository,
    );
  const traces = new Map(await Promise.all(inputs.map(async (input) => [input, await traceOf([input])] as const)));
  const leadsOn = (input: Input) => traces.get(input)?.applied.some(({ folder }) => folder);
  const leading = inputs.filter(leadsOn);
  const reach = new Reach(leading.map((input) => [input, traces.get(input)?.applied ?? []]));
  const rootOf = (input: Input) => foldersUpFrom(input.location).find((path) => named.has(path)) ?? input.location;
  const foldersOf = (input: Input) => relative(rootOf(input), placeOf(input)).split(sep);
  const isAside = (input: Input) => foldersOf(input).some((it) => SIDE_FOLDER.test(it));

  const heads = leading.filter((input) => !reach.isReachedByAnother(input));
  const starts = heads.every(isAside) ? heads : heads.filter((input) => !isAside(input));
  const others = inputs.filter((input) => !leadsOn(input) && (named.has(input.location) || !reach.governs(input)));
  const ownFolders = byOwnFolder(starts, others, traces);
  const groups = ownFolders.length > 0 ? ownFolders : environments(starts, rivalDeclarers(starts, traces));
  const entries = await Promise.all(
    groups.map(async (group) => ({ ...group, trace: await rooted(await traceOf(group.inputs), repository) })),
  );
  const clusters = entries.flatMap((entry) => destinationsOf(entry, entries.length > 1));

  // What no delivery leads to may be applied by hand, unless the layout shows that the tool applies everything.
  const isAllDelivered = ownFolders.length > 0 || clusters.length > 1;
  const taken = new Set(groups.flatMap((group) => group.inputs));
  const startRoots = new Set(starts.map(rootOf));
  const startFolders = new Set([...taken].filter(({ type }) => type === "file").map(placeOf));
  const fixtures = fixturesAmong(others, foldersOf);
  const counts = (input: Input) => {
    if (named.has(input.location)) return true;
    if (!startRoots.has(rootOf(input))) return !fixtures.has(input);
    if (startFolders.has(placeOf(input))) return ownFolders.length === 0 || !clusterFolderOf(placeOf(input));
    if (isAside(input) || (input.type === "build" && reach.sharesPartsWith(input))) return false;
    return !isAllDelivered || APPLIES_ITSELF.test(input.location);
  };
  const shared = others
    .filter((input) => !taken.has(input) && counts(input))
    .flatMap((input) => traces.get(input)?.applied ?? []);
  const judged = new Reach([[undefined, [...entries.flatMap(({ trace }) => trace.applied), ...shared]]]);
  return {
    clusters: clusters.map(({ name, applied }) => ({ name, applied: [...applied, ...shared] })),
    unapplied: [...inputs, ...spare].filter((input) => !judged.has(input)),
  };
}

/** Tests' and examples' objects, unless the folder is named after their namespace or the repository has no others. */
function fixturesAmong(inputs: readonly Input[], foldersOf: (input: Input) => string[]): Set<Input> {
  const fixtures = new Set(
    inputs.filter((input) => {
      const folder = foldersOf(input).find((it) => FIXTURE_FOLDER.test(it));
      if (!folder || input.type === "gap") return folder;
      const homes =
        input.type === "build" ? [input.kustomization.settings.namespace] : signsInFile(input.path).namespaces;
      return !homes?.includes(folder);
    }),
  );
  const hasOthers = fixtures.size > 0 && inputs.some((input) => !fixtures.has(input) && mayMatter(input));
  return hasOthers ? fixtures : new Set();
}

/** The clusters that have a folder of their own: one in `clusters`, or a root that deploys itself. */
function byOwnFolder(starts: readonly Input[], others: readonly Input[], traces: ReadonlyMap<Input, Trace>): Group[] {
  const folders = Map.groupBy(starts, (input) => {
    const root = traces.get(input)?.loop?.[0]?.folder;
    return (
      clusterFolderOf(root ?? placeOf(input)) ?? (root && (isInFolder(input.location, root) ? root : placeOf(input)))
    );
  });
  // Beside an Argo CD that manages itself, further Applications are often applied by hand.
  const byHand = (folders.get(undefined) ?? []).filter((it) => it.type === "file" && !usesFlux([it], traces));
  folders.delete(undefined);
  return [...folders].flatMap(([folder = "", own]) => {
    const isTaken = ({ location }: Input) =>
      isInFolder(location, folder) && !(location.endsWith(".json") && usesFlux(own, traces));
    const inputs = [...own, ...others.filter(isTaken), ...(folders.size === 1 ? byHand : [])];
    // A folder such as clusters/prod may in turn have one for each region.
    return environments(inputs, rivalDeclarers(own, traces)).map((part) => ({
      ...part,
      name: shown(join(folder, part.name)),
    }));
  });
}

/** What some traces lead to. */
class Reach {
  readonly #starts: readonly (Input | undefined)[];
  /** By the location of each file and folder, the starts that lead to it. */
  readonly #reachedFrom = new Map<string, (Input | undefined)[]>();
  readonly #folders = new Set<string>();

  constructor(traces: readonly (readonly [Input | undefined, readonly Applied[]])[]) {
    this.#starts = traces.map(([start]) => start);
    for (const [start, applied] of traces) {
      const inputs = applied.filter(({ input, parent }) => input !== start || parent).map(({ input }) => input);
      const locations = inputs.flatMap((it) => [
        it.location,
        ...(it.type === "build" ? [it.kustomization.folder, ...it.kustomization.uses] : []),
      ]);
      for (const location of new Set(locations)) append(this.#reachedFrom, location, start);
      for (const { folder, input } of applied) {
        // Without `recurse`, a delivery of the repository's root says nothing of the folders in it.
        if (folder && (input.delivery?.directory?.recurse || !isRoot(input.delivery?.path ?? "")))
          this.#folders.add(folder);
      }
    }
  }

  has(input: Input): boolean {
    return this.#from(input).length > 0;
  }

  /** Of two starts that lead to each other, the first stands for both. */
  isReachedByAnother(input: Input): boolean {
    const isEarlier = (other: Input) => this.#starts.indexOf(other) < this.#starts.indexOf(input);
    return this.#from(input).some(
      (other) => other && other !== input && (!this.#from(other).includes(input) || isEarlier(other)),
    );
  }

  /** Whether it is up to a delivery if the input is applied. */
  governs(input: Input): boolean {
    return this.has(input) || foldersUpFrom(input.location).some((folder) => this.#folders.has(folder));
  }

  /** Whether a Kustomization is another overlay of something that is delivered. */
  sharesPartsWith({ kustomization }: Input & { type: "build" }): boolean {
    return kustomization.uses.values().some((path) => this.#reachedFrom.has(path));
  }

  #from(input: Input): (Input | undefined)[] {
    return this.#reachedFrom.get(input.type === "build" ? input.kustomization.folder : input.location) ?? [];
  }
}

/** A root's own delivery can patch the deliveries beside it, so the way must start from that delivery. */
async function rooted(found: Trace, repository: Repository): Promise<Trace> {
  if (!found.loop) return found;
  const root = found.loop.map((step) => ({ ...step, parent: undefined }));
  const reach = new Reach([[undefined, (await trace(root, repository)).applied]]);
  const rest = found.applied.filter(({ parent, input }) => !parent && !reach.has(input));
  const again = await trace([...root, ...rest], repository);
  // The root's destination is the name of the cluster in which the tool runs.
  const own = root[0]?.destination;
  return { ...again, applied: again.applied.map((step) => ({ ...step, destination: step.destination ?? own })) };
}

function destinationsOf({ name, trace: { applied, relays } }: Entry, hasSiblings: boolean): ClusterPlan[] {
  const isReal = ({ input, folder }: Applied) => folder !== undefined || !input.delivery?.isConditional;
  const names = [...new Set(applied.filter(isReal).flatMap(({ destination }) => destination ?? []))]
    .filter((it) => it !== EVERY_CLUSTER)
    .sort();
  const own = applied.filter(({ destination }) => destination === undefined);
  const isOwnInUse = own.some(
    ({ input, parent }) => !relays.has(input) && !input.delivery?.isSkipped && (parent || names.length > 1),
  );
  if (names.length === 0 || (names.length === 1 && !isOwnInUse)) {
    return [{ name, applied: applied.filter((step) => step.destination === undefined || goesTo(step, names[0])) }];
  }
  return [...(isOwnInUse ? [undefined] : []), ...names].map((cluster) => ({
    name: `${hasSiblings ? `${name}/` : ""}${cluster ?? "in-cluster"}`,
    applied: applied.filter(
      (step) => goesTo(step, cluster) && (cluster !== undefined || step.destination === undefined),
    ),
  }));
}

function usesFlux(starts: readonly Input[], traces: ReadonlyMap<Input, Trace>): boolean {
  return starts.some((start) => traces.get(start)?.applied.some(({ input }) => input.delivery?.tool === "Flux"));
}

/** The pairs of starts that give one delivery different folders. Overlays often move a delivery to another namespace. */
function rivalDeclarers(starts: readonly Input[], traces: ReadonlyMap<Input, Trace>): [Input, Input][] {
  const first = new Map<string, { start: Input; folders: string }>();
  return starts.flatMap((start) => {
    const direct = traces.get(start)?.applied.filter(({ parent }) => parent && !parent.parent) ?? [];
    const base =
      start.type === "build" && start.kustomization.uses.values().find((path) => !isInFolder(path, placeOf(start)));
    const keyOf = ({ input: { delivery } }: Applied) => (base ? `${base} ${delivery?.title.split(/[ /]/).at(-1)}` : "");
    const claims = [
      ...Map.groupBy(direct, ({ input }) => input.delivery?.title ?? ""),
      ...(base ? Map.groupBy(direct, keyOf) : []),
    ];
    return claims.flatMap(([key, steps]) => {
      const folders = [...new Set(steps.map(({ folder }) => folder))].join();
      const earlier = remembered(first, key, () => ({ start, folders }));
      return earlier.folders === folders ? [] : [[earlier.start, start] as [Input, Input]];
    });
  });
}

/**
 * Parts inputs that no cluster holds together. The folder that tells two rivals apart, such as `prod`, names an
 * environment. An input below a folder of that name belongs to it, and any other input belongs to all of them.
 */
export function environments(inputs: readonly Input[], rivals: readonly (readonly [Input, Input])[]): Group[] {
  const segmentsOf = (input: Input) => placeOf(input).split(sep);
  const { across = [], within = [] } = Object.groupBy(rivals, ([a, b]) =>
    inOtherClusters(a, b) ? "across" : "within",
  );
  const depth = commonLength(inputs.map(segmentsOf));
  const folders = [...new Set(inputs.flatMap((input) => clusterFolderOf(placeOf(input)) ?? []))].filter(
    (it) => it.split(sep).length > depth,
  );
  // Databases and brokers come in clusters too, so deep in a repository the folder's name alone is no sign.
  const isAtTop = (folder: string) =>
    dirname(dirname(folder)) === (checkoutOf(folder) ?? folder.split(sep).slice(0, depth).join(sep));
  const all = new Set([
    ...within.flatMap(([a, b]) => tellingSegments(segmentsOf(a), segmentsOf(b))),
    ...(folders.length > 1 && (across.length > 0 || folders.some(isAtTop)) ? folders.map((it) => basename(it)) : []),
  ]);
  const nameOf = (input: Input) =>
    segmentsOf(input)
      .slice(depth)
      .findLast((segment) => all.has(segment));
  const found = [...new Set(inputs.flatMap((input) => nameOf(input) ?? []))].sort();
  if (found.length < 2) return [{ name: "", inputs: [...inputs] }];
  return found.map((name) => ({ name, inputs: inputs.filter((input) => (nameOf(input) ?? name) === name) }));
}

export function inOtherClusters(a: Input, b: Input): boolean {
  const [first, second] = [a, b].map((input) => clusterFolderOf(placeOf(input)));
  return first !== undefined && second !== undefined && first !== second;
}

/** The last folder in which two paths differ. Nothing if one lies in the other. */
function tellingSegments(a: string[], b: string[]): string[] {
  const start = commonLength([a, b]);
  const [restA, restB] = [a.slice(start).reverse(), b.slice(start).reverse()];
  const end = commonLength([restA, restB]);
  const pair = [restA[end], restB[end]];
  return pair.every(Boolean) ? (pair as string[]) : [];
}

function commonLength([first = [], ...others]: readonly string[][]): number {
  const differs = first.findIndex((segment, index) => others.some((other) => other[index] !== segment));
  return differs < 0 ? first.length : differs;
}

function placeOf(input: Input): string {
  return dirname(input.location);
}

/** By convention, each folder in `clusters` is one cluster's. A dump may have a namespace of that name. */
function clusterFolderOf(place: string): string | undefined {
  const top = checkoutOf(place);
  return foldersUpFrom(place).find(
    (folder) =>
      basename(dirname(folder)) === "clusters" &&
      basename(dirname(dirname(folder))) !== "namespaces" &&
      !SHARED_FOLDER.test(basename(folder)) &&
      (!top || isInFolder(dirname(folder), top)),
  );
}
