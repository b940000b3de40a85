import { combine } from "../../stack/config/layers.ts";
import { parseConfig } from "../../stack/config/parse.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import { type Addition, shortForm, type WrittenNamespace, withNumberedPorts } from "./spelling.ts";

/** Fits additions to the config of one stack. */

/** Keys to add to a stack, as its files would have them, without the prefix. */
export type StackAdditions = Record<string, unknown> & { namespaces?: Record<string, WrittenNamespace> };

/** What to write in a namespace's entry so that, under the defaults of the stack, it adds just this. */
export function entryFor(config: StackConfig | undefined, name: string, addition: Addition): WrittenNamespace {
  const { direction = "outbound", strategy, egress } = config?.defaults ?? {};
  const entry = shortForm(addition, { direction: config && direction, mayBeTowers: strategy === "tower" });
  // A namespace's own `egress` replaces the stack's default, so it has to repeat what that default opens.
  const replacesDefault = addition.egress && egress && config?.namespaces?.[name]?.egress === undefined;
  return replacesDefault ? merged(withNumberedPorts({ egress }), entry) : entry;
}

/** The config with the additions. Throws a `ConfigError` if that is not valid. */
export function configWith(config: StackConfig, additions: StackAdditions): StackConfig {
  // The profiles have been applied, and applying them again would bring back what a namespace drops.
  const entries = Object.entries(config.namespaces ?? {}).map(([name, { profile: _, ...keys }]) => [name, keys]);
  const raw = merged({ ...config, namespaces: Object.fromEntries(entries) }, additions);
  return parseConfig(raw, () => ({ file: "the proposal" })).config;
}

/** Two values as two layers of config. Keys whose value is undefined are left out. */
export function merged(earlier: object, later: object): Record<string, unknown> {
  return layered(earlier, JSON.parse(JSON.stringify(later))) as Record<string, unknown>;
}

export function layered(earlier: unknown, later: unknown): unknown {
  return combine([earlier, later].map((value) => ({ value, path: [] })));
}
