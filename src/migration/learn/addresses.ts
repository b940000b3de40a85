import { namespaceNamed } from "../../kube/selector.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import type { PodEnd, Traffic } from "../../reach/traffic/recording.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import { type Forbids, type Need, type PodNeed, portOf } from "./needs.ts";
import { bySelector, type Proposal, portsOf, stemFor } from "./proposal.ts";

/** Proposes the ways in from, and out to, whatever is outside the stack's namespaces. */

const PRIVATE_BLOCKS = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];
const EVERY_ADDRESS = "0.0.0.0/0";

/** Calico records no addresses, only whether an outsider was on a public or a private network. */
export function withAssumedBlocks(traffic: Traffic): Traffic {
  const is = (kind: string) =>
    traffic.blocks.length === 0 && [traffic.from.kind, traffic.to.kind].includes(kind as never);
  if (is("world")) return { ...traffic, blocks: [EVERY_ADDRESS] };
  return is("private-network") ? { ...traffic, blocks: PRIVATE_BLOCKS } : traffic;
}

/** One entry for each choice of pods and each set of addresses. */
function entriesFor(needs: readonly Need[], side: "from" | "to") {
  return bySelector(needs, (need) => need[side] as PodEnd).flatMap(({ pods, items }) => {
    const blocksOf = (some: readonly Need[]) => [...new Set(some.flatMap(({ blocks }) => blocks))].sort();
    const byPort = [...Map.groupBy(items, ({ protocol, port }) => `${protocol}/${port}`).values()];
    return [...Map.groupBy(byPort, (some) => blocksOf(some).join()).values()].map((group) => {
      const all = group.flat();
      const cidrs = blocksOf(all);
      // On some network plugins a block covers pods too, and those have private addresses.
      const isPublic =
        cidrs.includes(EVERY_ADDRESS) && all.every(({ from, to }) => [from.kind, to.kind].includes("world"));
      return { needs: all, entry: { pods, ports: portsOf(all), cidrs, except: isPublic ? PRIVATE_BLOCKS : undefined } };
    });
  });
}

export function planExposures(
  server: Namespace,
  needs: readonly Need[],
  source: Snapshot,
  proposal: Proposal,
  forbids: Forbids,
): void {
  const taken = server.expose.map(({ name }) => name);
  const expose = (stem: string, entry: object) =>
    proposal.add(server.name, { expose: { [proposal.freeName(server.name, "expose", stem, taken)]: entry } });
  // Cilium matches no node's address with a block, so there only a rule without peers lets a node in.
  const needsAnyone = ({ from }: Need) =>
    source.plugin === "cilium" && (from.kind === "node" || from.kind === "api-server");
  for (const { pods, items } of bySelector(needs.filter(needsAnyone), ({ to }) => to as PodEnd)) {
    if (forbids(undefined, server.name, items.flatMap(portOf))) {
      proposal.giveUp(items, "On Cilium only expose with anyone lets a node in, and that would break a never.");
    } else expose(stemFor(pods, items), { pods, ports: portsOf(items), anyone: true });
  }
  for (const { needs: some, entry } of entriesFor(
    needs.filter((need) => !needsAnyone(need)),
    "to",
  )) {
    expose(stemFor(entry.pods, some), entry);
  }
}

export function planEgress(
  client: Namespace,
  needs: readonly Need[],
  config: StackConfig,
  source: Snapshot,
  proposal: Proposal,
): void {
  // A namespace's own `egress` replaces the stack's default, so it has to repeat what that default opens.
  const inherited = config.namespaces?.[client.name]?.egress === undefined ? config.defaults?.egress : undefined;
  const add = (keys: object) => {
    if (typeof inherited === "object") proposal.add(client.name, { egress: inherited });
    proposal.add(client.name, { egress: keys });
  };
  const kindOf = ({ to, port, blocks }: Need) => {
    if (to.kind === "api-server" && !config.apiServer) return "apiServer";
    return port === 53 && blocks.every((block) => /\/(32|128)$/.test(block)) ? "dns" : "other";
  };
  const { apiServer, dns, other = [] } = Object.groupBy(needs, kindOf);
  if (dns) proposal.addToStack({ dns: { cidrs: [...new Set(dns.flatMap(({ blocks }) => blocks))] } });
  if (apiServer) add({ apiServer: true });
  if (apiServer && !source.apiServer) {
    proposal.addToStack({
      apiServer: { cidrs: [...new Set(apiServer.flatMap(({ blocks }) => blocks))], ports: portsOf(apiServer) },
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
    const name = proposal.freeName(client.name, "policies", `to-${server}`, Object.keys(client.policies));
    proposal.add(client.name, { policies: { [name]: { podSelector: {}, policyTypes: ["Egress"], egress } } });
  }
}
