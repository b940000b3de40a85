import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import { joinedGates, withoutRevokedJoins } from "../../stack/lifecycle/granted-contents.ts";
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
import type { KeptRevocation } from "../../stack/lifecycle/kept-revocations.ts";
import {
  KEEPER,
  keptJoiners,
  keptKey,
  keptRevocations,
  withKeptRevocations,
} from "../../stack/lifecycle/kept-revocations.ts";
import { OWNER, TOWER_LABEL, TRUSTED_LABELS } from "../../stack/model/labels.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { hasStatus, ifForbidden, retryOnConflict } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { planSweep } from "../sweep/lapsed-joins.ts";
import { annotated, changeJoiner, readNamespace } from "./joiner.ts";

interface RevocationPlan {
  readonly wanted: Contents;
  /** The revocation that is on record afterwards. An earlier one stays if it lasts at least as long. */
  readonly revocation: Revocation;
  readonly ended: readonly GateName[];
  /** The access that the joiner keeps, and that whoever cuts it off must know of. */
  readonly warnings: readonly string[];
}

const gateId = ({ target, gate }: Partial<GateName>) => `${target}/${gate}`;

/** Ends joins now, and keeps them ended. */
export async function revokeJoins(
  client: Client,
  asked: Revocation,
  now: number,
): Promise<Omit<RevocationPlan, "wanted">> {
  const { wanted, warnings, ...plan } = await changeJoiner(client, asked.joiner, (live) =>
    planRevocation(live, asked, now),
  );
  // A run that had not seen the revocation may have written one of the join's policies in the meantime.
  await changeJoiner(client, asked.joiner, (live) => planSweep(live, now));
  const { uid = "", annotations = {} } = wanted.namespace.metadata;
  const key = revocationKey(asked);
  const copy = { uid, key, record: annotations[key] ?? "" };
  // A later copy wins over an earlier one. The guard lets anyone who may revoke add a copy, but not remove one.
  const add = (kept: KeptRevocation[]) => (kept.some((it) => isDeepStrictEqual(it, copy)) ? kept : [...kept, copy]);
  const isKept = !annotations[OWNER] || (await changeKept(client, asked.joiner, add));
  const notKept = `The cluster refused an annotation on the namespace ${KEEPER}, so the revocation ends if ${asked.joiner} is deleted`;
  return { ...plan, warnings: isKept ? warnings : [...warnings, notKept] };
}

/** Removes a revocation from its joiner, and the copy that outlasts the joiner. */
export async function liftRevocation(client: Client, joiner: string, gate: Partial<GateName>, now: number) {
  const key = revocationKey(gate);
  const live = await client.get<NamespaceObject>(namespacePath(joiner));
  const remembered =
    withKeptRevocations(joiner, live, await readKeeper(client)) ?? (await readNamespace(client, joiner));
  const { lifted, warnings } = planLift({ namespace: remembered, policies: [] }, gate, now);
  const isOnJoiner = live?.metadata.annotations?.[key] !== undefined && !live.metadata.deletionTimestamp;
  if (isOnJoiner) await changeJoiner(client, joiner, (contents) => planLift(contents, gate, now));
  if (await changeKept(client, joiner, (kept) => kept.filter((it) => it.key !== key))) return { lifted, warnings };
  const refusal = `This login may not annotate the namespace ${KEEPER}, which keeps the revocation`;
  if (!isOnJoiner) throw new Failure(`${refusal}. Ask an admin to lift it.`);
  return { lifted, warnings: [...warnings, `${refusal} in case ${joiner} is deleted and made again`] };
}

/** Undefined if the login may not read it. */
export function readKeeper(client: Client): Promise<NamespaceObject | undefined> {
  return client.get<NamespaceObject>(namespacePath(KEEPER)).catch(ifForbidden(undefined));
}

/** Removes the kept copies that have run out, if the login may. */
export async function forgetLapsedRevocations(client: Client, now = Date.now()): Promise<void> {
  const isInForce = ({ key, record }: KeptRevocation) =>
    revocationsInForce(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "", annotations: { [key]: record } } },
      now,
    ).length > 0;
  const keeper = await readKeeper(client);
  for (const joiner of keptJoiners(keeper).filter((name) => !keptRevocations(keeper, name).every(isInForce))) {
    await changeKept(client, joiner, (kept) => kept.filter(isInForce));
  }
}

/** Changes the kept copies of a joiner's revocations. Says whether the login was allowed to. */
function changeKept(
  client: Client,
  joiner: string,
  change: (kept: KeptRevocation[]) => KeptRevocation[],
): Promise<boolean> {
  const attempt = async () => {
    const keeper = await readKeeper(client);
    const before = keptRevocations(keeper, joiner);
    const after = change(before);
    if (isDeepStrictEqual(before, after)) return true;
    if (!keeper) return false;
    const annotations = { [keptKey(joiner)]: after.length > 0 ? JSON.stringify(after) : null };
    await client.patch(namespacePath(KEEPER), {
      metadata: { resourceVersion: keeper.metadata.resourceVersion, annotations },
    });
    return true;
  };
  // An admission policy refuses with 422.
  return retryOnConflict(attempt).catch((error) => (hasStatus(error, 403, 422) ? false : Promise.reject(error)));
}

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
  const wanted = withoutRevokedJoins(annotated(live, record, grants), now);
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
