import type * as pulumi from "@pulumi/pulumi";
import { Client } from "../../cluster/client/client.ts";
import { departures, isDelivered } from "../../hub/embedded.ts";
import { hubManifests } from "../../hub/manifests.ts";
import { HUB_POLICY, PLACEMENT, PLACEMENT_BINDING, type Policy, SET_BINDING } from "../../hub/objects.ts";
import { guardProblems, hasOverride, hubPreflight } from "../../hub/preflight.ts";
import type { Circumstances } from "../../review/verdict.ts";
import { formatPlacedFinding } from "../../rules/placed-finding.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { loadStack } from "../../stack/config/load.ts";
import type { Hub } from "../../stack/model/mode.ts";
import { type StackOutputs, stackOutputs } from "../../stack/model/outputs.ts";
import { getStack, log } from "../sdk.ts";
import { checkBeforeApply, refuseOrWarn } from "./before-apply.ts";
import { clientOf } from "./cluster-address.ts";
import { compactOutputs } from "./compact.ts";
import { KubernetesObject, KubernetesProvider } from "./kubernetes.ts";
import { deliveredConfig, programFiles, stackFileUse } from "./program-run.ts";
import { registerStack } from "./register-stack.ts";
import { registerConfigRecord } from "./resources.ts";
import { inBackground, rethrowForPulumi, stopEngineIfIgnored } from "./stopping.ts";

/** The whole nsjoin program: checks the current stack's config, and only then registers what it declares. */
export function applyStack(): Promise<StackOutputs> {
  return inBackground(apply, stopEngineIfIgnored).catch(rethrowForPulumi);
}

async function apply(): Promise<StackOutputs> {
  stackFileUse().isApplied = true;
  const loaded = loadStack(programFiles(), getStack(), deliveredConfig());
  const { context, config, stack, locate } = loaded;
  if (!stack.hub) stackFileUse().context = context;
  for (const warning of loaded.warnings ?? []) log.warn(formatPlacedFinding(warning, locate));
  if (stack.hub) return applyToHub(loaded, stack.hub).then(() => stackOutputs(stack));
  const checked = await checkBeforeApply(stack, clientOf({ context, isKnown: true }), locate);
  // The model also has the namespaces of projects' ServiceAccounts, which are registered with their projects.
  const names = Object.keys(config.namespaces ?? {}).sort();
  inBackground(async () => {
    await registerStack(names, checked, context);
    // The commands cannot read an ESC environment, so they get such a stack's config from a preview.
    if (loaded.environments.length > 0) registerConfigRecord("cluster", { context, config }, []);
  });
  return stack.resources === "compact" ? compactOutputs(checked.stack) : stackOutputs(checked.stack);
}

/** Checks a stack and its hub, and only then registers the objects by which the hub delivers the stack. */
async function applyToHub(loaded: LoadedStack, hub: Hub): Promise<void> {
  const { stack, context, locate } = loaded;
  const objects = hubManifests(stack, hub);
  const client = new Client(context);
  const { problems, warnings, toWrite, live } = await hubPreflight(objects, { ...stack, hub }, client);
  const policies = live.filter((object): object is Policy => object.kind === HUB_POLICY.kind);
  // Pulumi deletes the enforcing binding last, so a run that takes enforceOn out is still enforced on those clusters.
  const isStillEnforced = !stack.enforcement?.enforceOn && (await hasOverride(stack.owner, hub, client));
  const judged = isStillEnforced ? { ...stack, enforcement: undefined } : stack;
  const isApplied: Circumstances["isApplied"] = (policy, spec) => isDelivered(policies, policy, spec);
  problems.push(...(await guardProblems(stack, hub, client)));
  refuseOrWarn(judged, { problems, isApplied }, locate);
  for (const warning of [...warnings, ...departures(stack, policies)]) log.warn(warning);

  // If the mode and the placement change in one run, the one that enforces less goes first.
  const first = stack.enforcement?.mode === "inform" ? [HUB_POLICY, PLACEMENT] : [PLACEMENT, HUB_POLICY];
  const provider = new KubernetesProvider("hub", context);
  const dependsOn: pulumi.Resource[] = [];
  for (const { kind } of [SET_BINDING, ...first, PLACEMENT_BINDING]) {
    // Other stacks' Placements may have come to rely on a set's binding.
    const options = { provider, dependsOn: [...dependsOn], retainOnDelete: kind === SET_BINDING.kind };
    for (const object of toWrite.filter((each) => each.kind === kind)) {
      dependsOn.push(new KubernetesObject(`${hub.namespace}/${object.metadata.name}`, object, options));
    }
  }
}
