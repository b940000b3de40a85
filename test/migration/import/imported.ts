import { expect } from "vitest";
import { EMPTY_PROJECT, withFiles } from "../../../src/migration/import/destination.ts";
import { type ImportRequest, importedStack } from "../../../src/migration/import/import-stack.ts";
import { planPrune } from "../../../src/migration/prune/plan.ts";
import type { Snapshot } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { namespace, policy } from "../../reach/makers.ts";
import { type Objects, oldNamespace } from "../../rules/audit/old-style.ts";

export const NOW = Date.parse("2027-01-01T00:00:00Z");
export const STACK_FILE = "Pulumi.x.yaml";
export const DESTINATION = { path: STACK_FILE, includeFolder: "x", context: "c", contextIsGuess: false };

/** Imports a cluster and reads the files back, whether or not the result is sound. */
export function tryImport(today: Snapshot, request: Partial<ImportRequest> = {}) {
  const defaults = { project: withFiles(EMPTY_PROJECT, new Map()), name: "x", destination: DESTINATION, now: NOW };
  const { texts, loaded, notes: all } = importedStack(today, { ...defaults, ...request });
  const notes = (wanted: string) =>
    all.filter(({ kind }) => kind === wanted).map(({ namespace, name, message }) => `${namespace}/${name} ${message}`);
  const applied = stackSnapshot([loaded.stack], today);
  return { ...loaded, texts, all, notes, applied, namespaces: loaded.config.namespaces ?? {} };
}

/** Imports a cluster, and insists that the stack passes check and gives the same access. */
export function imported(today: Snapshot, request: Partial<ImportRequest> = {}) {
  const result = tryImport(today, request);
  expect([...result.notes("difference"), ...result.notes("check")]).toEqual([]);
  return result;
}

export function pruned(snapshot: Snapshot): Snapshot {
  const going = new Set(planPrune(snapshot, () => true).deletions.map(({ policy }) => policy));
  return { ...snapshot, policies: snapshot.policies.filter((policy) => !going.has(policy)) };
}

export const old = (...names: string[]) => names.flatMap((name) => oldNamespace(name));

/** A namespace that admits its own pods, under a policy name that is not nsjoin's. */
export function housed(name: string, labels: Record<string, string> = {}): Objects {
  return [namespace(name, labels), policy(`${name}/default`, { ingress: [{ from: [{ podSelector: {} }] }] })];
}

export const labelled = (matchLabels: Record<string, string>) => ({ namespaceSelector: { matchLabels } });
export const numbered = (stem: string, length: number) => Array.from({ length }, (_, i) => `${stem}-${i}`);
