import type { Labels } from "../../kube/objects.ts";
import { selectorKey } from "../../kube/selector.ts";
import { type PodEnd, portName, type Traffic } from "../../reach/traffic/recording.ts";
import { combine } from "../../stack/config/layers.ts";
import { fitName } from "../../stack/model/names.ts";

/** Keys to add to a stack, as its files would have them, without the prefix. */
export type Additions = Record<string, unknown> & { namespaces?: Record<string, Record<string, unknown>> };

/** Collects what to add to a stack, and the traffic that it cannot be made to pass. */
export class Proposal {
  readonly unresolved: { readonly traffic: Traffic; readonly reason: string }[] = [];
  readonly warnings: string[] = [];
  #stackKeys: object = {};
  readonly #namespaces = new Map<string, Record<string, unknown>>();

  /** The lists in `keys` add to those that the stack has. */
  addToStack(keys: object): void {
    this.#stackKeys = merged(this.#stackKeys, keys);
  }

  add(namespace: string, keys: object): void {
    this.#namespaces.set(namespace, merged(this.#namespaces.get(namespace) ?? {}, keys));
  }

  giveUp(needs: readonly Traffic[], reason: string): void {
    this.unresolved.push(...needs.map((traffic) => ({ traffic, reason })));
  }

  /** A name from `stem` that is neither among those that the namespace has under `key`, nor proposed there. */
  freeName(namespace: string, key: string, stem: string, taken: readonly string[]): string {
    return freeName(stem, [...taken, ...Object.keys(this.#namespaces.get(namespace)?.[key] ?? {})]);
  }

  get additions(): Additions {
    const namespaces = [...this.#namespaces].sort(([a], [b]) => (a < b ? -1 : 1));
    return { ...this.#stackKeys, ...(namespaces.length > 0 && { namespaces: Object.fromEntries(namespaces) }) };
  }
}

/** Two values as two layers of config. Keys whose value is undefined are left out. */
export function merged(earlier: object, later: object): Record<string, unknown> {
  const layers = [earlier, JSON.parse(JSON.stringify(later))].map((value) => ({ value, path: [] }));
  return combine(layers) as Record<string, unknown>;
}

export function freeName(stem: string, taken: readonly string[]): string {
  const plain =
    stem
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "pods";
  for (let number = 1; ; number++) {
    const name = fitName(number === 1 ? plain : `${plain}-${number}`);
    if (!taken.includes(name)) return name;
  }
}

export const APP_NAME_LABELS = ["app.kubernetes.io/name", "app", "k8s-app", "name", "application", "run"];
const PART_LABELS = ["app.kubernetes.io/component", "component", "role", "tier"];
/** Labels that a new release changes, or that say nothing of what a pod is. */
const PASSING_LABEL = /version|revision|release|chart|hash|heritage|managed-by|istio\.io\/|linkerd\.io\//i;

/** The labels by which people would pick these pods. Undefined, which means every pod, if there are none to go by. */
function selectorFor({ labels = {} }: PodEnd): Labels | undefined {
  const usual = [APP_NAME_LABELS, PART_LABELS].flatMap((keys) => keys.find((key) => labels[key]) ?? []);
  const keys = usual.length > 0 ? usual : Object.keys(labels).filter((key) => !PASSING_LABEL.test(key));
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, labels[key] ?? ""])) : undefined;
}

/** The selector that all of these ends share, if they share one. */
export function sharedSelector(ends: readonly PodEnd[]): Labels | undefined {
  const [only, other] = bySelector(ends, (end) => end);
  return other ? undefined : only?.pods;
}

export function bySelector<Item>(items: readonly Item[], endOf: (item: Item) => PodEnd) {
  const groups = Map.groupBy(items, (item) => selectorKey({ matchLabels: selectorFor(endOf(item)) }));
  return [...groups.values()].map((items) => ({ pods: selectorFor(endOf(items[0] as Item)), items }));
}

/** Puts together the ports that have the same `usersOf`, so that no user gets a port that it did not use. */
export function byUsers<Item extends Traffic>(needs: readonly Item[], usersOf: (ofPort: Item[]) => string[]): Item[][] {
  const byPort = Map.groupBy(needs, portName).values();
  return [...Map.groupBy(byPort, (ofPort) => usersOf(ofPort).join()).values()].map((group) => group.flat());
}

/** The ports of some traffic, as a stack file writes them. */
export function portsOf(needs: readonly Traffic[]): (number | string)[] {
  const sorted = needs.toSorted((a, b) => a.port - b.port || a.protocol.localeCompare(b.protocol));
  return [...new Set(sorted.map(({ protocol, port }) => (protocol === "TCP" ? port : `${port}/${protocol}`)))];
}

/** What to call something that opens these pods or, if it opens every pod, these ports. */
export function stemFor(pods: Labels | undefined, needs: readonly Traffic[]): string {
  return pods ? Object.values(pods).slice(0, 2).join("-") : `port-${portsOf(needs)[0]}`;
}
