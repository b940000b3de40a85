import type { NetworkPolicy } from "../../kube/objects.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { stackSnapshot } from "../../reach/stack-snapshot.ts";
import { stackFindings } from "../../rules/stack-findings.ts";
import type { NamespaceConfig, StackConfig } from "../../stack/config/schema.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { defaultSpecs } from "../../stack/manifests/base-policies.ts";
import { isError } from "../../stack/model/finding.ts";
import { ALLOW_GLOBAL, DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import type { Platform, Stack } from "../../stack/model/stack.ts";
import { Draft, type DraftOptions } from "./draft.ts";
import { type Note, note } from "./notes.ts";
import { accessDifferences, type Difference } from "./proof.ts";

const WAIVER_DAYS = 90;
const WAIVER_REASON = "Imported as it was. Replace it with a gate, or say here why it stays.";

export interface ImportPlan {
  readonly platform: Platform;
  readonly namespaces: ReadonlyMap<string, NamespaceConfig>;
  readonly waivers: NonNullable<StackConfig["waivers"]>;
  readonly notes: readonly Note[];
  /** How access would differ from today's, once a stack is applied and the policies that it replaces are gone. */
  differences(stack: Stack): Difference[];
}

/** Config that gives a cluster's namespaces the access that they have today. */
export function planImport(today: Snapshot, options: DraftOptions & { readonly now: number }): ImportPlan {
  const draft = new Draft(today, options);
  const namespaces = draft.namespaces();
  const platform = platformOf(today);
  const model = () => stackModel("nsjoin/import", { platform, namespaces: Object.fromEntries(namespaces) });
  const differences = (stack: Stack) => {
    const isolated = new Set(stack.namespaces.filter(({ isolate }) => isolate).map(({ name }) => name));
    const staying = (policy: NetworkPolicy) => !(isolated.has(policy.metadata.namespace) && draft.replaced.has(policy));
    return accessDifferences(today, stackSnapshot([stack], { ...today, policies: today.policies.filter(staying) }));
  };

  // Where nsjoin's policies would change anything, the namespace is adopted without them.
  const notes = [...draft.notes];
  const changes = [...alteredDefaults(today, platform), ...differences(model())];
  for (const [name, own] of Map.groupBy(changes, ({ namespace }) => namespace)) {
    const config = namespaces.get(name);
    if (!config) continue;
    const { lifetime, adopt, ...rest } = config;
    namespaces.set(name, { lifetime, adopt, isolate: false, ...rest });
    const messages = [...new Set(own.map(({ message }) => message))];
    notes.push(note("not-isolated", { name }, `With nsjoin's policies: ${messages.join(" ")}`));
  }

  const expires = new Date(options.now + WAIVER_DAYS * 86_400_000).toISOString().slice(0, 10);
  const errors = stackFindings(model(), options.now).filter(isError);
  const waivers = [
    ...new Map(errors.map((error) => [`${error.rule} ${error.namespace} ${error.name}`, error])).values(),
  ].map(({ rule, namespace, name }) => ({ rule, namespace, name, reason: WAIVER_REASON, expires }));
  for (const waiver of waivers) notes.push(note("waiver", waiver, `${waiver.rule}, until ${expires}.`));
  return { platform, namespaces, waivers, notes, differences };
}

/** `openshift` admits the router to every namespace, so it is chosen only where most of them admit it that way today. */
function platformOf({ policies }: Snapshot): Platform {
  const global = policies.filter(({ metadata }) => metadata.name === ALLOW_GLOBAL);
  const wanted = defaultSpecs("openshift")[ALLOW_GLOBAL] ?? {};
  return global.filter(({ spec }) => sameSpec(spec, wanted)).length > global.length / 2 ? "openshift" : "kubernetes";
}

/** Even if other policies would make up for it in the end, overwriting one of these could cut traffic meanwhile. */
function alteredDefaults({ policies }: Snapshot, platform: Platform): Difference[] {
  const specs = defaultSpecs(platform);
  return policies
    .filter(({ metadata: { name }, spec }) => DEFAULT_POLICY_NAMES.includes(name) && !sameSpec(spec, specs[name] ?? {}))
    .map(({ metadata: { namespace, name } }) => ({
      namespace,
      name,
      message: `Its own ${name} would be overwritten.`,
    }));
}
