import { isBlockInside } from "../../kube/address-block.ts";
import { namespaceNamed } from "../../kube/selector.ts";
import { exposureName, rawPolicyName } from "../../reach/advice/names.ts";
import { type Addition, portTexts, type SelectionConfig } from "../../reach/advice/spelling.ts";
import { blockAround, blocksOverlap, PRIVATE_BLOCKS, PRIVATE_IPV4 } from "../../reach/connections/address-blocks.ts";
import { portSet } from "../../reach/connections/ports.ts";
import { brokenNevers, type Never } from "../../reach/nevers.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { PodEnd, Traffic } from "../../reach/traffic/recording.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import { type Need, type PodNeed, portSetOf } from "./needs.ts";
import { bySelector, byUsers, type Proposal } from "./proposal.ts";

/** Proposes the ways in from, and out to, whatever is outside the stack's namespaces. */

const EVERY_ADDRESS = "0.0.0.0/0";

/** Calico records no addresses, only whether an outsider was on a public or a private network. */
export function withAssumedBlocks(traffic: Traffic): Traffic {
  const is = (kind: string) =>
    traffic.blocks.length === 0 && [traffic.from.kind, traffic.to.kind].includes(kind as never);
  if (is("world")) return { ...traffic, blocks: [EVERY_ADDRESS] };
  return is("private-network") ? { ...traffic, blocks: PRIVATE_IPV4 } : traffic;
}

/**
 * The needs without the unknown addresses that lie among those of pods. Such an address was most likely that of a pod
 * that has ended, and a rule for it would admit whichever pod gets the address next.
 */
export function withoutPodAddresses(needs: readonly Need[], { workloads }: Snapshot, proposal: Proposal): Need[] {
  const addresses = workloads.flatMap(({ hostNetwork, instance }) => (hostNetwork ? [] : (instance?.addresses ?? [])));
  const podSubnets = [...new Set(addresses.map(nodeSubnet))];
  // A block around public addresses may span a private range, but is proposed without it.
  const isAmongPods = (block: string) =>
    privateRangesIn([block]).length === 0 && podSubnets.some((subnet) => blocksOverlap(subnet, block));
  return needs.flatMap((need) => {
    if (need.from.kind !== "unknown" && need.to.kind !== "unknown") return need;
    const blocks = need.blocks.filter((block) => !isAmongPods(block));
    if (blocks.length < need.blocks.length) proposal.giveUp([need], AMONG_PODS);
    return blocks.length > 0 ? { ...need, blocks } : [];
  });
}

const AMONG_PODS =
  "The address lies among those of pods, so it may be that of a pod that has ended. Give --files with a dump of the pods from the time of the recording or, if it is no pod's, add it by hand.";

/** By default, Kubernetes gives each node a block of this size for its pods. */
function nodeSubnet(address: string): string {
  return blockAround(address, address.includes(":") ? 64 : 24);
}

function privateRangesIn(blocks: readonly string[]): string[] {
  return PRIVATE_BLOCKS.filter((range) => blocks.some((block) => isBlockInside(range, block)));
}

/** One entry for each choice of pods and each set of addresses. */
function entriesFor(needs: readonly Need[], side: "from" | "to") {
  return bySelector(needs, (need) => need[side] as PodEnd).flatMap(({ pods, items }) => {
    const blocksOf = (some: readonly Need[]) => [...new Set(some.flatMap(({ blocks }) => blocks))].sort();
    return byUsers(items, blocksOf).map((all) => {
      const cidrs = blocksOf(all);
      // On some network plugins a block covers pods too, and those have private addresses.
      const inside = privateRangesIn(cidrs);
      return {
        needs: all,
        entry: { pods, ports: portTexts(all), cidrs, except: inside.length > 0 ? inside : undefined },
      };
    });
  });
}

export function planExposures(
  server: Namespace,
  needs: readonly Need[],
  source: Snapshot,
  proposal: Proposal,
  nevers: readonly Never[],
): void {
  /** `whyWide` says why an entry has to admit the pods of every namespace too. */
  const expose = (some: readonly Need[], entry: SelectionConfig & { ports: string[] }, whyWide?: string) => {
    if (whyWide && brokenNevers(nevers, undefined, server.name, portSet(some.flatMap(portSetOf))).length > 0)
      return proposal.giveUp(some, `${whyWide}, and that would break a never.`);
    const name = exposureName(entry, proposal.takenIn(server.name, "expose"));
    proposal.add(server.name, { expose: { [name]: entry } });
    if (whyWide) proposal.warnings.push(`${server.name}: expose.${name} admits every namespace's pods. ${whyWide}.`);
  };
  const kindOf = ({ from }: Need) => {
    if (from.kind === "private-network") return "private";
    return source.plugin === "cilium" && (from.kind === "node" || from.kind === "api-server") ? "node" : "addressed";
  };
  const { node = [], private: unaddressed = [], addressed = [] } = Object.groupBy(needs, kindOf);
  for (const { pods, items } of bySelector(node, ({ to }) => to as PodEnd)) {
    const entry = { pods, ports: portTexts(items), anyone: true };
    expose(items, entry, "Cilium matches no node with an address block, so only anyone: true lets a node in");
  }
  for (const { needs: some, entry } of entriesFor(unaddressed, "to"))
    expose(some, entry, "Calico does not record the client's address, so only whole private ranges let the client in");
  for (const { needs: some, entry } of entriesFor(addressed, "to")) expose(some, entry);
}

export function planEgress(
  client: Namespace,
  needs: readonly Need[],
  config: StackConfig,
  source: Snapshot,
  proposal: Proposal,
): void {
  const add = (egress: Addition["egress"]) => proposal.add(client.name, { egress });
  const kindOf = ({ to, port, blocks }: Need) => {
    if (to.kind === "api-server" && !config.apiServer) return "apiServer";
    return port === 53 && blocks.every((block) => /\/(32|128)$/.test(block)) ? "dns" : "other";
  };
  const { apiServer, dns, other = [] } = Object.groupBy(needs, kindOf);
  if (dns) proposal.addToStack({ dns: { cidrs: [...new Set(dns.flatMap(({ blocks }) => blocks))] } });
  if (apiServer) add({ apiServer: true });
  if (apiServer && !source.apiServer) {
    proposal.addToStack({
      apiServer: { cidrs: [...new Set(apiServer.flatMap(({ blocks }) => blocks))], ports: portTexts(apiServer) },
    });
  }
  const [known, rest] = [true, false].map((wanted) =>
    other.filter((need) => isStatedApiServer(need, config) === wanted),
  );
  if (known?.length) add({ apiServer: true });
  if (rest?.length) add({ to: entriesFor(rest, "from").map(({ entry }) => entry) });
}

function isStatedApiServer({ port, blocks }: Need, { apiServer }: StackConfig): boolean {
  return Boolean(apiServer?.ports.includes(String(port)) && blocks.every((block) => apiServer.cidrs.includes(block)));
}

/** A namespace outside the stack has no gate to join, so the way out to it is a raw policy. */
export function planEgressToPods(client: Namespace, needs: readonly PodNeed[], proposal: Proposal): void {
  for (const [server, ofPair] of Map.groupBy(needs, ({ to }) => to.namespace)) {
    const egress = bySelector(ofPair, ({ to }) => to).map(({ pods, items }) => ({
      to: [{ namespaceSelector: namespaceNamed(server), podSelector: pods && { matchLabels: pods } }],
      ports: [...new Map(items.map(({ protocol, port }) => [`${protocol}/${port}`, { protocol, port }])).values()],
    }));
    const name = rawPolicyName(["to", server], proposal.takenIn(client.name, "policies"));
    proposal.add(client.name, { policies: { [name]: { podSelector: {}, policyTypes: ["Egress"], egress } } });
  }
}
