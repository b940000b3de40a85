import { Failure } from "../../failure.ts";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { ALL_PORTS, type PortSet } from "../../reach/connections/ports.ts";
import { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { brokenNevers, type Never } from "../../reach/nevers.ts";
import { snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { missingGate } from "../../stack/config/references.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import { lapsedJoins, recordedExpiry } from "../../stack/lifecycle/expired.ts";
import { withGrant } from "../../stack/lifecycle/granted-contents.ts";
import {
  describeRevocation,
  type Grant,
  grantKey,
  recordedGrants,
  recordValue,
  revocationKey,
  revocationOf,
  revocationsInForce,
} from "../../stack/lifecycle/grants.ts";
import { policy } from "../../stack/manifests/policy.ts";
import { liveMark } from "../../stack/manifests/target-mark.ts";
import { advertisedConsent, consentFault } from "../../stack/model/consent.ts";
import {
  advertisedGates,
  CONTACT,
  gateLabel,
  ISOLATE,
  joinRecordKey,
  lifetimeOf,
  OWNER,
} from "../../stack/model/labels.ts";
import { DEFAULT_DENY, gatePolicyName } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import { annotated } from "./joiner.ts";

interface GrantTarget {
  readonly namespace: NamespaceObject;
  /** `hidden` if the caller may not read the gate's policy, and undefined if the target has none. */
  readonly gatePolicy: NetworkPolicy | "hidden" | undefined;
}

interface GrantPlan {
  readonly wanted: Contents;
  /** The ports that the grant opens. Undefined if the gate's policy is hidden. */
  readonly ports?: PortSet;
}

/** The joiner with the grant. Throws if the target does not consent, a `never` forbids it, or it would open nothing. */
export function planGrant(live: Contents, target: GrantTarget, grant: Grant, nevers: readonly Never[]): GrantPlan {
  const now = Date.parse(grant.at);
  const fault = targetFault(grant, live.namespace, target.namespace) ?? joinerFault(grant, live.namespace, now);
  if (fault) throw new Failure(fault);
  const record = { [grantKey(grant)]: recordValue(grant) };
  // Any revocation of this gate has run out by now. The guard has no clock, and would refuse the label beside its record.
  const wanted = annotated(withGrant(live, grant, liveMark(target.namespace)), record, [
    revocationKey(grant),
    revocationKey({}),
  ]);
  const ports = openedPorts(grant, wanted, target);
  const [never] = brokenNevers(nevers, grant.joiner, grant.target, ports ?? ALL_PORTS);
  if (never) {
    const doubt = ports ? "" : " You may not read the gate's policy, so the gate is taken to open every port.";
    throw new Failure(`The grant would break the expectation "${never.text}" (${never.where}).${doubt}`);
  }
  return { wanted, ports };
}

function targetFault({ joiner, target, gate }: Grant, own: NamespaceObject, live: NamespaceObject): string | undefined {
  const { labels, annotations, deletionTimestamp } = live.metadata;
  if (joiner === target) return "A namespace cannot join itself.";
  if (deletionTimestamp) return `${quote(target)} is being deleted.`;
  const isOfOneStack = annotations?.[OWNER] === own.metadata.annotations?.[OWNER];
  if (lifetimeOf(labels) === "short-lived" && lifetimeOf(own.metadata.labels) === "long-lived" && !isOfOneStack) {
    return `${quote(target)} is short-lived, so a long-lived namespace of another stack cannot join it.`;
  }
  return (
    missingGate(target, gate, advertisedGates(annotations)) ??
    consentFault(joiner, `${target}/${gate}`, advertisedConsent(annotations, gate), annotations?.[CONTACT])
  );
}

export function revocationFault(grant: Grant, joiner: NamespaceObject): string | undefined {
  const revocation = revocationOf(grant, revocationsInForce(joiner, Date.parse(grant.at)));
  return revocation && `${describeRevocation(revocation)}\nLift that first, with nsjoin revoke --lift.`;
}

function joinerFault(grant: Grant, joiner: NamespaceObject, now: number): string | undefined {
  const revoked = revocationFault(grant, joiner);
  if (revoked) return revoked;
  const direction = joiner.metadata.labels?.[gateLabel(grant.target, grant.gate)];
  const isThisGate = (other: { target: string; gate: string }) => grantKey(other) === grantKey(grant);
  const expires = recordedExpiry(joiner, grant);
  const isEarlierGrant = recordedGrants(joiner).some((it) => isThisGate(it) && it.until === expires);
  if (isEarlierGrant || lapsedJoins(joiner, now).some(isThisGate)) return undefined;
  if (!direction) {
    if (!joiner.metadata.annotations?.[joinRecordKey(grant.target, grant.gate)]) return undefined;
    return (
      `The stack of ${quote(grant.joiner)} declares the join ${grant.target}/${grant.gate}, and its label has been removed. ` +
      "A grant would end that join when its time was up. Run pulumi up, which restores the label."
    );
  }
  return (
    `${quote(grant.joiner)} has the join ${grant.target}/${grant.gate} already (${direction}${expires ? `, until ${expires}` : ""}), ` +
    "and a grant cannot change it. Edit the join in its stack, or remove the label if it was set by hand."
  );
}

/** Judges the gate alone, so that the joiner's other ways into the target cannot hide a grant that does nothing. */
function openedPorts(grant: Grant, joiner: Contents, { namespace, gatePolicy }: GrantTarget): PortSet | undefined {
  if (gatePolicy === "hidden") return undefined;
  const policyId = `${grant.target}/${gatePolicyName(grant.gate)}`;
  const isOpen = namespace.metadata.annotations?.[ISOLATE] === "false";
  if (!gatePolicy && !isOpen) throw new Failure(`The gate's policy ${policyId} is missing. Apply the target's stack.`);
  const closed = policy(grant.target, DEFAULT_DENY, { podSelector: {}, policyTypes: ["Ingress"] });
  const through = (policies: readonly NetworkPolicy[]) =>
    new Evaluator(
      snapshotOf({
        namespaces: [joiner.namespace, namespace],
        policies: [...policies, ...(gatePolicy ? [closed, gatePolicy] : [])],
      }),
    ).ports(grant.joiner, grant.target);
  if (through([]).length === 0) throw new Failure(`The gate's policy ${policyId} denies ${quote(grant.joiner)}.`);
  const ports = through(joiner.policies);
  if (ports.length > 0) return ports;
  throw new Failure(
    `The grant would open nothing: a policy of ${quote(grant.joiner)} restricts its egress, and is not one that a join adds to. ` +
      `nsjoin explain ${grant.joiner} ${grant.target} --cluster names the policy.`,
  );
}
