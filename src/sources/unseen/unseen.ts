import { NAME_LABEL } from "../../kube/selector.ts";
import { EVERYONE } from "../../reach/evaluator/openings.ts";
import type { Gap } from "../../reach/snapshot/gaps.ts";
import {
  type Action,
  EVERY_OUTSIDE_KIND,
  NETWORK_POLICY_ORDER,
  NETWORK_POLICY_TIER,
  type OrderedPolicy,
  type PodChoice,
  UNKNOWN_TIER,
} from "../../reach/snapshot/ordered-policy.ts";
import type { Surroundings } from "../../reach/snapshot/surroundings.ts";
import { printable } from "../../wording.ts";
import { ANY_END, inBothDirections, unreadRule } from "../policies/rule-parts.ts";

/** Among a gap's namespaces, this stands for the one that is given to objects that name none. */
export const GIVEN_NAMESPACE = "";

/** A gap while the source is being read. */
export interface Unseen extends Gap {
  /** Present if there is a sign that it really holds a policy, and not only that it could. */
  readonly policy?: PolicyPowers;
}

/** What an unread policy may do, in each direction. */
export interface PolicyPowers {
  readonly ingress: readonly Power[];
  readonly egress: readonly Power[];
  readonly isClusterWide?: boolean;
  /** Whether its rules are known to name only address blocks. */
  readonly isForAddresses?: boolean;
}

/** To isolate is to deny what no policy allows. Only other APIs than NetworkPolicy can deny what one does allow. */
export type Power = "isolate" | "allow" | "deny";

/** The namespace that Kustomize, Flux, Argo CD or Fleet gives to objects. */
export interface Placement {
  /** The namespace of the objects that name none. */
  readonly namespace?: string;
  /** Whether `namespace` replaces the objects' own, too. */
  readonly overrides?: boolean;
}

export function withPlacement(unseen: Unseen, { namespace, overrides }: Placement = {}): Unseen {
  if (!namespace || unseen.policy?.isClusterWide) return unseen;
  const namespaces = overrides
    ? [namespace]
    : unseen.namespaces?.map((it) => (it === GIVEN_NAMESPACE ? namespace : it));
  return { ...unseen, namespaces };
}

/** The gaps for a snapshot, and doubtful policies that make unknown the answers which the unread ones could change. */
export function settled(all: readonly Unseen[]): Pick<Surroundings, "gaps" | "otherPolicies"> {
  const unseen = [...new Map(all.map((it) => [JSON.stringify(it), it])).values()].map((it) => ({
    ...it,
    subject: printable(it.subject),
    reason: printable(it.reason),
    namespaces: it.namespaces?.includes(GIVEN_NAMESPACE) ? undefined : it.namespaces,
  }));
  // Each stand-in doubles the cases that the evaluator tells apart, so those that are alike share one.
  const alike = Map.groupBy(unseen, ({ namespaces, policy }) => JSON.stringify([namespaces, policy]));
  return {
    gaps: unseen.map(({ policy: _, ...gap }) => gap),
    otherPolicies: [...alike.values()].flatMap(([first, ...others]) => standIns(first as Unseen, others.length)),
  };
}

function standIns({ subject, reason, namespaces, policy }: Unseen, others: number): OrderedPolicy[] {
  if (!policy || namespaces?.length === 0) return [];
  const doubt = others > 0 ? `${reason} (and ${others} more may hold such policies)` : reason;
  const home: PodChoice = namespaces
    ? { namespaces: [{ key: NAME_LABEL, operator: "In", values: [...namespaces] }], pods: [] }
    : EVERYONE;
  const peer = policy.isForAddresses ? { outside: EVERY_OUTSIDE_KIND } : ANY_END;
  const rulesThat = (...actions: (Action & Power)[]) =>
    inBothDirections((place) =>
      actions.flatMap((it) => (policy[place].includes(it) ? unreadRule(place, [it], doubt, peer) : [])),
    );
  const [, kind = "Part", name = subject] = /^([A-Z]\w+) (.+)/.exec(subject) ?? [];
  const identity = { kind, name, sortedWith: "unseen" };
  const isolates = (["Ingress", "Egress"] as const).filter((type) =>
    policy[type === "Ingress" ? "ingress" : "egress"].includes("isolate"),
  );
  const plain: OrderedPolicy = {
    ...identity,
    tier: NETWORK_POLICY_TIER,
    order: NETWORK_POLICY_ORDER,
    subjects: [{ ...home, doubt }],
    isolates,
    rules: rulesThat("allow"),
  };
  if (![...policy.ingress, ...policy.egress].includes("deny")) return [plain];
  const rules = rulesThat("allow", "deny");
  return [plain, { ...identity, tier: UNKNOWN_TIER, order: 0, subjects: [home], isolates: [], rules }];
}
