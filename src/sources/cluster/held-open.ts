import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { policiesPath } from "../../kube/paths.ts";
import { heldOpen, wasIsolated } from "../../reach/held-open.ts";
import { snapshotOf } from "../../reach/snapshot.ts";
import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { Client } from "./client.ts";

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
