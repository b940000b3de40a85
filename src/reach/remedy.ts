import { NAME_LABEL, requirements } from "../kube/selector.ts";
import { stackModel } from "../stack/config/stack-model.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import { advertisedConsent, consentFault } from "../stack/model/consent.ts";
import { advertisedGates, parseGateLabel } from "../stack/model/labels.ts";
import { gatePolicyName, joinPolicyName } from "../stack/model/names.ts";
import { DEFAULT_GATE, type Expectation } from "../stack/model/stack.ts";
import { withApiServerEgress } from "./api-server-egress.ts";
import { accessChanges, type PairChange } from "./change.ts";
import { Evaluator } from "./evaluator.ts";
import { forbidding } from "./expectations.ts";
import { type Addition, annotationsOf, isRestricted, type Members, type Offer, offers } from "./offers.ts";
import { policyName } from "./openings.ts";
import { ANYONE_OUTSIDE, isOutside } from "./outside.ts";
import { endpoint } from "./population.ts";
import { type PortSet, subtract } from "./ports.ts";
import type { Snapshot, SnapshotNamespace } from "./snapshot.ts";

/** What would let denied traffic through, or why nothing is offered. */
export type Remedy =
  | (Offer & {
      /** All that the offer changes. It closes nothing. */
      readonly opens: readonly PairChange[];
    })
  | { readonly kind: "evicted"; readonly target: string; readonly gate: string; readonly joiner: string }
  | { readonly kind: "withheld"; readonly reason: string };

export interface Need {
  readonly from: Members;
  readonly to: Members;
  /** These must all pass. Without them, any one port will do. */
  readonly ports?: PortSet;
}

/** The first offer that works, has the target's consent, closes nothing, opens no other pair and breaks no `never`. */
export function remedy(snapshot: Snapshot, need: Need, expectations: readonly Expectation[] = []): Remedy | undefined {
  const [from, to] = [need.from, need.to].map(([first]) => (first && !isOutside(first) ? first.namespace : undefined));
  const evicted = from && to && eviction(snapshot, from, to);
  if (evicted) return evicted;

  let objection: string | undefined;
  for (const offer of offers(snapshot, need.from, need.to, need.ports)) {
    const changed = withOffer(snapshot, offer);
    if (!works(changed, need)) continue;
    // The target has decided who may join, and a way round that is no advice to give.
    const refusal = lackOfConsent(snapshot, offer);
    if (refusal) return { kind: "withheld", reason: refusal };
    const opens = accessChanges(snapshot, changed);
    const fault = faultOf(opens, from?.name, to?.name, expectations);
    if (!fault) return { ...offer, opens };
    objection = fault;
  }
  return objection ? { kind: "withheld", reason: objection } : undefined;
}

function eviction({ policies }: Snapshot, joiner: SnapshotNamespace, target: SnapshotNamespace): Remedy | undefined {
  const gate = advertisedGates(annotationsOf(target)).find((gate) =>
    policies
      .find((policy) => policyName(policy) === `${target.name}/${gatePolicyName(gate)}`)
      ?.spec.ingress?.flatMap(({ from = [] }) => from.flatMap(({ namespaceSelector }) => requirements(namespaceSelector)))
      .some(({ key, operator, values }) => key === NAME_LABEL && operator === "NotIn" && values?.includes(joiner.name)),
  );
  return gate ? { kind: "evicted", target: target.name, gate, joiner: joiner.name } : undefined;
}

function works(changed: Snapshot, { from, to, ports }: Need): boolean {
  const relabelled = (members: Members) =>
    members.map((each) => (isOutside(each) ? each : endpoint(changed.namespaces.get(each.namespace.name) ?? each.namespace, each.pod)));
  const open = new Evaluator(changed).ports(relabelled(from), relabelled(to));
  return ports ? subtract(ports, open).length === 0 : open.length > 0;
}

function lackOfConsent({ namespaces }: Snapshot, offer: Offer): string | undefined {
  const additions = offer.kind === "config" ? Object.entries(offer.namespaces) : [];
  const faults = additions.flatMap(([joiner, { joins = [] }]) =>
    joins.map(({ to, gate = DEFAULT_GATE }) =>
      consentFault(joiner, `${to}/${gate}`, advertisedConsent(namespaces.get(to)?.object?.metadata.annotations, gate)),
    ),
  );
  return faults.find(Boolean);
}

/** An end that is outside the cluster has no namespace. An offer for such a caller may say that it admits anyone. */
function faultOf(changes: readonly PairChange[], from: string | undefined, to: string | undefined, expectations: readonly Expectation[]) {
  const closed = changes.find(({ lost }) => lost.length > 0);
  if (closed) return `A policy that allowed it would also cut off traffic from ${closed.from} to ${closed.to}.`;
  const [broken] = changes
    .filter((change) => ![change.from, change.to].includes(ANYONE_OUTSIDE.name))
    .flatMap((change) => forbidding(expectations, change.from, change.to, change.gained));
  if (broken) return `Allowing it would break the expectation "${broken}".`;
  const other = changes.find((change) => change.to !== (to ?? ANYONE_OUTSIDE.name) || (from && change.from !== from));
  return other && `Allowing it would also open ${other.from} to ${other.to}.`;
}

/** The snapshot with the labels and policies that the offer would add. */
function withOffer(snapshot: Snapshot, offer: Offer): Snapshot {
  if (offer.kind === "policies") return { ...snapshot, policies: [...snapshot.policies, ...offer.policies] };
  const changed = Object.entries(offer.namespaces).reduce((all, [name, addition]) => withAddition(all, name, addition), snapshot);
  const toApiServer = Object.entries(offer.namespaces).filter(([, { egress }]) => typeof egress === "object" && egress.apiServer);
  return toApiServer.length > 0 ? withApiServerEgress(changed, toApiServer.map(([name]) => name)) : changed;
}

function withAddition(snapshot: Snapshot, name: string, addition: Addition): Snapshot {
  const live = snapshot.namespaces.get(name) as SnapshotNamespace;
  const manifestsOf = (config: Addition) => {
    const egress = isRestricted(snapshot, live) ? "restricted" : "open";
    const stack = stackModel("", { namespaces: { [name]: { lifetime: "short-lived", egress, ...config } } });
    return stack.namespaces.map((model) => namespaceManifests(model, stack));
  };
  const [bare, full] = [manifestsOf({}), manifestsOf(addition)];
  const bareSpecs = new Map(bare.flatMap(allPolicies).map(({ metadata, spec }) => [metadata.name, spec]));
  // Where a policy only gains rules, as restrict-egress does, those rules are added beside the live policy.
  const added = full.flatMap(allPolicies).flatMap((policy) => {
    const base = bareSpecs.get(policy.metadata.name);
    if (!base) return [policy];
    const egress = policy.spec.egress?.slice(base.egress?.length) ?? [];
    return egress.length > 0 ? [{ ...policy, spec: { ...policy.spec, egress } }] : [];
  });
  const joinLabels = full.flatMap(({ namespace }) => Object.entries(namespace.metadata.labels ?? {})).filter(([key]) => parseGateLabel(key));
  const replaced = (addition.joins ?? []).flatMap(({ to, gate = DEFAULT_GATE }) =>
    (["allow-from", "allow-to"] as const).map((prefix) => `${name}/${joinPolicyName(prefix, to, gate)}`),
  );
  return {
    ...snapshot,
    namespaces: new Map(snapshot.namespaces).set(name, { ...live, labels: { ...live.labels, ...Object.fromEntries(joinLabels) } }),
    policies: [...snapshot.policies.filter((policy) => !replaced.includes(policyName(policy))), ...added],
  };
}
