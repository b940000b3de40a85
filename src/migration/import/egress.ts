import { isDeepStrictEqual } from "node:util";
import { type PodsConfig, selectorKey } from "../../kube/selector.ts";
import { podsConfig, podsKey, type SelectionConfig, selectionKey } from "../../reach/advice/spelling.ts";
import { singleAddress } from "../../reach/connections/address-blocks.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { DNS } from "../../stack/manifests/egress.ts";
import type { Platform } from "../../stack/model/stack.ts";
import { type Allowance, isInside, openedBy, otherNamespace } from "./allowances.ts";
import { blockGroup, type GateDraft, type NamespaceDraft, withBlock } from "./namespace-draft.ts";

interface EgressSettings {
  readonly platform: Platform;
  /** The address blocks under `nsjoin:dns`. */
  readonly dns: readonly string[];
  readonly apiServer?: { cidrs: string[]; ports: string[] };
}

const DNS_PORTS = ["53", "53/UDP"];

/**
 * Turns one namespace's egress allowances into `egress`, and into the pods and ports of its joins. Returns those
 * that the config now allows. It may allow more than they do, which the proof then finds.
 */
export function draftEgress(
  draft: NamespaceDraft,
  allowances: readonly Allowance[],
  settings: EgressSettings,
  drafts: ReadonlyMap<string, NamespaceDraft>,
): Allowance[] {
  const { apiServer } = settings;
  const toApiServer = apiServer ? allowances.filter((each) => leadsTo(each, apiServer.cidrs, apiServer.ports)) : [];
  const reachesApiServer = apiServer && new Set(toApiServer.map(cidrOf)).size === apiServer.cidrs.length;
  const builtIn = new Set([
    ...allowances.filter((allowance) => isAlwaysAllowed(allowance, settings)),
    ...(reachesApiServer ? toApiServer : []),
  ]);

  const destinations = new Map<string, SelectionConfig & { cidrs: string[] }>();
  const toAddresses = allowances.filter((allowance) => {
    const [{ end }, selection] = [allowance, openedBy(allowance)];
    if (end.kind !== "addresses" || !selection || builtIn.has(allowance)) return false;
    const key = `${selectionKey(selection)} ${blockGroup(end)}`;
    destinations.set(key, {
      ...withBlock(destinations.get(key)?.cidrs, end),
      ports: selection.ports,
      pods: selection.pods,
    });
    return true;
  });
  const to = [...destinations.values()];
  const additions = { ...(reachesApiServer && { apiServer: true }), ...(to.length > 0 && { to }) };
  draft.restrictEgress(Object.keys(additions).length > 0 ? additions : "restricted");
  return [...builtIn, ...toAddresses, ...narrowJoins(draft, allowances, drafts)];
}

/** Under restricted egress, a join lets pods out to its whole target, so it gets the pods and ports of today's rule. */
function narrowJoins(
  draft: NamespaceDraft,
  allowances: readonly Allowance[],
  drafts: ReadonlyMap<string, NamespaceDraft>,
): Set<Allowance> {
  const byTarget = Map.groupBy(allowances.filter(openedBy), otherNamespace);
  const used = new Set<Allowance>();
  for (const join of draft.joins.values()) {
    const rules = byTarget.get(join.to) ?? [];
    if (join.direction === "both") {
      const isSame = (rule: Allowance) =>
        rule.ports.length === 0 && !targetPodsOf(rule) && podsKey(openedBy(rule)?.pods) === podsKey(join.pods);
      for (const rule of rules.filter(isSame)) used.add(rule);
    } else if (join.direction === "outbound") {
      const gate = drafts.get(join.to)?.gates.get(join.gate) ?? {};
      const closestFirst = rules.toSorted((a, b) => likeness(b, gate) - likeness(a, gate));
      const rule = closestFirst.find((each) => !used.has(each)) ?? closestFirst[0];
      Object.assign(
        join,
        rule ? { ...openedBy(rule), targetPods: targetPodsOf(rule) } : { pods: gate.from, ports: gate.ports },
      );
      if (rule) used.add(rule);
    }
  }
  return used;
}

function targetPodsOf({ end }: Allowance): PodsConfig | undefined {
  return end.kind === "namespace" ? podsConfig(end.pods) : undefined;
}

/** In how many of its source pods, target pods and ports an egress rule agrees with a gate. */
function likeness(rule: Allowance, gate: GateDraft): number {
  const { pods, ports } = openedBy(rule) ?? {};
  return [
    podsKey(pods) === podsKey(gate.from),
    podsKey(targetPodsOf(rule)) === podsKey(gate.pods),
    isDeepStrictEqual(ports, gate.ports),
  ].filter(Boolean).length;
}

/** Whether restricted egress allows this with no further key. */
function isAlwaysAllowed(allowance: Allowance, { platform, dns }: EgressSettings): boolean {
  const { end, ports } = allowance;
  if (end.kind === "global" || isInside(allowance)) return true;
  const isOnPort = (number: number) =>
    ports.length > 0 &&
    ports.every(({ protocol, port, endPort }) => port === number && !endPort && protocol !== "SCTP");
  if (end.kind === "addresses") return dns.includes(end.cidr) && isOnPort(53);
  const { namespace, pods, port } = DNS[platform];
  const isDnsPods = end.kind === "namespace" && selectorKey(end.pods) === selectorKey({ matchLabels: pods });
  return isDnsPods && end.name === namespace && isOnPort(port);
}

/** The address blocks that each of these namespaces reaches on port 53, and on no other port in that rule. */
export function sharedDnsServers(namespaces: readonly (readonly Allowance[])[]): string[] {
  const [first = new Set<string>(), ...others] = namespaces.map((allowances) => {
    const blocks = allowances.flatMap((allowance) => cidrOf(allowance) ?? []);
    return new Set(allowances.filter((each) => leadsTo(each, blocks, DNS_PORTS)).flatMap((each) => cidrOf(each) ?? []));
  });
  return [...others.reduce((shared, own) => shared.intersection(own), first)].sort();
}

/** The API server's endpoints as `nsjoin:apiServer` takes them, if the source has them. */
export function apiServerConfig({ apiServer }: Snapshot): EgressSettings["apiServer"] {
  if (!apiServer?.addresses.length || apiServer.ports.length === 0) return undefined;
  const cidrs = apiServer.addresses.map(singleAddress);
  return { cidrs: [...new Set(cidrs)].sort(), ports: apiServer.ports.toSorted((a, b) => a - b).map(String) };
}

/** Whether an allowance lets every pod out to one of these blocks, on exactly these ports. */
function leadsTo(allowance: Allowance, cidrs: readonly string[], ports: readonly string[]): boolean {
  const cidr = cidrOf(allowance);
  return (
    cidr !== undefined && cidrs.includes(cidr) && isDeepStrictEqual(openedBy(allowance), { pods: undefined, ports })
  );
}

function cidrOf({ end }: Allowance): string | undefined {
  return end.kind === "addresses" && !end.except?.length ? end.cidr : undefined;
}
