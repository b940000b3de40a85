import type { Labels, NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import {
  ALLOW_SYSTEM,
  fitName,
  gatePolicyName,
  joinPolicyName,
  RESTRICT_EGRESS,
  withHash,
} from "../../stack/model/names.ts";
import { DEFAULT_GATE, type Direction, type Lifetime } from "../../stack/model/stack.ts";
import type { Grant } from "./grants.ts";

type Selection = Omit<Grant, "from">;

interface JoinDraft {
  readonly to: string;
  readonly gate: string;
  readonly direction: Direction;
  readonly pods?: Labels;
}

/** One namespace's config, while it is being put together. */
export class Entry {
  readonly name: string;
  readonly lifetime: Lifetime;
  /** The names of the policies that the namespace holds today. nsjoin would overwrite any that it also uses. */
  readonly existing: ReadonlySet<string>;
  readonly #rest: Pick<NamespaceConfig, "global" | "labels">;
  readonly #gates = new Map<string, { name: string } & Selection>();
  readonly #gateNames = new Set<string>();
  readonly #joins = new Map<string, JoinDraft>();
  readonly #raw = new Map<string, PolicySpec>();

  constructor(
    name: string,
    lifetime: Lifetime,
    policies: readonly NetworkPolicy[],
    rest: Pick<NamespaceConfig, "global" | "labels">,
  ) {
    this.name = name;
    this.lifetime = lifetime;
    this.existing = new Set(policies.map(({ metadata }) => metadata.name));
    this.#rest = rest;
  }

  /** What the gate for these pods and ports is called, or would be. */
  gateName(selection: Selection): string {
    const key = selectionKey(selection);
    const known = this.#gates.get(key)?.name;
    if (known) return known;
    const words = [...Object.values(selection.pods ?? {}), ...(selection.ports ?? [])].join("-").toLowerCase();
    const stem = words.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
    const plain = selection.pods ? stem || "pods" : selection.ports ? `port-${stem}` : DEFAULT_GATE;
    const isDefaults = plain === DEFAULT_GATE && selection.pods;
    const isTaken = isDefaults || this.#gateNames.has(plain) || this.existing.has(gatePolicyName(plain));
    return isTaken || plain.length > 40 ? withHash(plain, key, 40) : plain;
  }

  openGate({ pods, ports }: Selection): string {
    const name = this.gateName({ pods, ports });
    this.#gates.set(selectionKey({ pods, ports }), { name, pods, ports });
    this.#gateNames.add(name);
    return name;
  }

  joinOf(to: string, gate: string): JoinDraft | undefined {
    return this.#joins.get(`${to} ${gate}`);
  }

  join(to: string, gate: string, direction: "outbound" | "inbound", pods?: Labels): void {
    const earlier = this.joinOf(to, gate);
    const merged = earlier && earlier.direction !== direction ? "both" : direction;
    this.#joins.set(`${to} ${gate}`, { to, gate, direction: merged, pods: pods ?? earlier?.pods });
  }

  /** Declares a raw policy, and returns its name. That is a new one if nsjoin needs the old, so add joins first. */
  keepRaw(name: string, spec: PolicySpec): string {
    const [, target = "", gate = DEFAULT_GATE] = /^allow-(?:from|to)-([^.]+)(?:\.(.+))?$/.exec(name) ?? [];
    const isReserved = name === ALLOW_SYSTEM || name === RESTRICT_EGRESS || this.joinOf(target, gate);
    const free = isReserved || fitName(name) !== name ? withHash(`imported-${name}`, name, 63) : name;
    this.#raw.set(free, spec);
    return free;
  }

  config(): NamespaceConfig {
    const gates = [...this.#gates.values()].map(({ name, ...selection }) => [name, selection] as const);
    const joins = [...this.#joins].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, join]) => join);
    return {
      lifetime: this.lifetime,
      adopt: true,
      ...this.#rest,
      ...(gates.length > 0 && { gates: Object.fromEntries(gates) }),
      ...(joins.length > 0 && { joins }),
      ...(this.#raw.size > 0 && { policies: Object.fromEntries(this.#raw) as NamespaceConfig["policies"] }),
    };
  }
}

/** The policy that an inbound join to `target` would put in its joiner. */
export function inboundPolicyName(target: Entry): string {
  return joinPolicyName("allow-from", target.name, target.gateName({}));
}

function selectionKey({ pods, ports }: Selection): string {
  return JSON.stringify([Object.entries(pods ?? {}).sort(), ports]);
}
