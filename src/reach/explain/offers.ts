import type { Labels, NetworkPolicy, Peer, PolicySpec, PolicyType } from "../../kube/objects.ts";
import { matches, namespaceNamed } from "../../kube/selector.ts";
import { podSelector, portsField } from "../../stack/manifests/policy.ts";
import { advertisedGates, gateLabel, LIFETIME_LABEL, OWNER } from "../../stack/model/labels.ts";
import { exposePolicyName, gatePolicyName } from "../../stack/model/names.ts";
import { policyPort } from "../../stack/model/ports.ts";
import { DEFAULT_GATE, type Direction, type Lifetime } from "../../stack/model/stack.ts";
import { callbackGate, exposureName, gateName, rawPolicyName } from "../advice/names.ts";
import { hasPolicy, isRestricted } from "../advice/proof.ts";
import { type Addition, portTexts } from "../advice/spelling.ts";
import { singleAddress } from "../connections/address-blocks.ts";
import type { PortSet } from "../connections/ports.ts";
import { isOutside, type OutsideEnd } from "../evaluator/outside.ts";
import type { Endpoint } from "../evaluator/population.ts";
import { lastingLabels } from "../snapshot/controllers.ts";
import type { Snapshot, SnapshotNamespace } from "../snapshot/snapshot.ts";

/** A change that may let denied traffic through. Nothing here has been run through the evaluator yet. */
export type Offer = ConfigOffer | { readonly kind: "policies"; readonly policies: NetworkPolicy[] };

export interface ConfigOffer {
  readonly kind: "config";
  /** What to add under `nsjoin:namespaces`. */
  readonly namespaces: Record<string, Addition>;
  /** The target, if the joiner's stack has to list it under `nsjoin:external`. */
  readonly external?: string;
  /** The join, as `target/gate`, that the offered join takes the place of. */
  readonly replaces?: string;
}

export type Members = readonly (Endpoint | OutsideEnd)[];

/** One end, as a selector or an address block would pick it. */
interface Party {
  readonly name: string;
  readonly namespace?: SnapshotNamespace;
  /** The labels that all of its pods have and keep. Absent for a whole namespace, or if there are none. */
  readonly pods?: Labels;
  readonly outside?: OutsideEnd;
}

/** The offers in the order of preference. `ports` must all pass. Without them, any one will do. */
export function offers(snapshot: Snapshot, sources: Members, destinations: Members, ports?: PortSet): Offer[] {
  const [from, to] = [partyOf(sources), partyOf(destinations)];
  if (from.outside) return exposures(snapshot, from.outside, to, ports);
  if (to.outside) return waysOut(snapshot, from, to.outside, ports);
  return [...joins(snapshot, from, to, ports), ...policiesBetween(snapshot, from, to, ports)];
}

function partyOf(members: Members): Party {
  const [first] = members;
  if (!first || isOutside(first)) return { name: first?.name ?? "", outside: first };
  const [labels = {}, ...others] = members.flatMap((each) =>
    !isOutside(each) && each.pod ? [withoutJobName(lastingLabels(each.pod))] : [],
  );
  const shared = Object.entries(labels).filter(([key, value]) =>
    others.every((it) => matches({ matchLabels: { [key]: value } }, it)),
  );
  return {
    name: first.name,
    namespace: first.namespace,
    pods: shared.length > 0 ? Object.fromEntries(shared) : undefined,
  };
}

/** The next run of a Job often has another name, so its name is used only for a pod that has no other label. */
function withoutJobName(labels: Labels): Labels {
  const others = Object.entries(labels).filter(([key]) => !/(^|\/)job-name$/.test(key));
  return others.length > 0 ? Object.fromEntries(others) : labels;
}

/** The joins that nsjoin's rules permit: through each gate that there is, and then through a new one. */
function joins(snapshot: Snapshot, source: Party, destination: Party, ports?: PortSet): ConfigOffer[] {
  const [from, to] = [source.namespace, destination.namespace];
  if (!from || !to || from.name === to.name || !statedLifetime(from) || !statedLifetime(to)) return [];
  const inbound = statedLifetime(from) === "long-lived" && statedLifetime(to) === "short-lived";
  const [joiner, target] = inbound ? [to, from] : [from, to];
  const sameStack = annotationsOf(joiner)[OWNER] === annotationsOf(target)[OWNER];
  if (!sameStack && statedLifetime(target) === "short-lived") return [];

  // An outbound join has a policy of its own to narrow only where the joiner's egress is restricted.
  const narrowing = inbound
    ? selection(destination, ports)
    : isRestricted(snapshot, joiner)
      ? selection(source, ports)
      : {};
  const offer = (gate: string, added?: NonNullable<Addition["gates"]>[string]): ConfigOffer => {
    const wanted: Direction = inbound ? "inbound" : "outbound";
    const present = joiner.labels[gateLabel(target.name, gate)];
    const direction = (present ?? wanted) === wanted ? wanted : "both";
    const joins = [{ to: target.name, gate, direction, strategy: "native", ...narrowing } as const];
    return {
      kind: "config",
      namespaces: { ...(added && { [target.name]: { gates: { [gate]: added } } }), [joiner.name]: { joins } },
      ...(!sameStack && { external: target.name }),
      ...(present && { replaces: `${target.name}/${gate}` }),
    };
  };
  const existing = advertisedGates(annotationsOf(target));
  const isTaken = (name: string) => existing.includes(name) || hasPolicy(snapshot, target, gatePolicyName(name));
  const newGate = () => {
    if (!inbound) {
      const gate = { ...selection(destination, ports), ...(source.pods && { from: source.pods }) };
      return offer(gateName(gate, isTaken), gate);
    }
    const { name, gate } = callbackGate(isRestricted(snapshot, target), isTaken);
    return offer(name, { ...(gate.reachJoiners && selection(source)), ...gate });
  };
  // The default gate tends to be the widest, so a question about one port tries it last.
  const rank = (name: string) => Number((name === DEFAULT_GATE) === Boolean(ports));
  return [...existing.toSorted((a, b) => rank(a) - rank(b)).map((name) => offer(name)), newGate()];
}

/** Plain policies, for one side and then for both. The rules let only a gate open a long-lived namespace to another. */
function policiesBetween(snapshot: Snapshot, source: Party, destination: Party, ports?: PortSet): Offer[] {
  const peer = ({ namespace, pods }: Party, own: Party): Peer[] =>
    namespace?.name === own.namespace?.name
      ? [{ podSelector: selectorOf(pods) }]
      : [{ namespaceSelector: namespaceNamed(namespace?.name ?? ""), ...(pods && { podSelector: selectorOf(pods) }) }];
  const into = plainPolicy(snapshot, "Ingress", destination, source.name, peer(source, destination), ports);
  const out = plainPolicy(snapshot, "Egress", source, destination.name, peer(destination, source), ports);
  const home = destination.namespace as SnapshotNamespace;
  const isInside = home.name === source.namespace?.name;
  const choices = statedLifetime(home) === "long-lived" && !isInside ? [[out]] : [[into], [out], [out, into]];
  return choices.map((policies) => {
    if (!isInside || !isDeclared(home)) return { kind: "policies", policies };
    const specs = Object.fromEntries(policies.map(({ metadata, spec }) => [metadata.name, spec]));
    return { kind: "config", namespaces: { [home.name]: { policies: specs as Addition["policies"] } } };
  });
}

/** The API server's calls can come from a tunnel or a proxy, so the last offer for it is to admit anyone on the port. */
function exposures(snapshot: Snapshot, source: OutsideEnd, destination: Party, ports?: PortSet): Offer[] {
  const home = destination.namespace;
  if (!home || !ports) return [];
  const cidrs = source.addresses.map(singleAddress);
  const callers = [
    ...(cidrs.length > 0 ? [cidrs] : []),
    ...(source.kinds.some((it) => it !== "world") ? [undefined] : []),
  ];
  return callers.map((cidrs): Offer => {
    if (!isDeclared(home)) {
      return {
        kind: "policies",
        policies: [plainPolicy(snapshot, "Ingress", destination, source.name, cidrs?.map(blockPeer), ports)],
      };
    }
    const exposure = {
      ...selection(destination),
      ports: configPorts(ports),
      ...(cidrs ? { cidrs } : { anyone: true }),
    };
    const name = exposureName(exposure, (it) => hasPolicy(snapshot, home, exposePolicyName(it)));
    return { kind: "config", namespaces: { [home.name]: { expose: { [name]: exposure } } } };
  });
}

function waysOut(snapshot: Snapshot, source: Party, destination: OutsideEnd, ports?: PortSet): Offer[] {
  const home = source.namespace as SnapshotNamespace;
  const cidrs = destination.addresses.map(singleAddress);
  if (isDeclared(home) && isRestricted(snapshot, home)) {
    const egress = destination.kinds.includes("apiServer")
      ? { apiServer: true }
      : { to: [{ cidrs, ...selection(source, ports) }] };
    return [{ kind: "config", namespaces: { [home.name]: { egress } } }];
  }
  if (cidrs.length === 0) return [];
  return [
    {
      kind: "policies",
      policies: [plainPolicy(snapshot, "Egress", source, destination.name, cidrs.map(blockPeer), ports)],
    },
  ];
}

function plainPolicy(
  snapshot: Snapshot,
  type: PolicyType,
  own: Party,
  other: string,
  peers: Peer[] | undefined,
  ports?: PortSet,
): NetworkPolicy {
  const home = own.namespace as SnapshotNamespace;
  const name = rawPolicyName([type === "Ingress" ? "ingress-from" : "egress-to", other], (it) =>
    hasPolicy(snapshot, home, it),
  );
  const rule = { ...(peers && { [type === "Ingress" ? "from" : "to"]: peers }), ...portsField(ports) };
  const spec: PolicySpec = { podSelector: selectorOf(own.pods), policyTypes: [type], [type.toLowerCase()]: [rule] };
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name, namespace: home.name }, spec };
}

function selection({ pods }: Party, ports?: PortSet) {
  return { ...(pods && { pods }), ...(ports && { ports: configPorts(ports) }) };
}

function selectorOf(pods: Labels | undefined) {
  return podSelector(pods && { matchLabels: pods });
}

function blockPeer(cidr: string): Peer {
  return { ipBlock: { cidr } };
}

function configPorts(ports: PortSet): string[] {
  return portTexts(ports.map(policyPort));
}

export function statedLifetime({ labels }: SnapshotNamespace): Lifetime | undefined {
  const lifetime = labels[LIFETIME_LABEL];
  return lifetime === "long-lived" || lifetime === "short-lived" ? lifetime : undefined;
}

function isDeclared(namespace: SnapshotNamespace): boolean {
  return annotationsOf(namespace)[OWNER] !== undefined;
}

export function annotationsOf({ object }: SnapshotNamespace): Record<string, string> {
  return object?.metadata.annotations ?? {};
}
