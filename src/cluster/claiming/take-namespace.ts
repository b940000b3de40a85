import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import {
  isCopy,
  isOriginal,
  isUnfinished,
  originalMark,
  ownerOf,
  ownershipFault,
} from "../../stack/lifecycle/ownership.ts";
import {
  CLAIM,
  DRAINING,
  HAND_TO,
  LIFETIME_LABEL,
  ORIGINAL,
  OWNER,
  PROJECT_LABEL,
  RECLAIM,
  RELEASED,
} from "../../stack/model/labels.ts";
import { retryOnConflict } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { hasMetadataToRemove, metadataToRemove, removeBindings } from "../contents/membership.ts";
import { nulls } from "../contents/objects.ts";
import { settledNamespace } from "../read/termination.ts";
import { cancelDrain } from "../removal/teardown.ts";
import type { Run, StackName } from "../run.ts";
import { claimOn, DELETABLE, isMarkedDeletable, isOwnClaim } from "./claim-id.ts";
import type { ClaimTerms } from "./claim-terms.ts";
import { type Created, type CreateOptions, createNamespace } from "./create-namespace.ts";
import { hasFieldsAtRisk, shieldingFields } from "./field-managers.ts";

interface Taken {
  readonly uid: string;
  readonly claim: string;
  /** Present if the namespace did not exist. */
  readonly created?: Created;
}

interface TakeOptions extends CreateOptions {
  /** The UID that the state records with this claim, if it records the namespace. */
  readonly recordedUid?: string;
  /** Saves a request by trying the create first. */
  readonly isLikelyNew?: boolean;
}

/** Creates the namespace or marks it as ours. Of two stacks that race for a name, the API server lets only one win. */
export function takeNamespace(client: Client, terms: ClaimTerms, options: TakeOptions, run: Run): Promise<Taken> {
  const { claim, form, isLikelyNew } = options;
  const { name, owner, declared } = terms;
  let attempts = 0;
  return retryOnConflict(async () => {
    const { live, stuck } = isLikelyNew && attempts++ === 0 ? {} : await settledNamespace(client, name);
    const fault =
      stuck ?? (live && (ownershipFault(live, owner, terms) ?? (await stateFault(live, terms, run, options))));
    if (fault) throw new Failure(fault);
    if (!live) {
      const created = await createNamespace(client, terms, options);
      return { uid: created.namespace.metadata.uid ?? "", claim, created };
    }
    const uid = live.metadata.uid ?? "";
    const current = claimOn(live) ?? "";
    // A move between the forms passes the claim on as it is, so that the Namespace is not rewritten.
    const isMoving = (run.recorded.get(current) ?? form) !== form;
    const needsShield = form === "separate" && !isMoving && hasFieldsAtRisk(live);
    if (isHeld(live, isMoving ? current : claim, owner) && !needsShield && !hasMetadataToRemove(live, declared)) {
      return { uid, claim: current };
    }
    await cancelDrain(client, live);
    const removed = metadataToRemove(live.metadata, declared);
    if (removed.labels.includes(PROJECT_LABEL)) await removeBindings(client, name, terms.bindings);
    const ended = nulls([RELEASED, DRAINING, ...removed.annotations, ...(terms.handTo ? [] : [HAND_TO])]);
    // A killed run may have created the namespace, and its marks are needed until the state has caught up.
    const isOwn = ownerOf(live) === owner;
    const suffix = isOwn && isMarkedDeletable(live) ? DELETABLE : "";
    const original = isOwn && isUnfinished(live) ? name : originalMark(live);
    // If the run is killed after this write, the last owner's `reclaim: delete` must not pass for this stack's.
    const kept = terms.reclaim === "retain" && { [RECLAIM]: "retain" };
    await client.patch(namespacePath(name), {
      metadata: {
        resourceVersion: live.metadata.resourceVersion,
        // Namespaces are listed by their lifetime, so without one a killed run would leave this one out of sight.
        labels: {
          ...nulls(removed.labels),
          [LIFETIME_LABEL]: live.metadata.labels?.[LIFETIME_LABEL] ?? declared.labels?.[LIFETIME_LABEL],
        },
        annotations: { [OWNER]: owner, [CLAIM]: claim + suffix, [ORIGINAL]: original, ...kept, ...ended },
        ...(needsShield && shieldingFields(live)),
      },
    });
    return { uid, claim };
  });
}

export function isHeld(live: NamespaceObject, claim: string, owner: string): boolean {
  const { annotations = {}, deletionTimestamp } = live.metadata;
  const isLeaving = RELEASED in annotations || DRAINING in annotations || deletionTimestamp;
  return annotations[OWNER] === owner && claimOn(live) === claim && isOriginal(live) && !isLeaving;
}

/** Why a namespace that has this stack's name as its owner is nevertheless not this state's. */
export async function stateFault(
  live: NamespaceObject,
  terms: Pick<ClaimTerms, "name" | "adopt"> & StackName,
  run: Run,
  { claim: ownClaim, recordedUid }: { claim?: string; recordedUid?: string } = {},
): Promise<string | undefined> {
  const { name, owner, adopt } = terms;
  const isAsked = (typeof adopt === "object" && adopt.from === owner) || run.engine.recovers === owner;
  if (live.metadata.annotations?.[OWNER] !== owner || isAsked) return undefined;
  const claim = claimOn(live);
  // The state's own namespace may have lost its claim annotation, or have been restored from a backup.
  if (recordedUid !== undefined && (claim ? claim === ownClaim : live.metadata.uid === recordedUid)) return undefined;
  if (isCopy(live)) {
    return `"${name}" is a copy of a namespace that this stack once had, as a restore makes. To take it, write adopt: { from: ${owner} }.`;
  }
  if (await isOwnClaim(claim, run, terms)) return undefined;
  return (
    `"${name}" belongs to a stack that is also called ${owner}, but whose state is not this one. Check pulumi whoami --verbose. ` +
    `If that state is lost for good, run this once with NSJOIN_RECOVER=${owner}.`
  );
}
