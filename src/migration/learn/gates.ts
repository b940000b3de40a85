import type { LabelSelector, Labels } from "../../kube/objects.ts";
import type { PodsConfig } from "../../kube/selector.ts";
import { portTexts } from "../../reach/advice/spelling.ts";
import type { PodEnd } from "../../reach/traffic/recording.ts";
import type { PodNeed } from "./needs.ts";
import { APP_NAME_LABELS, bySelector, byUsers, sharedSelector } from "./proposal.ts";

/** More clients than this would make `from` hard to read, and show that the gate is meant for all comers. */
const MAX_NAMED_CLIENTS = 5;

/** A gate as a stack file writes it, with who joins it. */
interface NewGate<Selector = PodsConfig> {
  readonly joiners: string[];
  readonly pods?: Selector;
  readonly ports: string[];
  readonly from?: PodsConfig;
}

/** The fewest gates that serve these needs of one target, and give no joiner a pod or a port that it did not use. */
export function gatesFor(needs: readonly PodNeed[]): NewGate[] {
  const gates = bySelector(needs, ({ to }) => to).flatMap(({ pods, items }) =>
    byUsers(items, joinersOf).map((group) => ({
      joiners: joinersOf(group),
      pods,
      ports: portTexts(group),
      from: clientSelector(group.map(({ from }) => from)),
    })),
  );
  const alike = Map.groupBy(gates, ({ joiners, pods, ports, from }) =>
    JSON.stringify([joiners, ports, from, onlyKey(pods) ?? pods]),
  );
  return [...alike.values()].flatMap(asOneGate);
}

/** Gates that differ only in the value of their pods' one label become one gate. */
function asOneGate(gates: NewGate<Labels>[]): NewGate[] {
  const [first, second] = gates;
  const key = onlyKey(first?.pods);
  if (!first || !second || !key) return gates;
  const pods = withAnyValue(
    key,
    gates.map(({ pods }) => pods?.[key] ?? ""),
  );
  return [{ ...first, pods }];
}

/** Undefined, which means every pod, unless one label names each of a few clients. */
function clientSelector(clients: readonly PodEnd[]): PodsConfig | undefined {
  const key = APP_NAME_LABELS.find((key) => clients.every(({ labels }) => labels?.[key]));
  if (!key) return undefined;
  const names = [...new Set(clients.map(({ labels }) => labels?.[key] ?? ""))];
  if (names.length === 1) return sharedSelector(clients) ?? { [key]: names[0] ?? "" };
  return names.length <= MAX_NAMED_CLIENTS ? withAnyValue(key, names) : undefined;
}

function withAnyValue(key: string, values: readonly string[]): LabelSelector {
  return { matchExpressions: [{ key, operator: "In", values: values.toSorted() }] };
}

function onlyKey(labels: Labels = {}): string | undefined {
  const [key, other] = Object.keys(labels);
  return other ? undefined : key;
}

function joinersOf(needs: readonly PodNeed[]): string[] {
  return [...new Set(needs.map(({ from }) => from.namespace))].sort();
}
