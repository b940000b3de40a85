import { loadSource } from "../cluster/read/source.ts";
import { Failure } from "../failure.ts";
import type { PolicyType } from "../kube/objects.ts";
import { caveats } from "../reach/caveats.ts";
import { formatPorts, portsJson } from "../reach/connections/ports.ts";
import { type Connection, Evaluator } from "../reach/evaluator/evaluator.ts";
import { OtherParties } from "../reach/other-parties.ts";
import { byController } from "../reach/snapshot/controllers.ts";
import { distinctDoubts, doubtInWords, unknownJson } from "../reach/snapshot/ordered-policy.ts";
import type { ExternalJoin, Snapshot } from "../reach/snapshot/snapshot.ts";
import { nameFilter } from "../stack/model/name-filter.ts";
import { columns, didYouMean, printable, quote } from "../wording.ts";
import { print, printCaveats, printNote, type SourceOptions } from "./command.ts";
import { matchesNone } from "./namespace-globs.ts";

interface ReachOptions extends SourceOptions {
  readonly workloads?: boolean;
  readonly from?: string[];
  readonly to?: string[];
}

/** A few thousand namespaces without policies already make an answer that no string can hold. */
const MAX_ROWS = 2_000_000;

export async function reach(options: ReachOptions): Promise<void> {
  const { snapshot, observed } = await loadSource({ ...options, services: false });
  const evaluator = new Evaluator(asNamed(snapshot, options), options.workloads ? "workloads" : "namespaces");
  const [from, to] = [options.from, options.to].map((globs) => globs && nameFilter(globs));
  const listsNamespaces = observed?.namespaces.values().some(({ object }) => object) ?? false;
  const beyond = connectionsBeyond(evaluator, listsNamespaces, from, to);
  const known = [...evaluator.names, ...snapshot.external, ...beyond.parties];
  checkGlobs("--from", options.from, known, evaluator);
  checkGlobs("--to", options.to, known, evaluator);
  const between = evaluator.reach({ from, to }).take(MAX_ROWS + 1);
  const connections = [...between, ...beyond.connections];
  if (connections.length > MAX_ROWS) {
    throw new Failure(`More than the limit of ${MAX_ROWS} pairs can connect. Narrow the question with --from or --to.`);
  }

  const shown = (source: string, destination: string) => (from?.(source) ?? true) && (to?.(destination) ?? true);
  const joins = snapshot.externalJoins.filter(
    ({ joiner, target, direction }) =>
      (direction !== "inbound" && shown(joiner, target)) || (direction !== "outbound" && shown(target, joiner)),
  );
  const rows = connections.map(({ from, to, ports, unknown }) => ({
    from,
    to,
    ports: portsJson(ports),
    unknown: unknown && unknownJson(unknown.ports, unknown.doubts),
  }));
  const tables = () => [connectionTable(connections, evaluator), doubtList(connections), joinTable(joins)];
  print(options, rows, () => tables().filter(Boolean).join("\n\n"));
  if (options.workloads && evaluator.names.length === 0) {
    printNote("The source has no pods or pod templates. Leave out --workloads to judge its namespaces.");
  }
  printCaveats(caveats(snapshot, evaluator.level));
}

/** People know a pod by its Deployment. Programs, and a filter that names a ReplicaSet, rely on its direct owner. */
function asNamed(snapshot: Snapshot, { json, from = [], to = [] }: ReachOptions): Snapshot {
  if (json) return snapshot;
  const folded = byController(snapshot);
  const lacks = ({ workloads }: Snapshot, glob: string) =>
    matchesNone(
      glob,
      workloads.map(({ namespace, name }) => `${namespace}/${name}`),
    );
  return [...from, ...to].some((glob) => lacks(folded, glob) && !lacks(snapshot, glob)) ? snapshot : folded;
}

type Filter = ((name: string) => boolean) | undefined;

/** The connections with addresses, system peers and other stacks' namespaces. No glob matches a name in brackets. */
function connectionsBeyond(evaluator: Evaluator, listsNamespaces: boolean, from: Filter, to: Filter) {
  const others = new OtherParties(evaluator, listsNamespaces);
  const parties = new Set<string>();
  const side = (type: PolicyType, own: Filter, far: Filter) =>
    // Where the source lists every namespace, the other parties are all in brackets.
    far && listsNamespaces && evaluator.snapshot.gaps.length === 0
      ? []
      : evaluator.names
          .filter((name) => own?.(name) ?? true)
          .flatMap((name) => others.of(name, type))
          .filter(({ party: { name } }) => {
            if (!name.startsWith("(")) parties.add(name);
            return !far || (!name.startsWith("(") && far(name));
          });
  const connections: Connection[] = [...side("Ingress", to, from), ...side("Egress", from, to)];
  return { connections, parties };
}

/** An empty answer to a typo would read as "nothing gets through". A pattern may rightly match nothing today. */
function checkGlobs(option: string, globs: string[] | undefined, known: string[], { level }: Evaluator): void {
  for (const glob of globs?.filter((glob) => matchesNone(glob, known)) ?? []) {
    const hint = level === "namespaces" && glob.includes("/") ? " Add --workloads." : didYouMean(glob, known);
    const message = `${option} ${quote(glob)} matches none of the source's ${level}.${hint}`;
    if (!/[*?[{]/.test(glob)) throw new Failure(message);
    printNote(message);
  }
}

function connectionTable(connections: Connection[], { level, names }: Evaluator): string {
  if (connections.length === 0) return `No connections found. The source has ${names.length} ${level}.`;
  const rows = connections.map((connection) => [connection.from, connection.to, portsCell(connection)]);
  return printable(columns([["FROM", "TO", "PORTS"], ...rows]));
}

function portsCell({ ports, unknown }: Connection): string {
  if (!unknown) return formatPorts(ports);
  return `${ports.length > 0 ? `${formatPorts(ports)}; ` : ""}unknown: ${formatPorts(unknown.ports)}`;
}

const MAX_DOUBTS = 20;

function doubtList(connections: Connection[]): string {
  const lines = distinctDoubts(connections.flatMap(({ unknown }) => unknown?.doubts ?? [])).map(
    (it) => `  ${doubtInWords(it)}.`,
  );
  if (lines.length === 0) return "";
  const rest =
    lines.length > MAX_DOUBTS
      ? [`  There are ${lines.length - MAX_DOUBTS} more. --json names them for each pair.`]
      : [];
  return printable(["The unknown ports depend on these rules:", ...lines.slice(0, MAX_DOUBTS), ...rest].join("\n"));
}

function joinTable(joins: ExternalJoin[]): string {
  if (joins.length === 0) return "";
  const rows = joins.map(({ joiner, target, gate, direction }) => [joiner, target, gate, direction]);
  const table = columns([["JOINER", "TARGET", "GATE", "DIRECTION"], ...rows]);
  return `Joins to external namespaces, whose own policies decide what passes:\n${table}`;
}
