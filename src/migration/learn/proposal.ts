import type { Labels } from "../../kube/objects.ts";
import { selectorKey } from "../../kube/selector.ts";
import { entryFor, merged, type StackAdditions } from "../../reach/advice/merge.ts";
import { type Addition, type WrittenNamespace, withNumberedPorts } from "../../reach/advice/spelling.ts";
import { type PodEnd, portName, type Traffic } from "../../reach/traffic/recording.ts";
import type { StackConfig } from "../../stack/config/schema.ts";

/** Collects what to add to a stack, and the traffic that it cannot be made to pass. */
export class Proposal {
  /** With the reason for each. */
  readonly unresolved = new Map<Traffic, string>();
  readonly warnings: string[] = [];
  #stackKeys: object = {};
  readonly #namespaces = new Map<string, WrittenNamespace>();
  readonly #config: StackConfig;

  constructor(config: StackConfig) {
    this.#config = config;
  }

  /** The lists in `keys` add to those that the stack has. */
  addToStack(keys: object): void {
    this.#stackKeys = merged(this.#stackKeys, withNumberedPorts(keys));
  }

  add(namespace: string, keys: Addition): void {
    const entry = entryFor(this.#config, namespace, keys);
    this.#namespaces.set(namespace, merged(this.#namespaces.get(namespace) ?? {}, entry));
  }

  giveUp(needs: readonly Traffic[], reason: string): void {
    for (const need of needs) this.unresolved.set(need, reason);
  }

  /** Tells the names that a namespace has under `key`, or that are proposed there. */
  takenIn(namespace: string, key: "gates" | "expose" | "policies"): (name: string) => boolean {
    const entries = [this.#config.namespaces?.[namespace]?.[key], this.#namespaces.get(namespace)?.[key]];
    return (name) => entries.some((each) => Object.hasOwn(each ?? {}, name));
  }

  get additions(): StackAdditions {
    const namespaces = [...this.#namespaces].sort(([a], [b]) => (a < b ? -1 : 1));
    return { ...this.#stackKeys, ...(namespaces.length > 0 && { namespaces: Object.fromEntries(namespaces) }) };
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
