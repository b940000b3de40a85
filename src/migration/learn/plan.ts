import { Failure } from "../../failure.ts";
import { impliedNamespace, type Snapshot } from "../../reach/snapshot.ts";
import { type Coverage, coverageOf } from "../../reach/traffic/coverage.ts";
import { judgedTraffic } from "../../reach/traffic/judge.ts";
import { type Recording, type Traffic, type TrafficRow, trafficRow } from "../../reach/traffic/recording.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { lifetimeFor } from "../import/lifetime.ts";
import { planEgress, planEgressToPods, planExposures, withAssumedBlocks } from "./addresses.ts";
import { JoinPlanner } from "./joins.ts";
import { forbidder, type Need, needOf, type PodNeed, portOf } from "./needs.ts";
import { planPeers } from "./peers.ts";
import { judgeOfIsolated, provenStack } from "./proof.ts";
import { type Additions, Proposal } from "./proposal.ts";

/** A long-lived namespace that reaches more namespaces than this is a scraper or a controller, and becomes a system peer. */
const MAX_TARGETS = 10;

type Explained = TrafficRow & { readonly reason: string };

export interface Learned {
  readonly coverage: Coverage;
  readonly additions: Additions;
  /** How many kinds of recorded connection pass once every namespace is isolated: as the stack is, and with the additions. */
  readonly passing: { readonly before: number; readonly after: number; readonly of: number };
  readonly forbidden: readonly Explained[];
  readonly unresolved: readonly Explained[];
  /** Namespaces that receive traffic and that the stack does not declare. */
  readonly undeclared: readonly string[];
  /** The stack with the additions. */
  readonly stack: Stack;
}

/** Works out what a stack lacks for the recorded traffic to pass once all of its namespaces are isolated. */
export function learn(loaded: LoadedStack, recording: Recording, observed: Snapshot): Learned {
  if (loaded.stack.hub) throw new Failure("learn works on the stack of one cluster, and this stack has a hub.");
  const source: Snapshot = recording.formats.join() === "Hubble" ? { ...observed, plugin: "cilium" } : observed;
  const own = new Map(loaded.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const isOwn = (end: Traffic["from"]) => (end.kind === "pod" || end.kind === "service") && own.has(end.namespace);
  const traffic = judgedTraffic(recording)
    .filter((it) => isOwn(it.from) || isOwn(it.to))
    .map(withAssumedBlocks);
  const judge = judgeOfIsolated(loaded.stack, source);
  const forbids = forbidder(loaded.stack.expect);
  const forbidden: Explained[] = [];
  const needs = traffic.flatMap((it) => {
    const { from, to } = it;
    const isBetweenPods = from.kind === "pod" && to.kind === "pod" && it.outcome === "passed";
    const never = isBetweenPods && forbids(from.namespace, to.namespace, portOf(it));
    if (never) forbidden.push({ ...trafficRow(it), reason: `${never.from} never reaches ${never.to}` });
    return never ? [] : (needOf(it, judge) ?? []);
  });

  const proposal = new Proposal();
  const ways = Map.groupBy(needs, (need) => wayFor(need, own, loaded.stack, source));
  const taking = <Kind extends Need = Need>(way: Way) => (ways.get(way) ?? []) as Kind[];
  for (const [way, some] of ways) if (!WAYS.includes(way as Way)) proposal.giveUp(some, way);
  const [scraping, joining] = splitOffScrapers(taking<PodNeed>("join"), own);
  new JoinPlanner(loaded, proposal, forbids).plan(joining);
  planPeers([...taking<PodNeed>("peer"), ...scraping], loaded.stack, proposal);
  const byOwn = <Kind extends Need>(some: Kind[], side: "from" | "to") =>
    Map.groupBy(some, (need) => own.get((need as unknown as PodNeed)[side].namespace) as Namespace);
  for (const [server, some] of byOwn(taking("expose"), "to")) planExposures(server, some, source, proposal, forbids);
  for (const [client, some] of byOwn(taking("egress"), "from"))
    planEgress(client, some, loaded.config, source, proposal);
  for (const [client, some] of byOwn(taking<PodNeed>("egress to pods"), "from"))
    planEgressToPods(client, some, proposal);

  const { additions } = proposal;
  const stack = provenStack(loaded, additions, source);
  const after = judgeOfIsolated(stack, source);
  const reasons = new Map(proposal.unresolved.map(({ traffic, reason }) => [traffic, reason]));
  // Everything that passed before still does, since the additions only open.
  const unresolved = needs
    .filter((need) => needOf(need, after))
    .map((need) => ({ ...trafficRow(need), reason: reasons.get(need) ?? STILL_STOPPED }));
  const wanted = traffic.length - forbidden.length;
  const servers = recording.traffic.flatMap(({ to, outcome }) =>
    to.kind === "pod" && outcome === "passed" ? to.namespace : [],
  );
  return {
    coverage: coverageOf(recording),
    additions,
    passing: { before: wanted - needs.length, after: wanted - unresolved.length, of: wanted },
    forbidden,
    unresolved,
    undeclared: [...new Set(servers)].filter((name) => !own.has(name)).sort(),
    stack,
  };
}

const STILL_STOPPED =
  "A policy that the stack does not own, or the network plugin, would stop it. nsjoin explain says which.";

const WAYS = ["join", "peer", "expose", "egress", "egress to pods"] as const;
type Way = (typeof WAYS)[number];

/** What can let some traffic pass or, as a sentence, why nothing that `learn` writes can. */
function wayFor(need: Need, own: ReadonlyMap<string, Namespace>, stack: Stack, source: Snapshot): Way | string {
  const { from, to } = need;
  if (need.outcome === "server-unknown") return "The records do not show which end is the server.";
  if (to.kind === "service")
    return "The records show only the Service. Give --cluster or --files to find its pods and port.";
  if (from.kind === "other-cluster" || to.kind === "other-cluster")
    return "A stack cannot name the pods of another cluster.";
  if (from.kind !== "pod" || to.kind !== "pod") {
    if (need.blocks.length === 0 && !(to.kind === "api-server" && source.apiServer))
      return "The records have no address for it.";
    if (source.plugin === "cilium" && (to.kind === "node" || to.kind === "api-server")) {
      return "On Cilium no NetworkPolicy lets pods out to a node or the API server. That takes a CiliumNetworkPolicy with toEntities.";
    }
    if (from.kind === "pod") return own.get(from.namespace)?.egress.kind === "restricted" ? "egress" : STILL_STOPPED;
    return "expose";
  }
  if (from.namespace === to.namespace)
    return "It stays inside a namespace that is closed inside. Write a policy for it.";
  const [client, server] = [own.get(from.namespace), own.get(to.namespace)];
  if (client && server) return "join";
  if (client) {
    if (need.needsIngress || stack.external.includes(to.namespace))
      return `"${to.namespace}" is not in this stack. Join one of its gates.`;
    return client.egress.kind === "restricted" ? "egress to pods" : STILL_STOPPED;
  }
  if (!need.needsIngress) return STILL_STOPPED;
  const outsider = source.namespaces.get(from.namespace) ?? impliedNamespace(from.namespace);
  // A system peer is admitted by name, which is what must not happen to a namespace that comes and goes.
  const canJoin =
    stack.external.includes(from.namespace) ||
    outsider.object?.metadata.annotations?.[OWNER] !== undefined ||
    lifetimeFor(outsider, undefined).lifetime === "short-lived";
  const isPeerAlready = stack.systemPeers.some(({ namespace }) => namespace === from.namespace);
  return canJoin && !isPeerAlready
    ? `"${from.namespace}" is not in this stack. Its own stack has to join a gate of "${to.namespace}".`
    : "peer";
}

function splitOffScrapers(needs: readonly PodNeed[], own: ReadonlyMap<string, Namespace>): [PodNeed[], PodNeed[]] {
  const scrapers = [...Map.groupBy(needs, ({ from }) => from.namespace)]
    .filter(([name, some]) => own.get(name)?.lifetime === "long-lived" && !some.some(({ needsEgress }) => needsEgress))
    .filter(([, some]) => new Set(some.map(({ to }) => to.namespace)).size > MAX_TARGETS)
    .map(([name]) => name);
  // A target that lists who may join has not agreed to a peer.
  const isScraping = ({ from, to }: PodNeed) =>
    scrapers.includes(from.namespace) &&
    !own.get(to.namespace)?.gates.some(({ allow, deny }) => allow || deny.length > 0);
  return [needs.filter(isScraping), needs.filter((need) => !isScraping(need))];
}
