import { append } from "../../multimap.ts";
import type { SnapshotNamespace } from "../../reach/snapshot.ts";
import type { PodsConfig } from "../../stack/config/policy-schema.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import type { Lifetime } from "../../stack/model/stack.ts";
import { belongsToPlatform } from "./adoption.ts";
import { type Allowance, otherNamespace } from "./allowances.ts";
import { freeName, nameFrom } from "./readable-names.ts";
import { podsKey, podWords } from "./selection.ts";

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

/** The stack's opt-in peers: one for each namespace and each choice of its pods that some namespace admits. */
export class PeerList {
  readonly #peers = new Map<string, { name: string; namespace: string; pods?: PodsConfig }>();
  readonly #names: Set<string>;
  readonly admitters = new Map<string, string[]>();

  /** Each of `namespaces` keeps its own name for the peer that stands for all of its pods. */
  constructor(namespaces: Iterable<string>) {
    this.#names = new Set(namespaces);
  }

  /** Records that `admitter` admits these pods, and returns the peer's name. */
  admit(admitter: string, namespace: string, pods: PodsConfig | undefined): string {
    const key = `${namespace} ${podsKey(pods)}`;
    const peer = this.#peers.get(key) ?? {
      name: pods ? this.#newName(namespace, pods, key) : namespace,
      namespace,
      pods,
    };
    this.#peers.set(key, peer);
    this.#names.add(peer.name);
    if (this.admitters.get(peer.name)?.at(-1) !== admitter) append(this.admitters, peer.name, admitter);
    return peer.name;
  }

  config(): NonNullable<StackConfig["systemPeers"]> {
    return [...this.#peers.values()]
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map(({ name, namespace, pods }) => ({ ...(name !== namespace && { name }), namespace, pods, optIn: true }));
  }

  #newName(namespace: string, pods: PodsConfig, key: string): string {
    const words = podWords(pods);
    const choices = [nameFrom([namespace, ...words]), nameFrom([namespace, ...words.slice(-1)])];
    return freeName(choices, key, (name) => this.#names.has(name));
  }
}
