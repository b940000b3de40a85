import { impliedNamespace, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { lifetimeFor } from "../import/lifetime.ts";
import { isBetweenPods, type Need } from "./needs.ts";

export const STILL_STOPPED =
  "A policy that the stack does not own, or the network plugin, would stop it. nsjoin explain says which.";

export type Way = "join" | "peer" | "expose" | "egress" | "egressToPods";

type WayOrReason = Way | { readonly noneBecause: string };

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
  const outsider = source.namespaces.get(from) ?? impliedNamespace(from);
  // A system peer is admitted by name, which is what must not happen to a namespace that comes and goes.
  const canJoin =
    stack.external.includes(from) ||
    outsider.object?.metadata.annotations?.[OWNER] !== undefined ||
    lifetimeFor(outsider, undefined).lifetime === "short-lived";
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
