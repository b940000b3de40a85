import type { LabelSelector, NetworkPolicy, Peer, PolicyPort, PolicyType } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { requirements, selectorKey } from "../../kube/selector.ts";
import { type SelectionConfig, selectionConfig } from "../../reach/advice/spelling.ts";
import { peersOf, rulesOf } from "../../reach/evaluator/openings.ts";
import { isOpenEnded, type NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { GLOBAL_LABEL } from "../../stack/model/labels.ts";

/** What one rule of a policy lets through for one far end, however the policy spells it. */
export interface Allowance {
  readonly policy: NetworkPolicy;
  readonly direction: PolicyType;
  /** The rule's index in the policy's `ingress` or `egress`. */
  readonly rule: number;
  /** The peer as it was written. Absent in a rule without peers. */
  readonly peer?: Peer;
  readonly end: AllowedEnd;
  /** Empty for every port. */
  readonly ports: readonly PolicyPort[];
}

export type AllowedEnd =
  | { readonly kind: "anyone" }
  | { readonly kind: "addresses"; readonly cidr: string; readonly except?: string[] }
  /** Pods of one namespace, which may be the policy's own. */
  | { readonly kind: "namespace"; readonly name: string; readonly pods?: LabelSelector }
  | { readonly kind: "global" }
  /** Namespaces that cannot be listed: those that a new namespace would be one of, or too many. */
  | { readonly kind: "class" };

/** A label with this many bearers picks out particular namespaces, however many policies select it. */
const FEW_BEARERS = 5;
/** A label with more bearers is a class of namespaces if it would take more joins than this to replace it. */
const MOST_JOINS_FOR_A_LABEL = 400;

/** Reads the policies of one cluster as allowances. */
export function allowanceReader(policies: readonly NetworkPolicy[], directory: NamespaceDirectory) {
  const uses = Map.groupBy(policies.flatMap(peersOf), ({ namespaceSelector }) => selectorKey(namespaceSelector));

  function isClass(peer: Peer): boolean {
    if (isOpenEnded(peer)) return true;
    const bearers = directory.selected(peer).length;
    if (bearers <= FEW_BEARERS || directory.naming(peer)) return false;
    return bearers * (uses.get(selectorKey(peer.namespaceSelector))?.length ?? 1) > MOST_JOINS_FOR_A_LABEL;
  }

  function endsOf(peer: Peer | undefined, home: string): AllowedEnd[] {
    if (!peer) return [{ kind: "anyone" }];
    if (peer.ipBlock) return [{ kind: "addresses", ...peer.ipBlock }];
    if (selectsOnly(peer, GLOBAL_LABEL, "true")) return [{ kind: "global" }];
    if (peer.namespaceSelector && isClass(peer)) return [{ kind: "class" }];
    const names = peer.namespaceSelector ? directory.selected(peer).map(({ name }) => name) : [home];
    return names.toSorted().map((name) => ({ kind: "namespace", name, pods: peer.podSelector }));
  }

  return (policy: NetworkPolicy): Allowance[] =>
    [...new Set(policyTypes(policy.spec))].flatMap((direction) =>
      rulesOf(policy, direction).flatMap(({ peers, ports }, rule) =>
        (peers.length > 0 ? peers : [undefined]).flatMap((peer) =>
          endsOf(peer, policy.metadata.namespace).map((end) => ({ policy, direction, rule, peer, end, ports })),
        ),
      ),
    );
}

/** Whether every namespace that a peer can select has this label. */
export function selectsOnly({ namespaceSelector }: Peer, label: string, value: string): boolean {
  return requirements(namespaceSelector).some(
    ({ key, operator, values = [] }) => key === label && operator === "In" && values.every((each) => each === value),
  );
}

export function isInside({ end, policy }: Allowance): boolean {
  return end.kind === "namespace" && end.name === policy.metadata.namespace;
}

/** The other namespace that an allowance is for, if it is for one. */
export function otherNamespace(allowance: Allowance): string | undefined {
  return allowance.end.kind === "namespace" && !isInside(allowance) ? allowance.end.name : undefined;
}

/** The policy's own pods and the rule's ports. Undefined if a port has no number or name, which no key can say. */
export function openedBy({ policy, ports }: Pick<Allowance, "policy" | "ports">): SelectionConfig | undefined {
  return ports.some(({ port }) => port === undefined) ? undefined : selectionConfig(policy.spec.podSelector, ports);
}
