import type { Labels } from "../../kube/objects.ts";
import { sameAddress } from "../connections/address-blocks.ts";
import type { OutsideKind } from "../snapshot/ordered-policy.ts";
import type { Surroundings, Workload } from "../snapshot/surroundings.ts";
import type { Endpoint } from "./population.ts";

/** An end of a connection that is not on the pod network, and that no policy applies to. */
export interface OutsideEnd {
  readonly name: string;
  /** What it is known to be. */
  readonly kinds: readonly OutsideKind[];
  /** It is also one of these, and the source does not show which. */
  readonly either?: readonly OutsideKind[];
  /** Empty if they are not known. */
  readonly addresses: readonly string[];
  /** The labels of each node that it may be. */
  readonly nodes: readonly Labels[];
}

export function isOutside(end: Endpoint | OutsideEnd): end is OutsideEnd {
  return "kinds" in end;
}

/** Any client outside the cluster. A port that is open to some addresses and not to all is unknown for it. */
export const ANYONE_OUTSIDE: OutsideEnd = { name: "(outside)", kinds: ["world"], addresses: [], nodes: [] };

/** An address is taken to be outside the cluster unless the source shows that a node has it. */
export function addressEnd(source: Surroundings, address: string): OutsideEnd {
  const isThis = (other: string) => sameAddress(other, address);
  const nodes = source.nodes.filter(({ addresses }) => addresses.some(isThis)).map(({ labels }) => labels);
  const isNode =
    nodes.length > 0 ||
    source.workloads.some(({ hostNetwork, instance }) => hostNetwork && instance?.addresses.some(isThis));
  const end = { name: address, addresses: [address], nodes };
  if (!source.apiServer?.addresses.some(isThis)) return { ...end, kinds: [isNode ? "node" : "world"] };
  if (isNode || source.nodes.length > 0) return { ...end, kinds: ["apiServer", isNode ? "node" : "world"] };
  return { ...end, kinds: ["apiServer"], either: ["node", "world"] };
}

export const API_SERVER = "api-server";

/** The API server runs on nodes in some clusters, and outside them in most managed ones. */
export function apiServerEnd(source: Surroundings): OutsideEnd {
  const addresses = source.apiServer?.addresses ?? [];
  const replicas = addresses.map((address) => addressEnd(source, address));
  const place = (["node", "world"] as const).find(
    (kind) => replicas.length > 0 && replicas.every(({ kinds }) => kinds.includes(kind)),
  );
  const end = { name: API_SERVER, addresses, nodes: replicas.flatMap(({ nodes }) => nodes) };
  return place ? { ...end, kinds: ["apiServer", place] } : { ...end, kinds: ["apiServer"], either: ["node", "world"] };
}

/** A host-network pod as the node that it runs on, or may run on. */
export function nodeEnd(source: Surroundings, { name, instance }: Workload): OutsideEnd {
  const nodes = source.nodes.filter((node) => !instance?.node || node.name === instance.node);
  const addresses = instance?.addresses.length ? instance.addresses : nodes.flatMap(({ addresses }) => addresses);
  return { name, kinds: ["node"], addresses, nodes: nodes.map(({ labels }) => labels) };
}
