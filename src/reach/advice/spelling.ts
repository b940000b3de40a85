import type { LabelSelector, PolicyPort } from "../../kube/objects.ts";
import { type PodsConfig, podSelectorOf, requirements, selectorKey } from "../../kube/selector.ts";
import type { JoinConfig } from "../../stack/config/network-schema.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { DEFAULT_GATE, type Direction } from "../../stack/model/stack.ts";

/** Spells pods, ports and joins as the keys of a stack file take them. */

export interface SelectionConfig {
  pods?: PodsConfig;
  ports?: string[];
}

/** Keys to add to a namespace. Each of its joins names its gate and its direction, and is native. */
export type Addition = Partial<NamespaceConfig>;

/** A namespace or profile as plain data for a stack file. */
export type WrittenNamespace = Record<string, unknown>;

/** What a stack makes of a join that leaves a key out. */
interface JoinDefaults {
  /** Absent if it is not known. */
  readonly direction?: Direction;
  readonly mayBeTowers?: boolean;
}

/** Plain labels where they will do, and undefined for every pod. */
export function podsConfig(selector: LabelSelector | undefined): PodsConfig | undefined {
  const all = requirements(selector).toSorted((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)));
  if (all.length === 0) return undefined;
  const labels = Object.fromEntries(all.map(({ key, values }) => [key, values?.[0] ?? ""]));
  const isPlain = all.every(({ operator, values }) => operator === "In" && values?.length === 1);
  // In a stack's own file, Pulumi takes a map whose one key is `secure` for a secret.
  const looksSecret = Object.keys(labels).join() === "secure";
  if (isPlain && Object.keys(labels).length === all.length && !looksSecret) return labels;
  return {
    matchExpressions: all.map(({ key, operator, values }) => ({ key, operator, ...(values?.length && { values }) })),
  };
}

/** Ports are never merged into ranges, which some network plugins ignore. */
export function portTexts(ports: readonly PolicyPort[]): string[] {
  const texts = ports.map(({ protocol = "TCP", port = "1-65535", endPort = port }) => {
    const range = endPort === port ? `${port}` : `${port}-${endPort}`;
    return protocol === "TCP" ? range : `${range}/${protocol}`;
  });
  return [...new Set(texts)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

/** The pods and ports of a policy's rule. No ports means all of them. */
export function selectionConfig(pods: LabelSelector | undefined, ports: readonly PolicyPort[] = []): SelectionConfig {
  return { pods: podsConfig(pods), ports: ports.length > 0 ? portTexts(ports) : undefined };
}

export function podsKey(pods: PodsConfig | undefined): string {
  return selectorKey(pods && podSelectorOf(pods));
}

/** Text that is the same for two selections of the same pods and ports. */
export function selectionKey({ pods, ports }: SelectionConfig): string {
  return `${podsKey(pods)} ${ports ?? ""}`;
}

export function joinedGate({ to, gate = DEFAULT_GATE }: JoinConfig): string {
  return `${to}/${gate}`;
}

/** Keys as a person would write them: without defaults, and with text in place of a map where text will do. */
export function shortForm(keys: Addition, defaults: JoinDefaults): WrittenNamespace {
  return withNumberedPorts({
    ...keys,
    admit: keys.admit?.map((admission) => (admission.pods || admission.ports ? admission : admission.peer)),
    joins: keys.joins?.map((join) => shortJoin(join, defaults)),
  });
}

export function shortJoin(join: JoinConfig, defaults: JoinDefaults) {
  const { gate = DEFAULT_GATE, direction, pods, ports, targetPods, expires } = join;
  const to = gate === DEFAULT_GATE ? join.to : joinedGate(join);
  const details = {
    direction: direction === defaults.direction ? undefined : direction,
    // A Tower join would open the whole target.
    strategy: defaults.mayBeTowers ? "native" : undefined,
    pods,
    ports,
    targetPods,
    expires,
  };
  return Object.values(details).some(Boolean) ? { to, ...details } : to;
}

/** A copy in which each port that is a plain number needs no quotes, and no key is undefined. */
export function withNumberedPorts<Value>(value: Value): Value {
  const asNumber = (port: unknown) => (typeof port === "string" && /^\d+$/.test(port) ? Number(port) : port);
  return JSON.parse(
    JSON.stringify(value, (key, inner) => (key === "ports" && Array.isArray(inner) ? inner.map(asNumber) : inner)),
  );
}
