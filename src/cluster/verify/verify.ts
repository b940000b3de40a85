import { snapshotOf } from "../../reach/snapshot/snapshot.ts";
import type { Platform, Stack } from "../../stack/model/stack.ts";
import { someOf } from "../../wording.ts";
import { pluginWarning } from "../checks/plugin.ts";
import type { Client } from "../client/client.ts";
import { readCluster } from "../read/snapshot.ts";
import { featuresOf, portsIn, scratchStack } from "./features.ts";
import { type Check, causeOf, type Result, worst } from "./result.ts";
import { tryExpectations } from "./try-expectations.ts";
import { createScratchNamespaces, tryFeatures } from "./try-features.ts";
import { VerifyRun, type VerifyRunOptions } from "./verify-run.ts";

export interface Verification {
  readonly context: string;
  readonly result: Result;
  /** The nodes that the scratch namespaces' pods ran on. */
  readonly nodes: readonly string[];
  readonly features: readonly Check[];
  readonly expectations: readonly Check[];
  readonly notes: readonly string[];
}

interface VerifyOptions extends VerifyRunOptions {
  readonly stack?: Stack;
  readonly image?: string;
}

/** Sends real packets between probe pods, and compares what happens with what the evaluator says. */
export async function verifyCluster(client: Client, options: VerifyOptions): Promise<Verification> {
  const run = new VerifyRun(client, options);
  const notes: (string | undefined)[] = [];
  const leftovers = run.removeLeftovers().then(
    (names) => (names.length > 0 ? `Removed what a killed run had left: ${someOf(names)}` : undefined),
    (error) => `Could not look for what a killed run may have left. ${causeOf(error).replace(/\.$/, "")}`,
  );
  let found: Awaited<ReturnType<typeof probe>>;
  try {
    found = await probe(run, options);
  } finally {
    run.say("Removing the probe pods and scratch namespaces");
    notes.push(...(await Promise.all([run.end(), leftovers])));
  }
  const { nodes, features, expectations } = found;
  const result = worst([...features, ...expectations])?.result ?? "pass";
  if (result === "fail") notes.push(found.plugin?.replace(/\. nsjoin verify.*/, ""));
  if (options.stack && portsIn(options.stack).some(({ protocol }) => protocol === "SCTP")) {
    notes.push("The stack has SCTP ports, which verify cannot try");
  }
  return {
    context: client.context,
    result,
    nodes,
    features,
    expectations,
    notes: notes.filter((it) => it !== undefined),
  };
}

async function probe(run: VerifyRun, { stack, image = stack?.sweep?.image }: VerifyOptions) {
  const near = { namespaces: [], hasAddress: false };
  const [platform, parts, plugin] = await run.ask((client) =>
    Promise.all([platformOf(client), readCluster(client, { near }), pluginWarning(client)]),
  );
  const cluster = snapshotOf(parts);
  // The policies are the stack's own, right or wrong, and the pods must suit the cluster as it is.
  const settings = { platform: stack?.platform ?? platform, dnsCidrs: stack?.dnsCidrs ?? [] };
  const scratch = scratchStack((role) => run.namespaceName(role), settings);
  const namespaces = await createScratchNamespaces(run, scratch);
  const [{ checks: features, nodes }, expectations] = await Promise.all([
    tryFeatures(run, { stack: scratch, namespaces, cluster, image, platform }, featuresOf(stack)),
    tryExpectations(run, stack?.expect ?? [], cluster, { image, platform }),
  ]);
  return { features, nodes, expectations, plugin };
}

async function platformOf(client: Client): Promise<Platform> {
  const { groups } = await client.request<{ groups: { name: string }[] }>("GET", "/apis");
  return groups.some(({ name }) => name === "security.openshift.io") ? "openshift" : "kubernetes";
}
