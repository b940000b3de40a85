import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import type { Drift } from "../../stack/lifecycle/drift.ts";
import { type Contents, describeDeletion, describeDrift, findDrift } from "../../stack/lifecycle/drift.ts";
import { isJoinPolicy, withGrantsAndRevocations } from "../../stack/lifecycle/granted-contents.ts";
import { isUnfinished, originalMark, ownerOf } from "../../stack/lifecycle/ownership.ts";
import { CLAIM, ORIGINAL, OWNER } from "../../stack/model/labels.ts";
import { claimOn, isMarkedDeletable } from "../claiming/claim-id.ts";
import type { Created } from "../claiming/create-namespace.ts";
import { asIfApplied, writtenKeys } from "../claiming/field-managers.ts";
import { retryOnConflict } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import type { Run } from "../run.ts";
import { readContents } from "./live-contents.ts";
import { deleteObjects, nulls, writeObjects } from "./objects.ts";

interface History {
  /** What the last run declared, if the state records it. */
  readonly earlier?: Contents;
  /** Present if the namespace has just been created, in which case there is nothing to read. */
  readonly created?: Created;
}

/** Makes a namespace that the stack owns exactly as it is declared, in either form. Returns the claim that it bears. */
export async function converge(
  client: Client,
  written: Contents,
  history: History,
  run: Run,
): Promise<string | undefined> {
  const { name } = written.namespace.metadata;
  const { earlier, created } = history;
  let attempts = 0;
  return retryOnConflict(async () => {
    const live =
      created && attempts++ === 0
        ? { namespace: created.namespace, policies: [created.defaultDeny], limits: [], bindings: [] }
        : await readContents(client, written, earlier);
    if (!live || !hasSameOwner(live, written)) {
      throw new Failure(`"${name}" was deleted or changed hands during this run. Run it again.`);
    }
    const declared = withLiveRecords(written, live, run);
    const drift = findDrift(live, declared, withWrittenKeys(earlier ?? declared, live));

    // New policies go in first and old ones come out last, so that no pod is ever without its policies.
    const existing = new Set(live.policies.map(({ metadata }) => metadata.name));
    const policies = Map.groupBy(drift.changedPolicies, ({ metadata }) => existing.has(metadata.name));
    await writeObjects(client, policies.get(false) ?? []);
    await writeObjects(client, policies.get(true) ?? []);
    // A join's policies go ahead of its label and its record, by which a sweep would find what a killed run left.
    const ending = Map.groupBy(drift.strayPolicies, isJoinPolicy);
    const [failedToEnd] = await Promise.allSettled([deleteObjects(client, ending.get(true) ?? [])]);

    await writeNamespace(client, live.namespace, declared.namespace, drift, live.namespace === created?.namespace);
    if (failedToEnd.status === "rejected") throw failedToEnd.reason;
    await deleteObjects(client, [...(ending.get(false) ?? []), ...drift.strayObjects]);
    // These come last, so that a quota that is refused cannot keep a join from ending.
    await writeObjects(client, drift.changedObjects);
    return claimOn(live.namespace);
  });
}

/**
 * Fails with a conflict if the Namespace has changed since it was read. No write can then create the namespace, or undo a
 * revocation. The same holds for a join's policy that has just been written, which the next attempt takes out again.
 */
async function writeNamespace(
  client: Client,
  live: NamespaceObject,
  declared: NamespaceObject,
  drift: Drift,
  isNew: boolean,
) {
  const { name, uid } = live.metadata;
  let { resourceVersion } = live.metadata;
  const applied = drift.changedKeys.length > 0;
  if (applied) {
    const object = { ...declared, metadata: { ...declared.metadata, uid, resourceVersion } };
    ({ resourceVersion } = (await client.apply<NamespaceObject>(namespacePath(name), object)).metadata);
  }
  const labels = nulls(drift.strayLabels);
  const annotations = {
    ...nulls(drift.strayAnnotations),
    ...(needsFinishing(live) && { [CLAIM]: claimOn(live), [ORIGINAL]: originalMark(live) }),
  };
  const needsCheck = !applied && drift.changedPolicies.some(isJoinPolicy);
  if (needsCheck || Object.keys({ ...labels, ...annotations }).length > 0) {
    const managers = isNew && !applied ? asIfApplied(live, declared) : {};
    await client.patch(namespacePath(name), { metadata: { uid, resourceVersion, labels, annotations, ...managers } });
  }
}

/** Whether a namespace still has the marks of one that a run has begun to make, or to remove. */
export function needsFinishing(live: NamespaceObject): boolean {
  return isUnfinished(live) || isMarkedDeletable(live);
}

function withWrittenKeys(earlier: Contents, { namespace: live }: Contents): Contents {
  const { metadata } = earlier.namespace;
  const [labels, annotations] = (["labels", "annotations"] as const).map((field) => ({
    ...Object.fromEntries(writtenKeys(live.metadata, field).map((key) => [key, ""])),
    ...metadata[field],
  }));
  return { ...earlier, namespace: { ...earlier.namespace, metadata: { ...metadata, labels, annotations } } };
}

export function hasSameOwner(live: Contents, declared: Contents): boolean {
  return ownerOf(live.namespace) === declared.namespace.metadata.annotations?.[OWNER];
}

interface Plan {
  /** One sentence for each thing that `converge` would do. */
  readonly all: string[];
  /** Those that undo a change that was made by hand, or by a run that stopped half way. */
  readonly repairs: string[];
  readonly deletions: string[];
}

export function planConvergence(live: Contents, written: Contents, earlier: Contents, run: Run): Plan {
  const drift = findDrift(live, withLiveRecords(written, live, run), withWrittenKeys(earlier, live));
  const all = describeDrift(drift);
  const byHand =
    all.length > 0
      ? describeDrift(findDrift(live, withLiveRecords(earlier, live, run), withWrittenKeys(earlier, live)))
      : [];
  return {
    all,
    repairs: all.filter((step) => byHand.includes(step)),
    deletions: [...drift.strayPolicies, ...drift.strayObjects].map(describeDeletion),
  };
}

/** A grant or a revocation can be newer than the run. The grants that the program has seen and ended do not count. */
function withLiveRecords(declared: Contents, live: Contents, run: Run): Contents {
  const { metadata } = live.namespace;
  const ended = run.announcement?.endedGrants ?? [];
  const records = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !ended.includes(`${metadata.name}/${key}`),
  );
  const namespace = { ...live.namespace, metadata: { ...metadata, annotations: Object.fromEntries(records) } };
  return { ...declared, ...withGrantsAndRevocations(declared, { ...live, namespace }, Date.now()) };
}
