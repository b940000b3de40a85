import { isDeepStrictEqual } from "node:util";
import type { NetworkPolicy, PolicyType } from "../../kube/objects.ts";
import { throughBoth } from "../../reach/connections/allowed-connections.ts";
import { ALL_PORTS, portsPhrase } from "../../reach/connections/ports.ts";
import { Evaluator } from "../../reach/evaluator/evaluator.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { defaultSpecs } from "../../stack/manifests/base-policies.ts";
import { policy } from "../../stack/manifests/policy.ts";
import { GLOBAL_LABEL } from "../../stack/model/labels.ts";
import { ALLOW_GLOBAL } from "../../stack/model/names.ts";
import { type AccessChange, type Difference, differences, EVERY_NAMESPACE, exactly, inWords } from "./access-change.ts";
import {
  EVERYONE,
  isAddressBlock,
  type Party,
  type PartyConnections,
  partyConnections,
  representatives,
} from "./parties.ts";
import { involvesOtherPolicies, tieredDifferences } from "./tiered-access.ts";

/**
 * How the `touched` namespaces change towards parties that neither snapshot holds: addresses, the joiners that other
 * stacks have or may add, and namespaces that a rule names. Only the namespace's own side can be judged.
 */
export function changesBeyond(before: Snapshot, after: Snapshot, touched: ReadonlySet<string>): AccessChange[] {
  const isHeld = (name: string) => before.namespaces.has(name) || after.namespaces.has(name);
  const [earlier, later] = [policiesByNamespace(before), policiesByNamespace(after)];
  const evaluators = before.otherPolicies.length > 0 ? [new Evaluator(before), new Evaluator(after)] : [];
  return [...touched].flatMap((name) => {
    const [existed, exists] = [before.namespaces.has(name), after.namespaces.has(name)];
    const changes = (["Ingress", "Egress"] as const).flatMap((type) =>
      sideChanges(
        name,
        type,
        partyConnections(earlier(name), type, isHeld),
        partyConnections(later(name), type, isHeld),
        underTiers(evaluators, name, type),
      ),
    );
    // A new namespace can only open access. For a removed namespace, only the loss of access into it is reported.
    const meant = changes.flatMap((change): AccessChange[] => {
      if (!existed) return change.kind === "opened" || change.kind === "unknown" ? [{ ...change, before: [] }] : [];
      if (exists) return [change];
      return change.kind !== "opened" && change.to === name ? [{ ...change, kind: "closed", after: [] }] : [];
    });
    return [...meant, ...globalChange(name, before, after)];
  });
}

/** A namespace that is absent counts as one with the default policies, so that these are not listed for each new one. */
function policiesByNamespace({ namespaces, policies }: Snapshot): (name: string) => NetworkPolicy[] {
  const grouped = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const defaults = Object.entries(defaultSpecs("openshift"));
  return (name) =>
    namespaces.has(name) ? (grouped.get(name) ?? []) : defaults.map(([id, spec]) => policy(name, id, spec));
}

/** How a party's access changes under every tier. Undefined where NetworkPolicies alone decide it. */
type Tiered = (party: Party) => Difference[] | undefined;

function sideChanges(
  name: string,
  type: PolicyType,
  before: PartyConnections[],
  after: PartyConnections[],
  tiered: Tiered,
): AccessChange[] {
  const [was, is] = [Map.groupBy(before, ({ party }) => party.name), Map.groupBy(after, ({ party }) => party.name)];
  const parties = new Map([EVERYONE, ...[...before, ...after].map(({ party }) => party)].map((it) => [it.name, it]));
  const uses = (allowed: PartyConnections[]) => allowed.map(({ policy }) => ({ namespace: name, type, policy }));
  return [...parties.values()].flatMap((party) => {
    const [earlier = [], later = []] = [was.get(party.name), is.get(party.name)];
    const plain = () =>
      isDeepStrictEqual(earlier, later)
        ? []
        : differences(exactly({ routes: earlier, sides: [before] }), exactly({ routes: later, sides: [after] }));
    const pair = type === "Ingress" ? { from: party.name, to: name } : { from: name, to: party.name };
    const policies = { before: uses(earlier), after: uses(later) };
    return (tiered(party) ?? plain().map((difference) => withOverlap(difference, earlier, after))).map(
      (difference) => ({ ...pair, policies, ...difference }),
    );
  });
}

/** An address block that gives way to a smaller one has narrowed, although no rule names the old block any more. */
function withOverlap(difference: Difference, lost: PartyConnections[], after: PartyConnections[]): Difference {
  const isBlockGone = lost.every(({ party }) => isAddressBlock(party)) && difference.after.length === 0;
  if (difference.kind !== "closed" || !isBlockGone) return difference;
  const left = after.filter((each) => isAddressBlock(each.party) && throughBoth(lost, [each]).length > 0);
  if (left.length === 0) return difference;
  const ways = [...Map.groupBy(left, ({ party }) => party.name)].map(
    ([name, routes]) => `${inWords(routes).join("; ")} for ${name}`,
  );
  return { ...difference, kind: "narrowed", after: ways };
}

function underTiers(evaluators: readonly Evaluator[], name: string, type: PolicyType): Tiered {
  return (party) => {
    if (evaluators.length === 0) return undefined;
    const judged = representatives(party).map((peer) =>
      evaluators.map((evaluator) =>
        evaluator.snapshot.namespaces.has(name)
          ? evaluator.endpoints(name).map((own) => evaluator.allowed(type, own, peer))
          : [],
      ),
    );
    if (!judged.flat(2).some(involvesOtherPolicies)) return undefined;
    const found = judged.flatMap(([before = [], after = []]) => tieredDifferences(before, after));
    return [...new Map(found.map((difference) => [JSON.stringify(difference), difference])).values()];
  };
}

/** The label works on the namespaces of every other stack too, through a default policy that each of them holds. */
function globalChange(name: string, before: Snapshot, after: Snapshot): AccessChange[] {
  const ways = ({ namespaces }: Snapshot) =>
    namespaces.get(name)?.labels[GLOBAL_LABEL] === "true" ? [portsPhrase(ALL_PORTS)] : [];
  const [was, is] = [ways(before), ways(after)];
  if (was.length === is.length) return [];
  const kind = is.length > 0 ? "opened" : "closed";
  const use = { namespace: EVERY_NAMESPACE, type: "Ingress", policy: ALLOW_GLOBAL } as const;
  const policies = { before: was.map(() => use), after: is.map(() => use) };
  return [{ kind, from: name, to: EVERY_NAMESPACE, ports: ALL_PORTS, before: was, after: is, policies }];
}
