import { setImmediate as nextTurn } from "node:timers/promises";
import type * as pulumi from "@pulumi/pulumi";
import { stackModel } from "../../stack/config/stack-model.ts";
import { destroyAftermath } from "../../stack/model/cuts.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import { NOTICE_TYPE } from "../provider/types.ts";
import { countAsChild, getProject, getStack, ProgramFailure, resourceName } from "../sdk.ts";
import { checkBeforeApply } from "./before-apply.ts";
import { areDifferent, type ClusterAddress, clientOf, providerAddress } from "./cluster-address.ts";
import { compactAmong } from "./compact.ts";
import type { Declaration } from "./declaration.ts";
import { declaredConfig } from "./declared-config.ts";
import type { Destination } from "./destination.ts";
import { createDestination } from "./destination.ts";
import { NsjoinResource } from "./kubernetes.ts";
import { stackFileUse } from "./program-run.ts";
import { announce, registerNamespace, registerShared } from "./register-stack.ts";
import { registerConfigRecord } from "./resources.ts";
import { assertProgramIsSound } from "./stopping.ts";

/** A cluster of a program, once its address is at hand. */
export interface ResolvedCluster {
  readonly address: ClusterAddress;
  readonly name?: string;
  readonly providerName?: string;
  readonly towerToken?: pulumi.Input<string>;
  /** The Cluster's arguments that are keys of a stack's config. */
  readonly settings?: Record<string, unknown>;
}

/**
 * Checks a cluster's declarations as one stack, and registers them. A label may be an Output of another of these
 * namespaces, so waiting for every Output first could deadlock. The namespaces whose Outputs have arrived go ahead, and
 * the whole stack is checked again before each later group.
 */
export async function applyDeclarations(declarations: readonly Declaration[], cluster: ResolvedCluster): Promise<void> {
  const { address, settings = {} } = cluster;
  const client = clientOf(address);
  const context = client?.context ?? address.context ?? "";
  const arrived = new Set<Declaration>();
  const waiting = new Map(
    declarations.map((declaration) => [
      declaration,
      Promise.all([declaration.resolveOutputs(), assertProviders(declaration, address)]).then(() =>
        arrived.add(declaration),
      ),
    ]),
  );
  const lastResources = new Map(declarations.map(({ name, last }) => [name, last.promise]));
  // These wait for nothing, so they are all in the first group.
  const plainNames = declarations.filter((it) => it.isPlain()).map(({ name }) => name);
  const towerJoins: Promise<unknown>[] = [];
  let destination: Destination | undefined;
  do {
    if (waiting.size > 0) await Promise.race(waiting.values());
    await nextTurn();
    const ready = [...waiting.keys()].filter((declaration) => arrived.has(declaration));
    for (const declaration of ready) waiting.delete(declaration);

    assertProgramIsSound();
    assertOneSource(address);
    const { config, locate } = declaredConfig(declarations, settings);
    const stack = stackModel(`${getProject()}/${getStack()}`, config);
    const checked = await checkBeforeApply(waiting.size > 0 ? withoutAlways(stack) : stack, client, locate);
    assertProgramIsSound();

    const isFirst = !destination;
    destination ??= createDestination({ ...cluster, context, kubeconfig: address.kubeconfig, lastResources });
    const compact = compactAmong(plainNames, checked);
    if (client) await announce(checked, destination, compact);
    // The namespaces of a cluster that ejects get no resources, and whatever waits for them goes ahead.
    if (stack.eject) return standFor(destination.nsjoinProvider, declarations);
    const resource = isFirst && registerShared(checked, destination, { compact, removesLast: true });
    if (resource) {
      const members = declarations.filter(({ name }) => compact.has(name));
      for (const component of members.flatMap((it) => it.components())) countAsChild(component, resource);
      standFor(resource, members);
    }
    for (const declaration of ready.filter(({ name }) => !compact.has(name))) {
      const { last, towerRules } = registerNamespace(declaration.name, checked, destination, declaration);
      declaration.last.resolve(last);
      towerJoins.push(towerRules.then(() => declaration.complete.resolve()));
    }
    if (waiting.size === 0) {
      registerDestroyNotices(checked.stack, destination);
      registerConfigRecord(cluster.providerName ?? cluster.name ?? "cluster", { context, config }, [
        ...new Set(await Promise.all(lastResources.values())),
      ]);
    }
  } while (waiting.size > 0);
  await Promise.all(towerJoins);
}

/** Has whatever waits for these namespaces wait for one resource, as they have none of their own. */
function standFor(resource: pulumi.Resource, declarations: readonly Declaration[]): void {
  for (const { last, complete } of declarations) {
    last.resolve(resource);
    complete.resolve();
  }
}

/** What must always be reachable may depend on a label that is still to come. The other expectations keep their index. */
function withoutAlways(stack: Stack): Stack {
  const inert = { from: "-", to: "-", reach: "never" } as const;
  return {
    ...stack,
    expect: stack.expect.map((expectation) => (expectation.reach === "always" ? inert : expectation)),
  };
}

async function assertProviders({ name, providers }: Declaration, address: ClusterAddress): Promise<void> {
  for (const provider of providers) {
    // Passing a cluster is the way out for a provider that nsjoin cannot follow, so that is no fault here.
    const other = await providerAddress(provider).catch(() => undefined);
    if (!other || !areDifferent(address, other)) continue;
    throw new ProgramFailure(
      `The provider ${quote(resourceName(provider))} leads to another cluster than that of the namespace ${quote(name)}. Remove the provider, or give the Namespace that provider and no cluster.`,
    );
  }
}

/** Two sources would be checked apart, and the commands, which read only the stack file, would miss the components. */
function assertOneSource(address: ClusterAddress): void {
  const { context } = stackFileUse();
  if (context === undefined || !address.isKnown || areDifferent(address, { context, isKnown: true })) return;
  throw new ProgramFailure(
    `applyStack() and the components both manage the cluster of ${quote(context)}. Declare all of its namespaces in one of the two ways, or give the components another Cluster.`,
  );
}

/**
 * The preview of a destroy runs no program, and shows only the names of resources and the stack's outputs. A program
 * of components has outputs of its own, so here each line of the output `whenDestroyed` is the name of a resource.
 */
function registerDestroyNotices(stack: Stack, destination: Destination): void {
  const { cut, stillExposed, unguarded } = destroyAftermath(stack);
  const sentences = [
    ...Object.entries(cut).map(([pair, cause]) => `a destroy cuts ${pair} (${cause}), and both go on running`),
    ...Object.entries(stillExposed).map(([name, ways]) => `a destroy leaves ${name} exposed on ${ways}`),
    ...(unguarded ? [`in a destroy, ${unguarded}`] : []),
  ];
  for (const sentence of sentences) {
    // Two colons separate the parts of a URN, and an IPv6 block can have them.
    const name = destination.resourceName(sentence.replaceAll("::", ": :"));
    new NsjoinResource(NOTICE_TYPE, name, {}, { provider: destination.nsjoinProvider });
  }
}
