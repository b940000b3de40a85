import pMap from "p-map";
import { heldOpen, wasIsolated } from "../enforcement/held-open.ts";
import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import { decideMode } from "../model/mode.ts";
import type { Stack } from "../model/stack.ts";
import { snapshotOf } from "../reach/snapshot.ts";
import type { Client } from "./client.ts";
import { policiesPath } from "./paths.ts";

/** Those of a stack's `existing` namespaces that this run leaves open. A stack that enforces makes no request. */
export async function readHeldOpen(
  stack: Stack,
  existing: readonly NamespaceObject[],
  client: Client,
): Promise<string[]> {
  if (decideMode(stack).mode === "enforce") return [];
  const namespaces = existing.filter((namespace) => !wasIsolated(namespace));
  const read = ({ metadata }: NamespaceObject) => client.list<NetworkPolicy>(policiesPath(metadata.name));
  const policies = (await pMap(namespaces, read, { concurrency: 16 })).flat();
  return heldOpen(stack, snapshotOf({ namespaces, policies }));
}
