import { DEFAULT_POLICY_NAMES, GATE_PREFIX } from "../src/manifests/names.ts";
import { GLOBAL_LABEL, LIFETIME_LABEL, OPENSHIFT_PEER_LABELS } from "../src/model/labels.ts";
import type { Written } from "./objects.ts";

const TRUSTED_LABELS = [GLOBAL_LABEL, LIFETIME_LABEL, ...Object.keys(OPENSHIFT_PEER_LABELS)];

/** What a patch does that could not be judged without the object that it lands on. */
export function patchFaults({ kind, object }: Written): string[] {
  const { name } = object.metadata ?? {};
  if (kind === "Namespace") {
    return TRUSTED_LABELS.filter((key) => key in (object.metadata?.labels ?? {})).map(
      (key) => `This patch sets ${key} on "${name}". Only the stack that owns a namespace may, in its config.`,
    );
  }
  const isNsjoins = DEFAULT_POLICY_NAMES.includes(name) || name?.startsWith(GATE_PREFIX);
  return isNsjoins && object.spec
    ? [`This patch alters ${name}, which is a default policy or a gate. Change the namespace's gates instead.`]
    : [];
}
