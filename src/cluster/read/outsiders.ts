import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath, policiesPath } from "../../kube/paths.ts";
import { type Snapshot, type SnapshotParts, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { Inventory } from "../../sources/inventory.ts";
import { LIFETIME_LABEL } from "../../stack/model/labels.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type Client, ifForbidden } from "../client/client.ts";
import { listPath, servedPolicyKinds } from "./object-reader.ts";

/**
 * What bears on a stack's expectations from outside the stack: its external targets, the namespaces that a `never`
 * names, and the policies of other APIs.
 */
export async function readOutsiders(stack: Stack, client: Client): Promise<Snapshot> {
  if (stack.expect.length === 0) return snapshotOf({});
  const patterns = stack.expect.flatMap(({ from, to, reach }) => (reach === "never" ? [from, to] : []));
  const named = patterns.filter((pattern) => /^[a-z0-9-]+$/.test(pattern));
  // A global namespace gets in without naming its targets, so then those that a pattern takes in matter too.
  if (stack.namespaces.some((namespace) => namespace.global) && named.length < patterns.length) {
    const longLived = await client.list(NAMESPACES, { labelSelector: `${LIFETIME_LABEL}=long-lived`, pageSize: 0 });
    named.push(...longLived.map(({ metadata }) => metadata.name).filter(nameFilter(patterns)));
  }
  const names = new Set([...stack.external, ...named]).difference(new Set(stack.namespaces.map(({ name }) => name)));
  const read = async (name: string) => {
    const namespace = await client.get<NamespaceObject>(namespacePath(name));
    return namespace ? [{ namespace, policies: await client.list<NetworkPolicy>(policiesPath(name)) }] : [];
  };
  const found = (await pMap(names, read, { concurrency: 16 })).flat();
  return snapshotOf({
    ...(await readOtherPolicies(client)),
    namespaces: found.map(({ namespace }) => namespace),
    policies: found.flatMap(({ policies }) => policies),
  });
}

/** A kind that the login may not list is left out. Taken as unknown, it would turn every broken `never` into a warning. */
async function readOtherPolicies(client: Client): Promise<SnapshotParts> {
  const inventory = new Inventory({});
  for (const kind of await servedPolicyKinds(client)) {
    const objects = await client.list(listPath(kind)).catch(ifForbidden([]));
    inventory.add(objects, `context ${client.context} ${kind.plural}`);
  }
  const { otherPolicies, plugin, calico } = inventory.parts();
  return { otherPolicies, plugin, calico };
}
