import type { KubeObject } from "../src/kube/objects.ts";
import { isDefaultSpec } from "../src/rules/recognition/own-policies.ts";
import { LIFETIME_LABEL, TRUSTED_LABELS } from "../src/stack/model/labels.ts";
import * as names from "../src/stack/model/names.ts";
import { ifKnown, knownName, plainPolicy } from "./known-values.ts";
import type { Program } from "./program.ts";
import type { Resource, Written } from "./written.ts";

/** The labels of a Namespace that the rules go by. */
export const JUDGED_LABELS = [LIFETIME_LABEL, ...Object.keys(TRUSTED_LABELS)];

const OWN_NAMES = [names.ALLOW_SYSTEM, names.RESTRICT_EGRESS, names.QUOTA_NAME, names.LIMITS_NAME];
/** Other people give their policies such names too, so these count only where a resource writes over what exists. */
const SHARED_PREFIXES = ["allow-to-", "allow-from-", "expose-", names.ADMIT_PREFIX, names.EGRESS_PREFIX];

/** How a resource would alter what nsjoin keeps in a namespace, perhaps another stack's. No waiver excuses these. */
export function overwriteFaults(written: Written, resource: Resource, program: Program): string[] {
  if (written.kind === "Namespace") return written.how === "patch" ? namespacePatchFaults(written.object) : [];
  const { how, object } = written;
  if (how === "tower") return [];
  const [name, namespace] = [knownName(object), knownName(object, "namespace")];
  const isDefault = names.DEFAULT_POLICY_NAMES.includes(name);
  const isOwn = isDefault || OWN_NAMES.includes(name) || name.startsWith(names.GATE_PREFIX);
  const mayBeOwn = isOwn || SHARED_PREFIXES.some((prefix) => name.startsWith(prefix));
  const advice = `Change "${namespace}" in the stack that owns it, or choose another name.`;
  if (how === "patch") {
    return mayBeOwn && object.spec ? [`This patch alters ${name}, a name that nsjoin uses. ${advice}`] : [];
  }
  if (isDefault && written.kind === "NetworkPolicy") {
    const fault = `${name} is the name of a default policy, and this is not its spec. Choose another name.`;
    return isDefaultSpec(plainPolicy(written.object).spec, name) ? [] : [fault];
  }
  if (!mayBeOwn || program.claims(namespace)) return [];
  const overwrites = asksToOverwrite(object) || (!program.declares(namespace) && (isOwn || providerForces(resource)));
  return overwrites ? [`This would write over any ${name} that nsjoin keeps in "${namespace}". ${advice}`] : [];
}

function namespacePatchFaults(patch: KubeObject): string[] {
  const { labels, annotations } = patch.metadata ?? {};
  const keys = [labels, annotations].flatMap((map) => Object.keys(map ?? {}));
  return keys
    .filter((key) => JUDGED_LABELS.includes(key) || key.startsWith("nsjoin/"))
    .map(
      (key) =>
        `This patch sets ${key} on "${knownName(patch)}". Only the stack that owns a namespace may, in its config.`,
    );
}

/** Annotations that are not known yet may hold either key. */
function asksToOverwrite(object: KubeObject): boolean {
  const keys = ifKnown(() => Object.keys(object.metadata.annotations ?? {}));
  return !keys || keys.includes("pulumi.com/patchForce") || keys.includes("pulumi.com/patchFieldManager");
}

function providerForces({ provider }: Resource): boolean {
  const { env } = process;
  const settings = () => [
    provider?.props.enablePatchForce ?? env.PULUMI_K8S_ENABLE_PATCH_FORCE,
    provider?.props.upsertExistingObjects ?? env.PULUMI_K8S_UPSERT_EXISTING_OBJECTS,
  ];
  return ifKnown(() => settings().some((setting) => String(setting) === "true")) ?? true;
}
