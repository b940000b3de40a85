import { namespacedName } from "../../kube/paths.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { ConfigError } from "../../stack/config/problem.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import { revocationOf, revocationsInForce } from "../../stack/lifecycle/grants.ts";
import { advertisedConsent, consentFault } from "../../stack/model/consent.ts";
import { advertisedGates, CONTACT } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import { DEFAULT_GATE, type Expectation } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import { configWith, entryFor } from "../advice/merge.ts";
import { newlyBroken, snapshotWith } from "../advice/proof.ts";
import { joinedGate } from "../advice/spelling.ts";
import { accessChanges, type PairChange } from "../change.ts";
import { ALL_PORTS, equal, type PortSet, subtract } from "../connections/ports.ts";
import { Evaluator } from "../evaluator/evaluator.ts";
import { ANYONE_OUTSIDE, isOutside } from "../evaluator/outside.ts";
import { endpoint } from "../evaluator/population.ts";
import { brokenNevers, type Never, neversOf } from "../nevers.ts";
import type { Snapshot, SnapshotNamespace } from "../snapshot/snapshot.ts";
import { annotationsOf, type ConfigOffer, type Members, type Offer, offers } from "./offers.ts";

/** What would let denied traffic through, or why nothing is offered. */
export type Remedy =
  | (Offer & {
      /** All that the offer changes. It closes nothing. */
      readonly opens: readonly PairChange[];
    })
  | { readonly kind: "evicted"; readonly target: string; readonly gate: string; readonly joiner: string }
  | { readonly kind: "withheld"; readonly reason: string };

interface WantedTraffic {
  readonly from: Members;
  readonly to: Members;
  /** These must all pass. Without them, any one port will do. */
  readonly ports?: PortSet;
}

/** What an offer must respect, from the stacks that were named. */
export interface Constraints {
  readonly expectations?: readonly Expectation[];
  readonly configs?: readonly StackConfig[];
}

/**
 * The first offer that works, has the target's consent, passes the stack's checks, closes nothing, opens no other pair
 * and breaks no `never`.
 */
export function remedy(
  snapshot: Snapshot,
  need: WantedTraffic,
  { expectations = [], configs = [] }: Constraints = {},
): Remedy | undefined {
  const [from, to] = [need.from, need.to].map(([first]) => (first && !isOutside(first) ? first.namespace : undefined));
  const nevers = neversOf({ expect: expectations });
  // Nobody's consent would help against a `never` that leaves no port to open.
  const [never] = (from && to ? brokenNevers(nevers, from.name, to.name, need.ports) : []).filter(
    ({ ports }) => need.ports || equal(ports, ALL_PORTS),
  );
  if (never) return { kind: "withheld", reason: breaking(never) };
  const evicted = from && to && eviction(snapshot, from, to);
  if (evicted) return evicted;

  let refusal: string | undefined;
  let objection: string | undefined;
  for (const offer of offers(snapshot, need.from, need.to, need.ports)) {
    // Once a join has been refused, the advice may use another existing gate, but never adds a gate or a raw policy.
    if (refusal && (offer.kind !== "config" || Object.values(offer.namespaces).some(({ gates }) => gates))) break;
    const changed =
      offer.kind === "config"
        ? snapshotWith(snapshot, offer.namespaces)
        : { ...snapshot, policies: [...snapshot.policies, ...offer.policies] };
    if (!works(changed, need)) continue;
    const refused = offer.kind === "config" ? decisionAgainst(snapshot, offer, configs) : undefined;
    refusal ??= refused;
    if (refused) continue;
    const opens = accessChanges(snapshot, changed);
    const fault =
      faultOf(opens, from?.name, to?.name, nevers) ??
      (offer.kind === "config" ? configs.map((config) => configFault(config, offer)).find(Boolean) : undefined);
    if (!fault) return { ...offer, opens };
    objection ??= fault;
  }
  const reason = refusal ?? objection;
  return reason ? { kind: "withheld", reason } : undefined;
}

function eviction({ policies }: Snapshot, joiner: SnapshotNamespace, target: SnapshotNamespace): Remedy | undefined {
  const gate = advertisedGates(annotationsOf(target)).find((gate) =>
    policies
      .find((policy) => namespacedName(policy) === `${target.name}/${gatePolicyName(gate)}`)
      ?.spec.ingress?.flatMap(({ from = [] }) =>
        from.flatMap(({ namespaceSelector }) => requirements(namespaceSelector)),
      )
      .some(({ key, operator, values }) => key === NAME_LABEL && operator === "NotIn" && values?.includes(joiner.name)),
  );
  return gate ? { kind: "evicted", target: target.name, gate, joiner: joiner.name } : undefined;
}

function works(changed: Snapshot, { from, to, ports }: WantedTraffic): boolean {
  const relabelled = (members: Members) =>
    members.map((each) =>
      isOutside(each) ? each : endpoint(changed.namespaces.get(each.namespace.name) ?? each.namespace, each.pod),
    );
  const open = new Evaluator(changed).ports(relabelled(from), relabelled(to));
  return ports ? subtract(ports, open).length === 0 : open.length > 0;
}

/** The target's `allow`, a revocation, or the join's own `expires`. */
function decisionAgainst(
  { namespaces }: Snapshot,
  offer: ConfigOffer,
  configs: readonly StackConfig[],
): string | undefined {
  const [joiner = "", { joins: [join] = [] } = {}] = Object.entries(offer.namespaces).find(([, it]) => it.joins) ?? [];
  if (!join) return undefined;
  const [target, gate, name] = [join.to, join.gate ?? DEFAULT_GATE, joinedGate(join)];
  const home = namespaces.get(joiner)?.object;
  const revocation = home && revocationOf({ target, gate }, revocationsInForce(home, Date.now()));
  if (revocation) return `${revocation.by} revoked the join of ${joiner} to ${name}: ${quote(revocation.reason)}.`;
  const declared = configs
    .flatMap((config) => config.namespaces?.[joiner]?.joins ?? [])
    .find((it) => joinedGate(it) === name);
  if (declared?.expires && !offer.replaces) {
    return `The join of ${joiner} to ${name} lapsed at ${declared.expires}. To renew it, change its expires.`;
  }
  const annotations = namespaces.get(target)?.object?.metadata.annotations;
  return consentFault(joiner, name, advertisedConsent(annotations, gate), annotations?.[CONTACT]);
}

/** An end that is outside the cluster has no namespace. An offer for such a caller may say that it admits anyone. */
function faultOf(
  changes: readonly PairChange[],
  from: string | undefined,
  to: string | undefined,
  nevers: readonly Never[],
) {
  const closed = changes.find(({ lost }) => lost.length > 0);
  if (closed) return `A policy that allowed it would also cut off traffic from ${closed.from} to ${closed.to}.`;
  const [broken] = newlyBroken(changes, nevers);
  if (broken) return breaking(broken);
  const other = changes.find((change) => change.to !== (to ?? ANYONE_OUTSIDE.name) || (from && change.from !== from));
  return other && `Allowing it would also open ${other.from} to ${other.to}.`;
}

function breaking({ text }: Never): string {
  return `Allowing it would break the expectation "${text}".`;
}

/** What `check` would say of a stack with the offer in it, and does not say without. */
function configFault(config: StackConfig, offer: ConfigOffer): string | undefined {
  const faultsOf = (read: () => StackConfig) => {
    try {
      read();
      return [];
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return error.problems.map(({ message }) => message);
    }
  };
  const found = faultsOf(() => mergedInto(config, offer));
  const known = found.length > 0 ? faultsOf(() => configWith(config, {})) : [];
  return found.find((message) => !known.includes(message));
}

/** A stack's config as it is after the user has merged the stack's share of the offer into it. */
export function mergedInto(config: StackConfig, { namespaces, external, replaces }: ConfigOffer): StackConfig {
  const declared = { ...config.namespaces };
  const own = Object.entries(namespaces).filter(([name]) => Object.hasOwn(declared, name));
  if (own.length === 0) return config;
  const [joiner = ""] = own.find(([, { joins }]) => joins) ?? [];
  const entry = declared[joiner];
  if (entry?.joins) declared[joiner] = { ...entry, joins: entry.joins.filter((join) => joinedGate(join) !== replaces) };
  return configWith(
    { ...config, namespaces: declared },
    {
      namespaces: Object.fromEntries(own.map(([name, addition]) => [name, entryFor(config, name, addition)])),
      external: entry && external && [external],
    },
  );
}
