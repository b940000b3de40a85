import { Failure } from "../../failure.ts";
import { configWith, type StackAdditions } from "../../reach/advice/merge.ts";
import { singleAddress } from "../../reach/connections/address-blocks.ts";
import { onePort } from "../../reach/connections/ports.ts";
import { brokenNevers, neversOf } from "../../reach/nevers.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { type Coverage, coverageOf } from "../../reach/traffic/coverage.ts";
import { judgedTraffic, TrafficJudge } from "../../reach/traffic/judge.ts";
import { placeName, type Recording, type Traffic, type TrafficRow, trafficRow } from "../../reach/traffic/recording.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { namespaceNameFault } from "../../stack/config/values.ts";
import { isError } from "../../stack/model/finding.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { planEgress, planEgressToPods, planExposures, withAssumedBlocks, withoutPodAddresses } from "./addresses.ts";
import { JoinPlanner, planPeers } from "./joins.ts";
import {
  isBetweenPods,
  type Need,
  needOf,
  type PodNeed,
  portSetOf,
  STILL_STOPPED,
  type WayToAllow,
  wayFor,
} from "./needs.ts";
import { Proposal } from "./proposal.ts";

/** A long-lived namespace that reaches more namespaces than this is a scraper or a controller, and becomes a system peer. */
const MAX_TARGETS = 10;

type Explained = TrafficRow & { readonly reason: string };

export interface Learned {
  readonly coverage: Coverage;
  readonly additions: StackAdditions;
  /** How many kinds of recorded connection pass once every namespace is isolated: as the stack is, and with the additions. */
  readonly passing: { readonly before: number; readonly after: number; readonly of: number };
  readonly forbidden: readonly Explained[];
  readonly unresolved: readonly Explained[];
  /** Additions that open more than the traffic needs, since nothing narrower can be written. */
  readonly warnings: readonly string[];
  /** Namespaces that receive traffic, and that the stack could declare and does not. */
  readonly undeclared: readonly string[];
  /** The stack with the additions. */
  readonly stack: Stack;
}

/** Whether the flows show servers, and none of them or their clients is in the stack. */
export function missesTheStack({ passing, forbidden, undeclared }: Learned): boolean {
  return passing.of + forbidden.length === 0 && undeclared.length > 0;
}

/** Works out what a stack lacks for the recorded traffic to pass once all of its namespaces are isolated. */
export function learn(loaded: LoadedStack, recording: Recording, observed: Snapshot): Learned {
  if (loaded.stack.hub) throw new Failure("learn works on the stack of one cluster, and this stack has a hub.");
  const source: Snapshot = recording.formats.join() === "Hubble" ? { ...observed, plugin: "cilium" } : observed;
  const own = new Set(loaded.stack.namespaces.map(({ name }) => name));
  const isOwn = (end: Traffic["from"]) => (end.kind === "pod" || end.kind === "service") && own.has(end.namespace);
  const traffic = judgedTraffic(recording)
    .filter((it) => isOwn(it.from) || isOwn(it.to))
    .map(withAssumedBlocks);
  const judge = judgeOfIsolated(loaded.stack, source);
  const nevers = neversOf(loaded.stack);
  const forbidden: Explained[] = [];
  const needs = traffic.flatMap((it) => {
    const hasPassed = isBetweenPods(it) && it.outcome === "passed";
    const [never] = hasPassed ? brokenNevers(nevers, it.from.namespace, it.to.namespace, portSetOf(it)) : [];
    if (never) forbidden.push({ ...trafficRow(it), reason: never.text });
    return never ? [] : (needOf(it, judge) ?? []);
  });

  const proposal = proposalFor(needs, loaded, source);
  const { additions } = proposal;
  const stack = provenStack(loaded, additions, source);
  const after = judgeOfIsolated(stack, source);
  // Everything that passed before still does, since the additions only open.
  const unresolved = needs
    .filter((need) => needOf(need, after))
    .map((need) => ({ ...trafficRow(need), reason: proposal.unresolved.get(need) ?? STILL_STOPPED }));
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
    warnings: proposal.warnings,
    undeclared: [...new Set(servers)].filter((name) => !own.has(name) && !namespaceNameFault(name)).sort(),
    stack,
  };
}

function proposalFor(needs: readonly Need[], loaded: LoadedStack, source: Snapshot): Proposal {
  const { stack, config } = loaded;
  const own = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const proposal = new Proposal(config);
  const ways: Record<WayToAllow, Need[]> = { join: [], peer: [], expose: [], egress: [], egressToPods: [] };
  for (const need of needs) {
    const way = wayFor(need, own, stack, source);
    if (typeof way === "string") ways[way].push(need);
    else proposal.giveUp([need], way.noneBecause);
  }
  const byNamespace = <Kind extends Need>(some: Kind[], side: "from" | "to") =>
    Map.groupBy(some, (need) => own.get(placeName(need[side])) as Namespace);

  const [scraping, joining] = splitOffScrapers(ways.join.filter(isBetweenPods), own);
  new JoinPlanner(stack, proposal).plan(joining);
  planPeers([...ways.peer.filter(isBetweenPods), ...scraping], stack, proposal);
  for (const [server, some] of byNamespace(withoutPodAddresses(ways.expose, source, proposal), "to"))
    planExposures(server, some, source, proposal, neversOf(stack));
  for (const [client, some] of byNamespace(withoutPodAddresses(ways.egress, source, proposal), "from"))
    planEgress(client, some, config, source, proposal);
  for (const [client, some] of byNamespace(ways.egressToPods.filter(isBetweenPods), "from"))
    planEgressToPods(client, some, proposal);
  return proposal;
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

/** Judges the stack as it will be at the end of the road, when no namespace has `isolate: false` any more. */
function judgeOfIsolated(stack: Stack, source: Snapshot): TrafficJudge {
  return new TrafficJudge(stackSnapshot([isolated(stack, source)], source));
}

function isolated(stack: Stack, { apiServer }: Snapshot): Stack {
  const found = apiServer && {
    cidrs: apiServer.addresses.map(singleAddress),
    ports: apiServer.ports.flatMap((port) => onePort("TCP", port)),
  };
  const namespaces = stack.namespaces.map((namespace) => ({ ...namespace, isolate: true }));
  return { ...stack, namespaces, apiServer: stack.apiServer ?? found };
}

/** The stack with the additions. Throws if those would break a rule or an expectation that the stack keeps today. */
function provenStack({ config, stack: before }: LoadedStack, additions: StackAdditions, source: Snapshot): Stack {
  const after = stackModel(before.owner, configWith(config, additions));
  const errorsOf = (stack: Stack) => {
    const closed = isolated(stack, source);
    const findings = [...stackFindings(closed, Date.now()), ...expectationFindings(closed, source)];
    return new Set(findings.filter(isError).map(({ message }) => message));
  };
  const broken = errorsOf(after).difference(errorsOf(before));
  if (broken.size > 0) throw new Failure(`nsjoin found no proposal that passes check.\n${[...broken].join("\n")}`);
  return after;
}
