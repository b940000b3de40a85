import type { LabelSelector } from "../../kube/objects.ts";
import { matches } from "../../kube/selector.ts";
import { callbackGate, freeName, gateName, nameFrom, podWords } from "../../reach/advice/names.ts";
import { portTexts } from "../../reach/advice/spelling.ts";
import { ALL_PORTS, intersect, type PortSet, portSet, wholeProtocol } from "../../reach/connections/ports.ts";
import { brokenNevers, type Never, neversOf } from "../../reach/nevers.ts";
import type { PodEnd } from "../../reach/traffic/recording.ts";
import { remembered } from "../../remembered.ts";
import type { JoinConfig } from "../../stack/config/network-schema.ts";
import { consentFault } from "../../stack/model/consent.ts";
import type { Gate, Namespace, Stack } from "../../stack/model/stack.ts";
import { gatesFor } from "./gates.ts";
import { type PodNeed, portSetOf } from "./needs.ts";
import { bySelector, type Proposal, sharedSelector } from "./proposal.ts";

/** Proposes gates and joins for traffic between two namespaces of the stack. */
export class JoinPlanner {
  readonly #namespaces: ReadonlyMap<string, Namespace>;
  readonly #proposal: Proposal;
  readonly #nevers: readonly Never[];
  /** The joins that exist or are proposed, as `joiner target/gate`. A gate can be joined only once. */
  readonly #joined: Set<string>;
  readonly #callbackGates = new Map<string, string>();

  constructor(stack: Stack, proposal: Proposal) {
    this.#namespaces = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
    this.#proposal = proposal;
    this.#nevers = neversOf(stack);
    this.#joined = new Set(
      stack.namespaces.flatMap(({ name, joins, lapsedJoins }) =>
        [...joins, ...lapsedJoins].map(({ to, gate }) => `${name} ${to}/${gate}`),
      ),
    );
  }

  plan(needs: readonly PodNeed[]): void {
    for (const [name, ofTarget] of Map.groupBy(needs, ({ to }) => to.namespace)) {
      const target = this.#namespace(name);
      const withoutGate = [...Map.groupBy(ofTarget, ({ from }) => from.namespace)].flatMap(([name, ofPair]) => {
        const client = this.#namespace(name);
        if (client.lifetime === "short-lived" || target.lifetime === "long-lived")
          return this.#joinExisting(client, target, ofPair);
        this.#joinInbound(target, client, ofPair);
        return [];
      });
      this.#addGates(target, withoutGate);
    }
  }

  /** Joins the narrowest gates that the target has for these needs, and returns the needs that none of them serves. */
  #joinExisting(joiner: Namespace, target: Namespace, needs: readonly PodNeed[]): PodNeed[] {
    const narrowestFirst = target.gates.toSorted((a, b) => widthOf(a) - widthOf(b));
    const faultOf = (gate: Gate) => {
      const name = `${target.name}/${gate.name}`;
      const hasLapsed = joiner.lapsedJoins.some((join) => join.to === target.name && join.gate === gate.name);
      return hasLapsed ? `Its join to ${name} has lapsed.` : consentFault(joiner.name, name, gate);
    };
    const isUsable = (gate: Gate) =>
      !faultOf(gate) &&
      !this.#joined.has(`${joiner.name} ${target.name}/${gate.name}`) &&
      brokenNevers(this.#nevers, joiner.name, target.name, portsAtMost(gate)).length === 0;
    const chosen = new Map<PodNeed, Gate>();
    const rest = needs.filter((need) => {
      const gate = narrowestFirst.find((gate) => serves(gate, need) && isUsable(gate));
      // A new gate beside one that refuses this joiner would overrule a choice that someone has made.
      const refusal = narrowestFirst
        .filter((gate) => mayGuard(gate, need))
        .map(faultOf)
        .find(Boolean);
      if (gate) chosen.set(need, gate);
      else if (refusal) this.#proposal.giveUp([need], refusal);
      return !gate && !refusal;
    });
    const joined: Gate[] = [];
    for (const [need, gate] of [...chosen].sort(([, a], [, b]) => widthOf(b) - widthOf(a))) {
      if (!joined.some((wider) => serves(wider, need))) joined.push(gate);
    }
    for (const gate of joined) this.#join(joiner.name, target.name, gate.name);
    return rest;
  }

  #addGates(target: Namespace, needs: readonly PodNeed[]): void {
    const asksConsent = target.gates.some(({ allow }) => allow);
    for (const { joiners, ...gate } of gatesFor(needs)) {
      const name = gateName(gate, this.#proposal.takenIn(target.name, "gates"));
      this.#proposal.add(target.name, { gates: { [name]: { ...gate, allow: asksConsent ? joiners : undefined } } });
      for (const joiner of joiners) this.#join(joiner, target.name, name);
    }
  }

  /** A long-lived namespace may not join a short-lived one, so the short-lived server joins its client, inbound. */
  #joinInbound(joiner: Namespace, client: Namespace, needs: readonly PodNeed[]): void {
    const isRestricted = client.egress.kind === "restricted";
    const existing = client.gates.find(
      (gate) =>
        !consentFault(joiner.name, gate.name, gate) &&
        !this.#joined.has(`${joiner.name} ${client.name}/${gate.name}`) &&
        (!isRestricted || (gate.reachJoiners && needs.every(({ from }) => selects(gate.pods, from)))),
    );
    const addGate = () => {
      const { name, gate } = callbackGate(isRestricted, this.#proposal.takenIn(client.name, "gates"));
      this.#proposal.add(client.name, { gates: { [name]: gate } });
      return name;
    };
    const gate = existing?.name ?? remembered(this.#callbackGates, client.name, addGate);
    const pods = sharedSelector(needs.map(({ to }) => to));
    this.#join(joiner.name, client.name, gate, { direction: "inbound", pods, ports: portTexts(needs) });
  }

  #join(joiner: string, target: string, gate: string, keys?: Partial<JoinConfig>): void {
    this.#joined.add(`${joiner} ${target}/${gate}`);
    this.#proposal.add(joiner, { joins: [{ to: target, gate, direction: "outbound", ...keys }] });
  }

  #namespace(name: string): Namespace {
    return this.#namespaces.get(name) as Namespace;
  }
}

/** Whether a selector surely takes these pods. */
function selects(selector: LabelSelector | undefined, { labels }: PodEnd): boolean {
  return !selector || (labels !== undefined && matches(selector, labels));
}

function serves(gate: Gate, need: PodNeed): boolean {
  const isPort = (port: NonNullable<Gate["ports"]>[number]) =>
    "name" in port
      ? need.to.declared?.namedPorts.some(
          (it) => it.name === port.name && it.port === need.port && it.protocol === need.protocol,
        )
      : intersect([port], portSetOf(need)).length > 0;
  return selects(gate.pods, need.to) && selects(gate.from, need.from) && (gate.ports?.some(isPort) ?? true);
}

/** Whether the server's pods and port may be behind a gate, whichever of a joiner's pods that gate admits. */
function mayGuard(gate: Gate, need: PodNeed): boolean {
  const pods = need.to.labels ? gate.pods : undefined;
  const ports = need.to.declared ? gate.ports : portsAtMost(gate);
  return serves({ ...gate, pods, ports, from: undefined }, need);
}

/** A named port can have any number. */
function portsAtMost({ ports }: Gate): PortSet {
  return ports ? portSet(ports.map((port) => ("name" in port ? wholeProtocol(port.protocol) : port))) : ALL_PORTS;
}

function widthOf({ pods, ports }: Gate): number {
  const count = ports?.reduce((sum, port) => sum + ("name" in port ? 1 : port.last - port.first + 1), 0) ?? 2 ** 18;
  return 2 * count + (pods ? 0 : 1);
}

/** Proposes an opt-in system peer for each client namespace, and has each server admit it on the pods and ports that it used. */
export function planPeers(needs: readonly PodNeed[], { systemPeers }: Stack, proposal: Proposal): void {
  const taken = systemPeers.map(({ name }) => name);
  for (const [namespace, ofClient] of Map.groupBy(needs, ({ from }) => from.namespace)) {
    const clients = ofClient.map(({ from }) => from);
    let peer = systemPeers.find(
      (it) => it.optIn && it.namespace === namespace && clients.every((client) => selects(it.pods, client)),
    )?.name;
    if (!peer) {
      const pods = sharedSelector(clients);
      peer = freeName([namespace, nameFrom([namespace, ...podWords(pods)])], namespace, (it) => taken.includes(it), 63);
      taken.push(peer);
      const name = peer === namespace ? undefined : peer;
      proposal.addToStack({ systemPeers: [{ name, namespace, pods, optIn: true }] });
    }
    for (const [server, ofPair] of Map.groupBy(ofClient, ({ to }) => to.namespace)) {
      const admit = bySelector(ofPair, ({ to }) => to).map(({ pods, items }) => ({
        peer,
        pods,
        ports: portTexts(items),
      }));
      proposal.add(server, { admit });
    }
  }
}
