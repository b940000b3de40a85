import pMap from "p-map";
import { unguardedFindings } from "../cluster/checks/guard.ts";
import { type Client, hasStatus, NOT_SERVED } from "../cluster/client/client.ts";
import type { KubeObject, NamespaceObject } from "../kube/objects.ts";
import { collectionPath, NAMESPACES, namespacePath, objectPath } from "../kube/paths.ts";
import type { Problem } from "../stack/config/problem.ts";
import { hubName, OVERRIDE } from "../stack/model/hub-names.ts";
import { CLAIM, isManaged, OWNER } from "../stack/model/labels.ts";
import type { Hub } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";
import { MARKS_POLICY } from "../tenancy/guard/marks.ts";
import { quote, someOf } from "../wording.ts";
import { delivered } from "./embedded.ts";
import { CLUSTER_GROUP, HUB_POLICY, PLACEMENT_BINDING, type Policy, SET_BINDING } from "./objects.ts";

interface HubPreflight {
  readonly problems: Problem[];
  readonly warnings: string[];
  /** What the stack writes: all of its objects but the set bindings that someone else has made. */
  readonly toWrite: KubeObject[];
  /** Those of its objects that exist, as they are. */
  readonly live: KubeObject[];
}

/** Holds a stack's objects against its hub, and changes nothing. The provider would write over any of them. */
export async function hubPreflight(
  objects: readonly KubeObject[],
  { owner, hub }: { owner: string; hub: Hub },
  client: Client,
): Promise<HubPreflight> {
  const result: HubPreflight = { problems: [], warnings: [], toWrite: [], live: [] };
  const refuse = (message: string, ...path: string[]) => result.problems.push({ path: ["hub", ...path], message });
  const namespace = quote(hub.namespace);
  if (!(await client.get(namespacePath(hub.namespace)))) {
    refuse(`The hub has no namespace ${namespace}. Create it first.`, "namespace");
  }
  const cluster = await unless(
    client.get(`/apis/${CLUSTER_GROUP}/v1/managedclusters/${hub.namespace}`),
    403,
    NOT_SERVED,
  );
  if (cluster === 403) result.warnings.push(`This identity may not ask whether ${namespace} is a managed cluster.`);
  if (cluster instanceof Object) {
    refuse(`${namespace} is a managed cluster's namespace, in which the hub deletes Policies.`, "namespace");
  }
  const claimed = await claimedNamespaces(owner, client);
  if (claimed === 403) result.warnings.push("This identity may not list namespaces, to see if the stack holds any.");
  else if (claimed.length > 0) {
    refuse(`This stack holds ${someOf(claimed)} directly, and would delete or release them. Give the hub a new stack.`);
  }

  const read = (object: KubeObject) => unless(client.get<KubeObject>(objectPath(object)), NOT_SERVED);
  const found = await pMap(objects, read, { concurrency: 16 });
  const unserved = new Set(objects.filter((_, index) => found[index] === NOT_SERVED).map(({ kind }) => kind));
  if (unserved.size > 0) refuse(`${quote(client.context)} is no hub: it does not serve ${[...unserved].join(", ")}.`);
  for (const [index, object] of objects.entries()) {
    const live = found[index] === NOT_SERVED ? undefined : found[index];
    const holder = live?.metadata.annotations?.[OWNER];
    const subject = `The ${object.kind} ${hub.namespace}/${object.metadata.name}`;
    if (!live || holder === owner) result.toWrite.push(object);
    // A set's binding bears the set's name, so everyone in the namespace shares it.
    else if (object.kind !== SET_BINDING.kind) {
      refuse(
        `${subject} ${holder ? `belongs to ${quote(holder)}` : "exists and has no owner"}. Remove it, or use another namespace.`,
      );
    }
    if (!live || holder !== owner) continue;
    result.live.push(live);
    // Pulumi compares only the fields that are declared.
    for (const field of ["bindingOverrides", "subFilter"].filter((field) => field in live && !(field in object))) {
      refuse(`${subject} has been given ${field}, which changes where the stack is enforced. Remove that field.`);
    }
  }
  return result;
}

/** A hub's clusters cannot be asked for their guard, so another stack's counts if the same namespace of the hub delivers it. */
export async function guardProblems(stack: Stack, hub: Hub, client: Client): Promise<Problem[]> {
  const findings = unguardedFindings(stack, () => []);
  if (findings.length === 0) return [];
  const policies = await unless(client.list<Policy>(collectionPath(HUB_POLICY, hub.namespace)), NOT_SERVED);
  const others = (policies === NOT_SERVED ? [] : policies).filter(
    (policy) => isManaged(policy) && policy.metadata.annotations?.[OWNER] !== stack.owner,
  );
  if (delivered(others).some(({ metadata }) => metadata.name === MARKS_POLICY)) return [];
  return findings.map(({ message }) => ({ path: ["guard"], message }));
}

/** Whether the stack's enforcing binding is on the hub, whatever its config now says. */
export async function hasOverride(owner: string, hub: Hub, client: Client): Promise<boolean> {
  const metadata = { namespace: hub.namespace, name: hubName(owner, hub.namespace) + OVERRIDE };
  const binding = await unless(client.get<KubeObject>(objectPath({ ...PLACEMENT_BINDING, metadata })), NOT_SERVED);
  return binding instanceof Object && binding.metadata.annotations?.[OWNER] === owner;
}

/** A hub may manage itself, and what it delivers to itself has the owner and no claim. */
async function claimedNamespaces(owner: string, client: Client): Promise<string[] | 403> {
  const namespaces = await unless(client.list<NamespaceObject>(NAMESPACES), 403);
  if (namespaces === 403) return 403;
  return namespaces
    .filter(({ metadata: { annotations } }) => annotations?.[OWNER] === owner && annotations[CLAIM])
    .map(({ metadata }) => metadata.name);
}

/** The answer, or the status of a refusal that is one of these. */
function unless<T, const Status extends number>(request: Promise<T>, ...statuses: Status[]): Promise<T | Status> {
  return request.catch((error) => (hasStatus(error, ...statuses) ? (error.status as Status) : Promise.reject(error)));
}
