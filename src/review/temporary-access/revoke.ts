import { Failure } from "../../failure.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import { isJoinPolicy, joinedGates, withoutJoins } from "../../stack/lifecycle/granted-contents.ts";
import {
  describeRevocation,
  type GateName,
  grantKey,
  type Revocation,
  recordedGrants,
  recordedRevocations,
  recordValue,
  revocationKey,
  revocationOf,
  revocationsInForce,
} from "../../stack/lifecycle/grants.ts";
import { TOWER_LABEL, TRUSTED_LABELS } from "../../stack/model/labels.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { annotated } from "./joiner.ts";

export interface RevocationPlan {
  readonly wanted: Contents;
  /** The revocation that is on record afterwards. An earlier one stays if it lasts at least as long. */
  readonly revocation: Revocation;
  readonly ended: readonly GateName[];
  /** The access that the joiner keeps, and that whoever cuts it off must know of. */
  readonly warnings: readonly string[];
}

const gateId = ({ target, gate }: Partial<GateName>) => `${target}/${gate}`;

export function planRevocation(live: Contents, asked: Revocation, now: number): RevocationPlan {
  const joined = joinedGates(live);
  const isCovered = (gate: GateName) => revocationOf(gate, [asked]) !== undefined;
  const inForce = revocationsInForce(live.namespace, now);
  const { target, gate } = asked;
  const named = target && gate ? [{ target, gate }] : [];
  const ended = joined.filter(isCovered);
  // A misspelt gate must not pass for a join that has been cut off.
  if (ended.length === 0 && named.some((each) => !revocationOf(each, inForce))) {
    const ids = joined.map(gateId);
    throw new Failure(
      `${quote(asked.joiner)} has not joined ${gateId(asked)}.${didYouMean(gateId(asked), ids)} Its joins: ${someOf(ids) || "none"}.`,
    );
  }
  const end = ({ until }: Revocation) => (until ? Date.parse(until) : Number.POSITIVE_INFINITY);
  const earlier = inForce.find((each) => revocationKey(each) === revocationKey(asked) && end(each) >= end(asked));
  const record = earlier ? {} : { [revocationKey(asked)]: recordValue(asked) };
  const grants = recordedGrants(live.namespace).filter(isCovered).map(grantKey);
  const rest = annotated(withoutJoins(live, [...ended, ...named]), record, grants);
  // A join's policy can outlast its label, when someone has removed the label by hand.
  const wanted = target ? rest : { ...rest, policies: rest.policies.filter((policy) => !isJoinPolicy(policy)) };
  return { wanted, revocation: earlier ?? asked, ended, warnings: remainingAccess(wanted, asked) };
}

function remainingAccess(joiner: Contents, { joiner: name, target }: Revocation): string[] {
  const { labels = {} } = joiner.namespace.metadata;
  const otherGates = joinedGates(joiner).filter((gate) => gate.target === target);
  return [
    ...otherGates.map((gate) => `${name} still joins ${gateId(gate)}`),
    ...Object.entries(TRUSTED_LABELS)
      .filter(([key, value]) => labels[key] === value)
      .map(([key]) => `${name} still reaches other namespaces through its label ${key}, which is no join`),
    ...(labels[TOWER_LABEL] === name
      ? [`${name} has the label by which Tower's policies select it. A revocation does not end a Tower join`]
      : []),
  ];
}

/** Lifting restores no join by itself. The next `up` does, for the joins that the stack still declares. */
export function planLift(
  live: Contents,
  gate: Partial<GateName>,
  now: number,
): { wanted: Contents; lifted: Revocation; warnings: string[] } {
  const key = revocationKey(gate);
  const lifted = recordedRevocations(live.namespace).find((each) => revocationKey(each) === key);
  const others = revocationsInForce(live.namespace, now).filter((each) => revocationKey(each) !== key);
  if (!lifted) {
    const known = others.map((each) => (each.target ? gateId(each) : "every join, which is lifted by naming no gate"));
    throw new Failure(
      `${quote(live.namespace.metadata.name)} has no revocation of ${gate.target ? gateId(gate) : "every join"}. ` +
        `Its revocations: ${someOf(known) || "none"}.`,
    );
  }
  return { wanted: annotated(live, {}, [key]), lifted, warnings: others.map(describeRevocation) };
}
