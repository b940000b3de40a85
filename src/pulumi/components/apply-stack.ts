import * as pulumi from "@pulumi/pulumi";
import { projectOnDisk } from "../../sources/project-on-disk.ts";
import { loadStack } from "../../stack/config/load.ts";
import { type StackOutputs, stackOutputs } from "../../stack/model/outputs.ts";
import { checkBeforeApply, rethrowForPulumi } from "../checks/before-apply.ts";
import { Cluster } from "./cluster.ts";
import { Gate } from "./gate.ts";
import { applyToHub } from "./hub.ts";
import { Join } from "./join.ts";
import { Namespace } from "./namespace.ts";
import { dropStackTraces } from "./stack-traces.ts";

/** The whole nsjoin program: checks the current stack's config, and only then registers what it declares. */
export function applyStack(): Promise<StackOutputs> {
  return apply().catch(rethrowForPulumi);
}

async function apply(): Promise<StackOutputs> {
  // The SDK has no public way to ask whether a key is secret.
  const secretKeys = JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS || "[]") ?? [];
  const delivered = { values: pulumi.runtime.allConfig(), secretKeys };
  const files = projectOnDisk(pulumi.getRootDirectory());
  const loaded = loadStack(files, pulumi.getStack(), delivered);
  const { context, config, stack, locate } = loaded;
  if (stack.hub) return applyToHub(loaded, stack.hub).then(() => stackOutputs(stack));
  const checked = await checkBeforeApply(stack, context, locate);

  dropStackTraces();
  const cluster = Cluster.ofCheckedStack(context, checked);
  for (const { name, joins } of stack.namespaces) {
    const declared = config.namespaces?.[name];
    // The cluster has registered the namespaces of projects' ServiceAccounts.
    if (!declared) continue;
    const { gates = {}, joins: _, ...entry } = declared;
    const namespace = new Namespace(name, { ...entry, cluster });
    for (const [gate, args] of Object.entries(gates)) new Gate(`${name}/${gate}`, { ...args, namespace, name: gate });
    for (const join of joins) {
      const way = join.strategy === "tower" ? " through Tower" : `/${join.gate}`;
      new Join(`${name} joins ${join.to}${way} (${join.direction})`, {
        to: join.to,
        gate: join.gate,
        direction: join.direction,
        strategy: join.strategy,
        joiner: namespace,
      });
    }
  }
  return stackOutputs(checked.stack);
}
