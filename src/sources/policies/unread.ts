import { z } from "zod";
import { EVERY_PORT } from "../../reach/evaluator/openings.ts";
import {
  type Action,
  EVERY_OUTSIDE_KIND,
  type OrderedPolicy,
  type OrderedRule,
  UNKNOWN_TIER,
} from "../../reach/snapshot/ordered-policy.ts";
import { listOrNone, selectorSchema, unsetOr } from "../schemas.ts";
import { ANY_END, inBothDirections, type PolicyIdentity, podsIn, podsOfHome, unreadRule } from "./rule-parts.ts";

/** OpenShift's firewalls can deny what a NetworkPolicy allows, and never the reverse. */
const FIREWALLS = ["EgressFirewall", "EgressNetworkPolicy"];

/** The kinds, of GKE and of OpenShift, that only govern egress to addresses outside the cluster. */
const FOR_OUTSIDE_EGRESS = ["FQDNNetworkPolicy", ...FIREWALLS];

/** A policy that may allow or deny anything for the pods of its namespace, or for all if it has none. */
export function unreadPolicy({ kind, name, namespace }: PolicyIdentity, doubt: string): OrderedPolicy {
  const isForOutside = FOR_OUTSIDE_EGRESS.includes(kind);
  const peer = isForOutside ? { outside: EVERY_OUTSIDE_KIND } : ANY_END;
  const actions: Action[] = FIREWALLS.includes(kind) ? ["deny"] : ["allow", "deny"];
  const rules = inBothDirections((field) =>
    isForOutside && field === "ingress" ? [] : unreadRule(field, actions, doubt, peer),
  );
  const subjects = [podsOfHome(namespace)];
  return { kind, name, tier: UNKNOWN_TIER, order: 0, sortedWith: "unread", subjects, isolates: [], rules };
}

const appliedTo = listOrNone(
  z.object({ namespaceSelector: unsetOr(selectorSchema), podSelector: unsetOr(selectorSchema) }),
);
const antreaRule = z.object({ action: z.enum(["Allow", "Drop", "Reject", "Pass"]), appliedTo });
const antreaSchema = z.object({
  spec: z.object({ appliedTo, ingress: listOrNone(antreaRule), egress: listOrNone(antreaRule) }),
});

/** Of an Antrea policy, only the pods, directions and actions are read. That keeps the other answers definite. */
export function antreaPolicy(identity: PolicyIdentity, object: unknown): OrderedPolicy {
  const { spec } = antreaSchema.parse(object);
  const doubt = "is Antrea's, whose rules nsjoin does not read";
  const rules = inBothDirections((field) =>
    spec[field].flatMap((rule, index): OrderedRule[] => {
      // A rule that passes only skips other rules, and each of those may already be skipped.
      if (rule.action === "Pass") return [];
      const own = [...spec.appliedTo, ...rule.appliedTo].map((it) => podsIn(it.namespaceSelector, it.podSelector));
      const action = rule.action === "Allow" ? "allow" : "deny";
      return [{ place: `${field}[${index}]`, action, own, peers: [ANY_END], ...EVERY_PORT, doubt }];
    }),
  );
  return { ...unreadPolicy(identity, doubt), kind: `Antrea ${identity.kind}`, rules };
}
