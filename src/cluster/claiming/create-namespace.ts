import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import type { NamespaceObject, NetworkPolicy, ObjectMeta } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath, objectPath } from "../../kube/paths.ts";
import { defaultSpecs } from "../../stack/manifests/default-policies.ts";
import { policy } from "../../stack/manifests/policy.ts";
import {
  CLAIM,
  EXPIRES,
  LIFETIME_LABEL,
  MANAGED_BY_LABEL,
  ORIGINAL,
  OWNER,
  RECLAIM,
  TTL,
} from "../../stack/model/labels.ts";
import { DEFAULT_DENY } from "../../stack/model/names.ts";
import { ApiError, type Client, hasStatus } from "../client/client.ts";
import type { Form } from "../run.ts";
import { claimOn, DELETABLE } from "./claim-id.ts";
import type { ClaimTerms } from "./claim-terms.ts";
import { forced } from "./field-managers.ts";

/** A failure after which the namespace may exist. The state has to record it, so that a rerun or a destroy finds it. */
export class MayExist extends Failure {}

export interface Created {
  readonly namespace: NamespaceObject;
  readonly defaultDeny: NetworkPolicy;
}

export interface CreateOptions {
  readonly claim: string;
  readonly form: Form;
}

/** Creates a namespace and closes it at once. A namespace that cannot be closed is deleted again. */
export async function createNamespace(client: Client, terms: ClaimTerms, options: CreateOptions): Promise<Created> {
  const { name, declared } = terms;
  const { claim, form } = options;
  const isDeletable = form === "separate" && terms.reclaim === "delete";
  const marks = { [CLAIM]: claim + (isDeletable ? DELETABLE : ""), [ORIGINAL]: name };
  const metadata = { ...declared, name, annotations: { ...declared.annotations, ...marks } };
  const whole: NamespaceObject = { apiVersion: "v1", kind: "Namespace", metadata };
  // The Kubernetes provider adds the rest later, so ask now whether admission will accept the rest.
  if (form === "separate") await client.request("POST", NAMESPACES, { body: whole, query: { dryRun: "All" } });
  const first = form === "separate" ? { ...whole, metadata: firstMetadata(metadata) } : whole;
  const namespace = await client.create(NAMESPACES, first).catch((error) => findOwn(client, name, claim, error));
  try {
    return { namespace, defaultDeny: await applyWhenKnown(client, defaultDeny(name)) };
  } catch (error) {
    const cause = `"${name}" could not be given ${DEFAULT_DENY}`;
    await client.delete(namespacePath(name), { uid: namespace.metadata.uid }).catch(() => {
      throw new MayExist(`${cause}, and could not be deleted again. It is open. ${(error as Error).message}`);
    });
    throw new Failure(`${cause}, so it was deleted again. ${(error as Error).message}`);
  }
}

export function defaultDeny(namespace: string): NetworkPolicy {
  return forced(policy(namespace, DEFAULT_DENY, defaultSpecs("kubernetes")[DEFAULT_DENY] ?? {}));
}

/** Admission reads namespaces from a cache, so a busy API server can answer 404 in a namespace that it has just made. */
async function applyWhenKnown(client: Client, object: NetworkPolicy): Promise<NetworkPolicy> {
  for (let tries = 1; ; tries++) {
    try {
      return await client.apply(objectPath(object), object);
    } catch (error) {
      if (!hasStatus(error, 404) || tries === 10) throw error;
      await sleep(100 * tries);
    }
  }
}

/**
 * The Kubernetes provider cannot remove a field that the create call owns, so the create has only the keys that must
 * be there from the start. Admission may require Pod Security, and `nsjoin expired` needs the expiry.
 */
function firstMetadata({ name, labels = {}, annotations = {} }: ObjectMeta): ObjectMeta {
  const only = (map: Record<string, string>, isNeeded: (key: string) => boolean) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => isNeeded(key)));
  return {
    name,
    labels: only(labels, (key) => [MANAGED_BY_LABEL, LIFETIME_LABEL].includes(key) || key.startsWith("pod-security.")),
    annotations: only(annotations, (key) => [OWNER, CLAIM, ORIGINAL, RECLAIM, EXPIRES, TTL].includes(key)),
  };
}

/** A create can succeed although its answer is lost. Returns the namespace if that is what happened. */
async function findOwn(client: Client, name: string, claim: string, error: Error): Promise<NamespaceObject> {
  const wasRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
  if (wasRefused && error.status !== 409) throw error;
  const live = await client.get<NamespaceObject>(namespacePath(name)).catch(() => {
    throw new MayExist(`"${name}" may have been created without its policies. Run this again. ${error.message}`);
  });
  if (live && claimOn(live) === claim && !live.metadata.deletionTimestamp) return live;
  throw error;
}
