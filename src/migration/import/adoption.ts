import { Failure } from "../../failure.ts";
import type { Labels } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import type { SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { foreignOwner, isToolsLabel } from "../../rules/recognition/other-owner.ts";
import { isPlatformLabel, isPlatformNamespace } from "../../rules/recognition/platforms.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { namespaceLabels, namespaceNameFault, reservedLabelFault } from "../../stack/config/values.ts";
import { isUnownedPreview } from "../../stack/lifecycle/expired.ts";
import { isCopy, ownerOf as liveOwnerOf } from "../../stack/lifecycle/ownership.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import {
  GLOBAL_LABEL,
  LIFETIME_LABEL,
  NSJOIN_KEY,
  OPENSHIFT_PEER_LABELS,
  OWNER,
  RELEASED,
} from "../../stack/model/labels.ts";
import { isNsjoinsOwn } from "../../stack/model/names.ts";
import type { Lifetime } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";

import { type Note, note } from "./notes.ts";

/** Decides which namespaces the stack adopts, and with which lifetime and labels. */

export interface AdoptionOptions {
  readonly isLongLived?: (name: string) => boolean;
  /** The patterns of the groups that a service makes, and that the stack does not own. */
  readonly unowned?: readonly string[];
  /** Namespaces that another stack declares, with that stack's name. */
  readonly declared?: ReadonlyMap<string, string>;
}

export type Adopted = Pick<NamespaceConfig, "lifetime" | "adopt" | "global" | "labels">;

export function isGroup(name: string, { unowned = [] }: AdoptionOptions): boolean {
  return unowned.some((glob) => overlap(glob, name));
}

export function stackHolding({ name, object }: SnapshotNamespace, { declared }: AdoptionOptions): string | undefined {
  return (object && liveOwnerOf(object)) ?? declared?.get(name);
}

/** The stack whose marks a restored namespace bears. That stack does not hold the copy. */
function restoredFrom({ object }: SnapshotNamespace): string | undefined {
  const { [OWNER]: owner, [RELEASED]: lastOwner } = object?.metadata.annotations ?? {};
  return object && isCopy(object) ? (owner ?? lastOwner) : undefined;
}

/** Whether Kubernetes or its distribution keeps the namespace. Adoption would take OpenShift's peer labels off one. */
export function belongsToPlatform(namespace: SnapshotNamespace): boolean {
  const isOpenShiftPeer = Object.keys(OPENSHIFT_PEER_LABELS).some((key) => Object.hasOwn(namespace.labels, key));
  return namespace.name === "default" || isPlatformNamespace(namespace) || isOpenShiftPeer;
}

/** Why the stack cannot adopt a namespace, if there is a reason. */
export function exclusion(namespace: SnapshotNamespace, options: AdoptionOptions): string | undefined {
  const { name, object } = namespace;
  const [owner, lastOwner] = [stackHolding(namespace, options), object?.metadata.annotations?.[RELEASED]];
  if (owner) return `It belongs to ${quote(owner)}.`;
  if (isNsjoinsOwn(name)) return "It is nsjoin's own.";
  if (lastOwner && !restoredFrom(namespace))
    return `It was released by ${quote(lastOwner)}. To take it, declare it with adopt: { from: … }.`;
  if (object?.metadata.deletionTimestamp) return "It is being deleted.";
  if (belongsToPlatform(namespace)) return "It is the platform's own.";
  if (object && isUnownedPreview(object) && !isGroup(name, options)) {
    return "A service or another tool makes it. To give that service a project, import with --unowned.";
  }
  if (!object) return "The source lacks its Namespace, so the access that its labels give is not known.";
  const fault = namespaceNameFault(name);
  return fault ? `Its name ${fault}` : undefined;
}

/** `selectedKeys` are the labels by which policies select namespaces. Access rests on those, whoever set them. */
export function adopt(
  namespace: SnapshotNamespace,
  selectedKeys: ReadonlySet<string>,
  options: AdoptionOptions,
  family?: string,
): { config: Adopted; notes: Note[] } {
  const { name, object } = namespace;
  const found = likelyLifetime(namespace, options.isLongLived, family);
  const isStatedLong = found.lifetime === "long-lived" && (!found.guess || namespace.labels[GLOBAL_LABEL] === "true");
  if (isGroup(name, options) && isStatedLong) {
    throw new Failure(`--unowned matches ${quote(name)}, which is long-lived or global. Narrow the pattern.`);
  }
  const { lifetime, guess } = isGroup(name, options) ? { lifetime: "short-lived" as const, guess: undefined } : found;
  const notes = guess ? [note("guess", { name }, `${lifetime}, since ${guess}.`)] : [];
  // Controllers put finalizers on namespaces that they do not write.
  const tool = object && foreignOwner({ ...object, metadata: { ...object.metadata, finalizers: [] } });
  if (tool) notes.push(note("review", { name }, `${tool} also writes this Namespace, and can delete or relabel it.`));
  const isGlobal = namespace.labels[GLOBAL_LABEL] === "true";
  const labels: Labels = {};
  for (const [key, value] of Object.entries(namespace.labels)) {
    const isOthers = isPlatformLabel(key, namespace) && !(isToolsLabel(key) && selectedKeys.has(key));
    if (isOthers || NSJOIN_KEY.test(key) || (key === GLOBAL_LABEL && isGlobal)) continue;
    const fault = reservedLabelFault(key)
      ? "nsjoin reserves that key."
      : namespaceLabels.safeParse({ [key]: value }).error?.issues[0]?.message;
    if (fault) notes.push(note("review", { name }, `Its label ${key}=${value} is not imported: ${fault}`));
    else labels[key] = value;
  }
  const from = restoredFrom(namespace);
  const config: Adopted = {
    lifetime,
    adopt: from ? { from } : true,
    ...(isGlobal && { global: true }),
    ...(Object.keys(labels).length > 0 && { labels }),
  };
  return { config, notes };
}

/** Whether adoption may set or remove a label, so that a selector on the label would change its meaning. */
export function isChangedByAdoption(key: string): boolean {
  return key !== NAME_LABEL && !Object.hasOwn(OPENSHIFT_PEER_LABELS, key) && reservedLabelFault(key) !== false;
}

const TELLING_KEY = /(^|\/)(lifetime|lifecycle|env|environment|stage|type)$/;
const SHORT_VALUE = /^(short-lived|preview|review|ephemeral|temporary|pr)$/i;
const LONG_VALUE = /^(long-lived|permanent|prod|production|staging)$/i;
const PREVIEW_NAME = /(^|-)(pr|mr|preview|review)-?\d+($|-)/;

/** A namespace's lifetime and, unless it was stated, what the guess rests on. */
export function likelyLifetime(
  { name, labels }: SnapshotNamespace,
  isLongLived: ((name: string) => boolean) | undefined,
  family?: string,
): { lifetime: Lifetime; guess?: string } {
  const stated = labels[LIFETIME_LABEL];
  if (isLongLived?.(name) || stated === "long-lived") return { lifetime: "long-lived" };
  if (labels[GLOBAL_LABEL] === "true") return { lifetime: "long-lived", guess: "it is global" };
  if (stated === "short-lived") return { lifetime: "short-lived" };
  if (isLongLived) return { lifetime: "short-lived", guess: "it matches no --long-lived" };
  for (const [key, value] of Object.entries(labels).filter(([key]) => TELLING_KEY.test(key))) {
    const lifetime = SHORT_VALUE.test(value) ? "short-lived" : LONG_VALUE.test(value) && "long-lived";
    if (lifetime) return { lifetime, guess: `it has the label ${key}=${value}` };
  }
  if (family) return { lifetime: "short-lived", guess: `it is one of the generated names ${family}` };
  return PREVIEW_NAME.test(name)
    ? { lifetime: "short-lived", guess: "it is named like a preview" }
    : { lifetime: "long-lived", guess: "nothing says that it is short-lived" };
}
