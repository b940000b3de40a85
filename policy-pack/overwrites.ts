import { isDefaultSpec } from "../src/rules/default-policies.ts";
import { GLOBAL_LABEL, LIFETIME_LABEL, OPENSHIFT_PEER_LABELS } from "../src/stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES, GATE_PREFIX } from "../src/stack/model/names.ts";
import { plainPolicy, type Written } from "./objects.ts";

export const TRUSTED_LABELS = [GLOBAL_LABEL, LIFETIME_LABEL, ...Object.keys(OPENSHIFT_PEER_LABELS)];

/** How a resource would alter what nsjoin keeps in a namespace, perhaps another stack's. No waiver excuses these. */
export function overwriteFaults({ kind, isPatch, object }: Written): string[] {
  if (kind === "Namespace") {
    return TRUSTED_LABELS.filter((key) => isPatch && key in (object.metadata?.labels ?? {})).map(
      (key) =>
        `This patch sets ${key} on "${object.metadata.name}". Only the stack that owns a namespace may, in its config.`,
    );
  }
  if (!isPatch) {
    const { metadata, spec } = plainPolicy(object);
    const isAltered = DEFAULT_POLICY_NAMES.includes(metadata.name) && !isDefaultSpec(spec, metadata.name);
    return isAltered
      ? [`${metadata.name} is the name of a default policy, and this is not its spec. Choose another name.`]
      : [];
  }
  const name = object.metadata?.name;
  return (DEFAULT_POLICY_NAMES.includes(name) || name?.startsWith(GATE_PREFIX)) && object.spec
    ? [`This patch alters ${name}, which is a default policy or a gate. Change the namespace's gates instead.`]
    : [];
}
