import pMap from "p-map";
import { LIMIT_KINDS, POLICY } from "../kube/kinds.ts";
import type { KubeObject, NamespaceObject } from "../kube/objects.ts";
import { collectionPath, NAMESPACES, namespacePath, objectPath } from "../kube/paths.ts";
import { RBAC_VERSION, type RoleBinding } from "../kube/rbac.ts";
import type { Problem } from "../stack/config/problem.ts";
import { isUnownedPreview, recordedExpiry } from "../stack/lifecycle/expired.ts";
import { isJoinPolicyName, joinedGates } from "../stack/lifecycle/granted-contents.ts";
import { ALL_REVOKED } from "../stack/lifecycle/grants.ts";
import { ownerOf } from "../stack/lifecycle/ownership.ts";
import * as keys from "../stack/model/labels.ts";
import { isNsjoinsOwn, PROJECT_PREFIX, projectObjectName } from "../stack/model/names.ts";
import { PROJECT_ID } from "../stack/model/rancher-ids.ts";
import type { Stack } from "../stack/model/stack.ts";
import { counted, quote, someOf } from "../wording.ts";
import { readGuard } from "./checks/guard.ts";
import { type Client, ifForbidden } from "./client/client.ts";
import { MANAGED_SELECTOR, nulls } from "./contents/objects.ts";

/** Leaving nsjoin: a stack lets go of its namespaces, and every connection that worked goes on working. */

const CLUSTER_ROLE = { apiVersion: RBAC_VERSION, kind: "ClusterRole" };

/** These describe a namespace's access. Other stacks, the guard and a later import read them, so they stay. */
const KEPT_ANNOTATIONS = [keys.GATES, keys.CONSENT, keys.INSIDE, keys.ISOLATE, keys.CONTACT, ALL_REVOKED];

/** Whether a stack may eject, and what its user must know beforehand. It changes nothing. */
export async function ejectVerdict(stack: Stack, client: Client): Promise<{ problems: Problem[]; warnings: string[] }> {
  const [all, guard, roles] = await Promise.all([
    client.list<NamespaceObject>(NAMESPACES),
    readGuard(client),
    client.list(collectionPath(CLUSTER_ROLE), { labelSelector: keys.PROJECT_LABEL }).catch(ifForbidden([])),
  ]);
  const live = all.filter(({ metadata }) => !metadata.deletionTimestamp && !isNsjoinsOwn(metadata.name));
  const own = live.filter((it) => ownerOf(it) === stack.owner);
  const others = live.filter((it) => (ownerOf(it) ?? stack.owner) !== stack.owner);
  const holdsGuard = "owner" in guard && guard.owner === stack.owner;
  const projects = [...new Set(roles.filter((role) => markedOwner(role) === stack.owner).map(projectOf))];
  const members = others.filter((it) => projects.includes(projectOf(it)));
  const stacks = (some: KubeObject[]) => someOf([...new Set(some.map((it) => quote(markedOwner(it))))]);
  const refusals = [
    holdsGuard &&
      others.length > 0 &&
      `This stack's guard also protects ${stacks(others)}. Eject or destroy those stacks first. ` +
        "Or move the guard: apply this stack with nsjoin:guard: false, and then one of those with nsjoin:guard: true.",
    members.length > 0 &&
      `${stacks(members)} still uses this stack's projects, in ${someOf(members.map(nameOf))}. Eject or destroy that first.`,
  ];

  const unswept = holdsGuard ? live.filter((it) => ownerOf(it) === stack.owner || isUnownedPreview(it)) : [];
  const timed = unswept.flatMap((namespace) =>
    joinedGates({ namespace })
      .filter((gate) => recordedExpiry(namespace, gate))
      .map(({ target, gate }) => `${nameOf(namespace)} to ${target}/${gate}`),
  );
  const expiring = own.filter(
    ({ metadata: { annotations = {} } }) => keys.TTL in annotations || keys.EXPIRES in annotations,
  );
  const gates = unswept.filter(({ metadata }) => metadata.annotations?.[keys.GATES]).map(nameOf);
  const warnings = [
    own.length > 0 &&
      `Ejecting ${counted(own.length, "namespace")}: ${someOf(own.map(nameOf))}. Whatever Pulumi's plan calls it, ` +
        "each keeps its workloads, policies and joins, as plain objects that nothing repairs.",
    holdsGuard &&
      `No longer guarded: whoever can label a namespace can make it global${gates.length > 0 ? `, or join the gates of ${someOf(gates)} whatever allow says` : ""}. ` +
        "Whoever can write network policies can edit or delete the default policies, and admit anyone.",
    projects.length > 0 &&
      `These projects' logins and roles end, so give their users other rights first: ${someOf(projects)}.`,
    timed.length > 0 && `No sweep will end these joins, so they last until you remove their labels: ${someOf(timed)}.`,
    expiring.length > 0 && `These no longer expire: ${someOf(expiring.map(nameOf))}.`,
    stack.rancher &&
      projects.length > 0 &&
      "The namespaces leave their Rancher Projects, and lose the access that Rancher gives a Project's members to each other.",
  ];
  return {
    problems: refusals.flatMap((message) => (message ? { path: ["eject"], message } : [])),
    warnings: warnings.filter((warning) => typeof warning === "string"),
  };
}

/** Makes a namespace and its contents plain objects. The owner goes last, so that a rerun finishes. */
export async function ejectNamespace(client: Client, live: NamespaceObject): Promise<void> {
  const { name, resourceVersion } = live.metadata;
  const managed = <T extends KubeObject>(kind: { apiVersion: string; kind: string }) =>
    client.list<T>(collectionPath(kind, name), { labelSelector: MANAGED_SELECTOR }).catch(ifForbidden<T[]>([]));
  const disown = (object: KubeObject) => client.patch(objectPath(object), { metadata: ownershipPatch(object) });
  const hasProject = projectOf(live) !== "";
  const losesProject = hasProject && (await goesWith(client, projectOf(live), live));

  for (const binding of hasProject
    ? await managed<RoleBinding>({ apiVersion: RBAC_VERSION, kind: "RoleBinding" })
    : []) {
    // A binding of another stack's project stays in that project's care.
    if (!(await goesWith(client, projectOf(binding), live))) continue;
    const names = [
      binding.roleRef.name,
      ...(binding.subjects ?? []).map((it) => ("namespace" in it ? it.namespace : "")),
    ];
    // Whoever made a role or an account of the same name later would get what such a binding grants.
    if (names.some((it) => it?.startsWith(PROJECT_PREFIX))) await client.delete(objectPath(binding));
    else await disown(binding);
  }
  // If another stack's sweep is to end a join, it must still know the join's policies.
  const timed = joinedGates({ namespace: live }).filter((gate) => recordedExpiry(live, gate));
  const isTimed = ({ metadata }: KubeObject) => timed.some((gate) => isJoinPolicyName(metadata.name, gate));
  const contents = (await Promise.all([POLICY, ...LIMIT_KINDS].map((kind) => managed(kind)))).flat();
  await pMap(
    contents.filter((object) => !isTimed(object)),
    disown,
    { concurrency: 8 },
  );
  const { labels, annotations } = ownershipPatch(live);
  const rancher = losesProject && { [PROJECT_ID]: null };
  await client.patch(namespacePath(name), {
    metadata: { resourceVersion, labels: { ...labels, ...rancher }, annotations: { ...annotations, ...rancher } },
  });
}

/** Whether a project is of the stack that owns this namespace, or is gone already. */
async function goesWith(client: Client, project: string, namespace: NamespaceObject): Promise<boolean> {
  const path = objectPath({ ...CLUSTER_ROLE, metadata: { name: projectObjectName(project) } });
  const role = await client.get<KubeObject>(path).catch(ifForbidden(null));
  return role === undefined || (role !== null && markedOwner(role) === markedOwner(namespace));
}

/** An object as an eject leaves it. */
export function withoutOwnership<T extends KubeObject>(object: T): T {
  const patch = ownershipPatch(object);
  const rest = (field: "labels" | "annotations") =>
    Object.fromEntries(Object.entries(object.metadata[field] ?? {}).filter(([key]) => !(key in patch[field])));
  return { ...object, metadata: { ...object.metadata, labels: rest("labels"), annotations: rest("annotations") } };
}

function ownershipPatch({ metadata: { labels = {}, annotations = {} } }: KubeObject) {
  const isMark = (key: string) => /^(nsjoin\/|pulumi\.com\/)/.test(key) && !KEPT_ANNOTATIONS.includes(key);
  return {
    labels: nulls([keys.MANAGED_BY_LABEL, keys.PROJECT_LABEL].filter((key) => key in labels)),
    annotations: nulls(Object.keys(annotations).filter(isMark)),
  };
}

function nameOf({ metadata }: KubeObject): string {
  return metadata.name;
}

function markedOwner({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[keys.OWNER];
}

function projectOf({ metadata }: KubeObject): string {
  return metadata.labels?.[keys.PROJECT_LABEL] ?? "";
}
