import { parseConfig } from "../../stack/config/parse.ts";
import { ConfigError } from "../../stack/config/problem.ts";
import type { NamespaceConfig, StackConfig } from "../../stack/config/schema.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import type { Addition, ConfigOffer } from "./offers.ts";

type JoinConfig = NonNullable<NamespaceConfig["joins"]>[number];

export function joinedGate({ to, gate = DEFAULT_GATE }: JoinConfig): string {
  return `${to}/${gate}`;
}

/** The offer's join, if it has one, with the namespace that would make it. */
export function offeredJoin({ namespaces }: ConfigOffer): { joiner: string; join: JoinConfig } | undefined {
  return Object.entries(namespaces).flatMap(([joiner, { joins = [] }]) => joins.map((join) => ({ joiner, join })))[0];
}

/** A stack's default strategy would turn the offered join into Tower's, which opens far more. */
export function keptNative(offer: ConfigOffer, configs: readonly StackConfig[]): ConfigOffer {
  const { joiner = "", join } = offeredJoin(offer) ?? {};
  if (!join || !configs.some(({ defaults, namespaces }) => defaults?.strategy === "tower" && namespaces?.[joiner]))
    return offer;
  return { ...offer, namespaces: { ...offer.namespaces, [joiner]: { joins: [{ ...join, strategy: "native" }] } } };
}

/** The config as it is after the user has merged the offer into it. */
export function mergedInto(config: StackConfig, offer: ConfigOffer): StackConfig {
  const merged = Object.entries(config.namespaces ?? {}).map(([name, declared]) => {
    const addition = Object.hasOwn(offer.namespaces, name) ? offer.namespaces[name] : undefined;
    return [name, addition ? withAddition(declared, addition, offer.replaces) : declared];
  });
  const isJoiners = Object.hasOwn(config.namespaces ?? {}, offeredJoin(offer)?.joiner ?? "");
  const external = offer.external &&
    isJoiners && { external: [...new Set([...(config.external ?? []), offer.external])] };
  return { ...config, namespaces: Object.fromEntries(merged), ...external };
}

function withAddition(
  declared: NamespaceConfig,
  { gates, joins, expose, egress, policies }: Addition,
  replaces?: string,
): NamespaceConfig {
  const [own, added] = [declared.egress, egress].map((each) => (typeof each === "object" ? each : {}));
  return {
    ...declared,
    ...(gates && { gates: { ...declared.gates, ...gates } }),
    ...(expose && { expose: { ...declared.expose, ...expose } }),
    ...(policies && { policies: { ...declared.policies, ...policies } }),
    ...(joins && { joins: [...(declared.joins ?? []).filter((join) => joinedGate(join) !== replaces), ...joins] }),
    ...(egress && { egress: { ...own, ...added, to: [...(own?.to ?? []), ...(added?.to ?? [])] } }),
  };
}

/** What `check` would say of a stack with the offer in it, and does not say without. */
export function configFault(config: StackConfig, offer: ConfigOffer): string | undefined {
  if (!Object.keys(offer.namespaces).some((name) => Object.hasOwn(config.namespaces ?? {}, name))) return undefined;
  const found = problemsOf(mergedInto(config, offer));
  const known = found.length > 0 ? problemsOf(config) : [];
  return found.find((message) => !known.includes(message));
}

/** The config has its profiles applied, and they must not be applied again. */
function problemsOf({ namespaces = {}, ...settings }: StackConfig): string[] {
  const plain = Object.entries(namespaces).map(([name, { profile: _, ...keys }]) => [name, keys]);
  try {
    parseConfig({ ...settings, namespaces: Object.fromEntries(plain) }, () => ({ file: "" }));
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map(({ message }) => message);
  }
}
