import type { PodsConfig } from "../../kube/selector.ts";
import { freeName, nameFrom, podWords } from "../../reach/advice/names.ts";
import { podsConfig, podsKey } from "../../reach/advice/spelling.ts";
import type { SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import type { Lifetime } from "../../stack/model/stack.ts";
import { belongsToPlatform } from "./adoption.ts";
import { type Allowance, isInside, otherNamespace } from "./allowances.ts";

const PLATFORM_SERVICE =
  /(^|-)(ingress(-controllers?)?|traefik|contour|projectcontour|istio-system|envoy-gateway|linkerd|monitoring|prometheus|observability|datadog)(-(system|nginx|viz))?$/;

/** How many long-lived namespaces must admit a namespace, without being admitted back, to make it a system peer. */
const ADMITTERS = { ofPlatformService: 3, ifHalfOfAll: 5, ofAnyOther: 25 };

/**
 * The namespaces that serve the platform, such as an ingress controller or a scraper. The rules trust a system peer in
 * every namespace, so a namespace that only a few others admit joins their gates instead.
 */
export function findSystemPeers(
  allowances: readonly Allowance[],
  namespaces: ReadonlyMap<string, SnapshotNamespace>,
  lifetime: (name: string) => Lifetime,
): Set<string> {
  const admitters = new Map<string, Set<string>>();
  for (const allowance of allowances) {
    const source = allowance.direction === "Ingress" && otherNamespace(allowance);
    if (source) admitters.set(source, (admitters.get(source) ?? new Set()).add(allowance.policy.metadata.namespace));
  }
  const longLived = [...namespaces.values()].filter(
    (namespace) => !belongsToPlatform(namespace) && lifetime(namespace.name) === "long-lived",
  ).length;
  const isPeer = (name: string, admitting: Set<string>) => {
    const namespace = namespaces.get(name);
    if (!namespace || namespace.object?.metadata.deletionTimestamp) return false;
    if (belongsToPlatform(namespace)) return true;
    if (lifetime(name) === "short-lived") return false;
    if (PLATFORM_SERVICE.test(name) && admitting.size >= ADMITTERS.ofPlatformService) return true;
    const oneWay = [...admitting].filter(
      (other) => lifetime(other) === "long-lived" && !admitters.get(other)?.has(name),
    );
    return oneWay.length >= Math.min(ADMITTERS.ofAnyOther, Math.max(ADMITTERS.ifHalfOfAll, longLived / 2));
  };
  return new Set([...admitters].filter(([name, admitting]) => isPeer(name, admitting)).map(([name]) => name));
}

export type OptInPeer = NonNullable<StackConfig["systemPeers"]>[number];

/** The stack's opt-in peers, by `peerKey`: one for each namespace and each choice of its pods that is admitted. */
export function optInPeers(namespaces: ReadonlySet<string>, allowances: readonly Allowance[]): Map<string, OptInPeer> {
  const sources = new Map<string, { namespace: string; pods?: PodsConfig }>();
  for (const allowance of allowances) {
    const { end, direction } = allowance;
    if (direction !== "Ingress" || end.kind !== "namespace" || isInside(allowance) || !namespaces.has(end.name))
      continue;
    const pods = podsConfig(end.pods);
    sources.set(peerKey(end.name, pods), { namespace: end.name, pods });
  }
  const variants = Map.groupBy(sources.values(), ({ namespace }) => namespace);
  const taken = new Set(namespaces);
  const peers = new Map<string, OptInPeer>();
  for (const [key, { namespace, pods }] of [...sources].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const words = podWords(pods).filter((word) => word !== namespace);
    const choices = [nameFrom([namespace, ...words]), nameFrom([namespace, ...words.slice(-1)]), `${namespace}-pods`];
    const needsName = pods && variants.get(namespace)?.length !== 1;
    const name = needsName ? freeName(choices, key, (each) => taken.has(each)) : undefined;
    if (name) taken.add(name);
    peers.set(key, { name, namespace, pods, optIn: true });
  }
  return peers;
}

export function peerKey(namespace: string, pods: PodsConfig | undefined): string {
  return pods ? `${namespace} ${podsKey(pods)}` : namespace;
}

export function peerName({ name, namespace }: OptInPeer): string {
  return name ?? namespace;
}
