import { onePort, type PortSet } from "../../reach/connections/ports.ts";
import { namespaceIn, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import { assumesNamespace, type TrafficJudge } from "../../reach/traffic/judge.ts";
import type { PodEnd, Traffic } from "../../reach/traffic/recording.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { likelyLifetime } from "../import/adoption.ts";

/** Recorded traffic that the stack would stop, and the sides that would stop it. */
export interface Need extends Traffic {
  readonly needsEgress: boolean;
  readonly needsIngress: boolean;
}

export type PodNeed = Need & { readonly from: PodEnd; readonly to: PodEnd };

export function isBetweenPods<Kind extends Traffic>(it: Kind): it is Kind & { from: PodEnd; to: PodEnd } {
  return it.from.kind === "pod" && it.to.kind === "pod";
}

/** Undefined if the traffic surely passes, whatever the flows leave unsaid about it. */
export function needOf(traffic: Traffic, judge: TrafficJudge): Need | undefined {
  const stopped = judge
    .readings(traffic)
    .filter((reading) => !assumesNamespace(reading) && judge.access(reading).ports.length === 0)
    .map((reading) => judge.verdict(reading));
  if (stopped.length === 0) return undefined;
  const stops = (side: "egress" | "ingress") => stopped.some((verdict) => verdict[side].ports.length === 0);
  return { ...traffic, needsEgress: stops("egress"), needsIngress: stops("ingress") };
}

export function portSetOf({ protocol, port }: Traffic): PortSet {
  return onePort(protocol, port);
}

export const STILL_STOPPED =
  "A policy that the stack does not own, or the network plugin, would stop it. nsjoin explain says which.";

export type WayToAllow = "join" | "peer" | "expose" | "egress" | "egressToPods";

type WayOrReason = WayToAllow | { readonly noneBecause: string };

const none = (noneBecause: string) => ({ noneBecause });

/** What can let some traffic pass, or why nothing that `learn` writes can. `own` has the stack's namespaces. */
export function wayFor(need: Need, own: ReadonlyMap<string, Namespace>, stack: Stack, source: Snapshot): WayOrReason {
  if (need.outcome === "server-unknown") return none("The records do not show which end is the server.");
  if (!isBetweenPods(need)) return wayByAddress(need, own, source);
  const [from, to] = [need.from.namespace, need.to.namespace];
  if (from === to) return none("It stays inside a namespace that is closed inside. Write a policy for it.");
  const client = own.get(from);
  if (client && own.has(to)) return "join";
  if (client) {
    if (need.needsIngress || stack.external.includes(to))
      return none(`"${to}" is not in this stack. Join one of its gates.`);
    return client.egress.kind === "restricted" ? "egressToPods" : none(STILL_STOPPED);
  }
  if (!need.needsIngress) return none(STILL_STOPPED);
  const outsider = namespaceIn(source, from);
  // A system peer is admitted by name, which is what must not happen to a namespace that comes and goes.
  const canJoin =
    stack.external.includes(from) ||
    outsider.object?.metadata.annotations?.[OWNER] !== undefined ||
    likelyLifetime(outsider, undefined).lifetime === "short-lived";
  const isPeerAlready = stack.systemPeers.some(({ namespace }) => namespace === from);
  return canJoin && !isPeerAlready
    ? none(`"${from}" is not in this stack. Its own stack has to join a gate of "${to}".`)
    : "peer";
}

function wayByAddress({ from, to, blocks }: Need, own: ReadonlyMap<string, Namespace>, source: Snapshot): WayOrReason {
  if (to.kind === "service")
    return none("The records show only the Service. Give --cluster or --files to find its pods and port.");
  if (from.kind === "other-cluster" || to.kind === "other-cluster")
    return none("A stack cannot name the pods of another cluster.");
  if (blocks.length === 0 && !(to.kind === "api-server" && source.apiServer))
    return none("The records have no address for it.");
  if (source.plugin === "cilium" && (to.kind === "node" || to.kind === "api-server")) {
    return none(
      "On Cilium no NetworkPolicy lets pods out to a node or the API server. That takes a CiliumNetworkPolicy with toEntities.",
    );
  }
  if (from.kind !== "pod") return "expose";
  return own.get(from.namespace)?.egress.kind === "restricted" ? "egress" : none(STILL_STOPPED);
}
