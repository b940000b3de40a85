import { formatPlacedFinding } from "../../rules/placed-finding.ts";
import { loadStack } from "../../stack/config/load.ts";
import { type StackOutputs, stackOutputs } from "../../stack/model/outputs.ts";
import { getStack, log } from "../sdk.ts";
import { checkBeforeApply, rethrowForPulumi } from "./before-apply.ts";
import { clientOf } from "./cluster-address.ts";
import { compactOutputs } from "./compact.ts";
import { registerConfigRecord } from "./config-record.ts";
import { applyToHub } from "./hub.ts";
import { deliveredConfig, programFiles, stackFileUse } from "./program-config.ts";
import { inBackground } from "./program-run.ts";
import { registerStack } from "./register-stack.ts";

/** The whole nsjoin program: checks the current stack's config, and only then registers what it declares. */
export function applyStack(): Promise<StackOutputs> {
  return apply().catch(rethrowForPulumi);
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
