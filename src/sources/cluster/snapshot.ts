import {
  API_SERVICE,
  groupOf,
  INGRESS,
  isPolicyKind,
  type Kind,
  LIMIT_KINDS,
  NAMESPACE,
  NODE,
  OTHER_POLICY_GROUPS,
  POLICY,
  SERVICE,
  WEBHOOK_KINDS,
  WORKLOAD_KINDS,
} from "../../kube/kinds.ts";
import type { Caveat, SnapshotParts } from "../../reach/snapshot.ts";
import { Inventory, type ReadOptions } from "../inventory.ts";
import { type Client, hasStatus } from "./client.ts";

export interface ClusterReadOptions extends ReadOptions {
  /** Whether to read ResourceQuotas and LimitRanges, if the login may. */
  readonly limits?: boolean;
  /** Whether to read Services, Ingresses, webhooks, nodes and the API server's endpoints, if the login may. */
  readonly services?: boolean;
}

/** A log gets a line of progress for each this many objects, where a terminal gets one for each page. */
const LOG_EVERY = 5000;

const API_SERVER_ENDPOINTS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";

/** Lists what bears on reach, page by page. A list that fails is an error, unless its kind is optional and forbidden. */
export async function readCluster(client: Client, options: ClusterReadOptions): Promise<SnapshotParts> {
  const inventory = new Inventory(options);
  const forbidden: string[] = [];
  const tolerate = (kind: string) => (error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    forbidden.push(kind);
  };
  const add = async (kind: Kind) => inventory.add(await list(client, kind), `context ${client.context} ${kind.plural}`);

  for (const kind of [POLICY, ...(await otherPolicyKinds(client))]) await add(kind);
  for (const kind of options.workloads === true ? WORKLOAD_KINDS : []) await add(kind);
  const optional = [
    ...(options.workloads === "if-allowed" ? WORKLOAD_KINDS : []),
    ...(options.limits ? LIMIT_KINDS : []),
    ...(options.services ? [SERVICE, INGRESS, ...WEBHOOK_KINDS, API_SERVICE, NODE] : []),
  ];
  for (const kind of optional) await add(kind).catch(tolerate(kind.kind));
  if (options.services) {
    const endpoints = await client.get(API_SERVER_ENDPOINTS).catch(tolerate("EndpointSlice"));
    inventory.add(endpoints ?? null, `context ${client.context} endpointslices`);
  }
  // Namespaces come last, so that one made meanwhile is not missing beside the policies that name it.
  await add(NAMESPACE);

  const parts = inventory.parts();
  const message = "This login may not list some kinds of object, so whatever depends on them is not judged";
  const unread: Caveat[] = forbidden.length > 0 ? [{ kind: "input", message, subjects: forbidden }] : [];
  return { ...parts, forbidden, unjudged: [...(parts.unjudged ?? []), ...unread] };
}

async function list(client: Client, { apiVersion, plural }: Kind): Promise<unknown[]> {
  const progress = (count: number) => `Reading ${client.context}: ${count} ${plural}`;
  const onPage = (count: number) => {
    if (process.stderr.isTTY) process.stderr.write(`${progress(count)}\r`);
    else if (count > 0 && count % LOG_EVERY === 0) console.error(`${progress(count)} so far`);
  };
  const objects = await client.list(`${groupOf(apiVersion) ? "/apis" : "/api"}/${apiVersion}/${plural}`, { onPage });
  console.error(progress(objects.length));
  return objects;
}

interface Groups {
  readonly groups: { readonly name: string; readonly versions: { readonly groupVersion: string }[] }[];
}

interface Resources {
  readonly resources: { readonly name: string; readonly kind: string }[];
}

/** Asks the server what it serves, since the versions of these APIs vary. */
async function otherPolicyKinds(client: Client): Promise<Kind[]> {
  const { groups } = await client.request<Groups>("GET", "/apis");
  const kinds = new Map<string, Kind>();
  for (const { name: group, versions } of groups.filter(({ name }) => OTHER_POLICY_GROUPS.includes(name))) {
    for (const { groupVersion: apiVersion } of versions) {
      const { resources } = await client.request<Resources>("GET", `/apis/${apiVersion}`);
      for (const { name: plural, kind } of resources) {
        const isSubresource = plural.includes("/");
        if (isPolicyKind(kind) && !isSubresource) kinds.set(`${group} ${kind}`, { apiVersion, kind, plural });
      }
    }
  }
  return [...kinds.values()];
}
