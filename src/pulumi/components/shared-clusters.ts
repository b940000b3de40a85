import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type * as pulumi from "@pulumi/pulumi";
import { quote } from "../../wording.ts";
import { isMocked, isWaitingForInputs } from "../sdk.ts";
import { applyDeclarations, type ResolvedCluster } from "./apply-declarations.ts";
import { identityOf } from "./cluster-address.ts";
import { type Declaration, tooLate } from "./declaration.ts";
import { perRun } from "./program-run.ts";
import { inBackground } from "./stopping.ts";

/**
 * Namespaces that name no Cluster go where their provider or the stack's config leads. Those that turn out to lead to
 * one place are checked as one stack, since each half would take the other's namespaces for ones that are leaving.
 */

export interface SharedCluster {
  resolve(): Promise<ResolvedCluster>;
  /** The provider that it is behind, unless it is the stack's own cluster. */
  readonly provider?: pulumi.ProviderResource;
}

/** How long the others wait for a provider whose inputs are still to come. It may be waiting for one of their namespaces. */
const INPUTS_PATIENCE_MS = 3000;

const run = perRun(() => ({
  open: undefined as { members: Map<SharedCluster, Declaration[]>; checked: Promise<void> } | undefined,
  applied: new Set<unknown>(),
}));

/** Adds a namespace to those of this turn of the event loop. Returns the check of them all. */
export function declareShared(declaration: Declaration, cluster: SharedCluster): Promise<void> {
  const state = run();
  if (!state.open) {
    const members = new Map<SharedCluster, Declaration[]>();
    const checked = inBackground(async () => {
      await nextTurn();
      state.open = undefined;
      for (const declaration of [...members.values()].flat()) declaration.isSealed = true;
      await applyByAddress(members);
    });
    state.open = { members, checked };
  }
  const { members, checked } = state.open;
  if (!members.has(cluster)) members.set(cluster, []);
  members.get(cluster)?.push(declaration);
  return checked;
}

interface Member {
  readonly cluster: ResolvedCluster;
  readonly declarations: readonly Declaration[];
}

async function applyByAddress(members: ReadonlyMap<SharedCluster, Declaration[]>): Promise<void> {
  const prompt: Member[] = [];
  let isWaiting = true;
  const unresolved = new Set(members.keys());
  const arrivals = [...members].map(async ([shared, declarations]) => {
    const member = { cluster: await shared.resolve(), declarations };
    unresolved.delete(shared);
    if (isWaiting) prompt.push(member);
    else await applyTogether([member]);
  });
  const patience = new AbortController();
  const onlyBlockedAreLeft = async () => {
    do await sleep(INPUTS_PATIENCE_MS, undefined, patience);
    while (![...unresolved].every(({ provider }) => !provider || isWaitingForInputs(provider)));
  };
  await Promise.race([Promise.all(arrivals), onlyBlockedAreLeft()]).finally(() => patience.abort());
  isWaiting = false;
  const groups = Map.groupBy(prompt, ({ cluster }) => identityOf(cluster.address));
  await Promise.all([...arrivals, ...[...groups.values()].map(applyTogether)]);
}

async function applyTogether(members: readonly Member[]): Promise<void> {
  // The name is part of every URN, so it must not depend on which provider answered first.
  const [first] = members.toSorted((a, b) => ((a.cluster.name ?? "") < (b.cluster.name ?? "") ? -1 : 1));
  if (!first) return;
  const declarations = members.flatMap(({ declarations }) => declarations);
  const { applied } = run();
  const identity = identityOf(first.cluster.address);
  // The tests of one file share their mocks, and each declares namespaces of its own.
  if (applied.has(identity) && !isMocked()) throw tooLate(`The namespace ${quote(declarations[0]?.name)}`);
  applied.add(identity);
  await applyDeclarations(declarations, first.cluster);
}
