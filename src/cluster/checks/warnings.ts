import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { policiesPath } from "../../kube/paths.ts";
import { deadline } from "../../stack/lifecycle/expired.ts";
import { fateOnLeaving, leavingNamespaces } from "../../stack/lifecycle/leaving.ts";
import { mustBeKept } from "../../stack/lifecycle/ownership.ts";
import { closingVerdicts, type LiveCluster, PEER_RISK, stackClosingGates } from "../../stack/lifecycle/refusals.ts";
import { namespaceObject, selectedTargets } from "../../stack/manifests/stack.ts";
import { aftermath, type Survivor } from "../../stack/model/cuts.ts";
import {
  advertisedGates,
  GLOBAL_LABEL,
  isManaged,
  KEEP_NAMESPACE,
  parseGateLabel,
  TARGET_LABEL,
} from "../../stack/model/labels.ts";
import { DEFAULT_DENY } from "../../stack/model/names.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { someOf } from "../../wording.ts";
import type { Client } from "../client/client.ts";

/** What a run will do that its reader may not expect, and that Pulumi's own plan does not say. */
export function applyWarnings(stack: Stack, cluster: LiveCluster, now: number): string[] {
  const liveOf = (name: string) => cluster.namespaces.get(name)?.object;
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const closing = new Set(stackClosingGates(stack, cluster).map(({ id }) => id));
  const isolated = new Set(
    cluster.policies
      .filter((it) => isManaged(it) && it.metadata.name === DEFAULT_DENY)
      .map((it) => it.metadata.namespace),
  );
  const selected = selectedTargets(stack);
  const expired = stack.namespaces.filter((namespace) => isExpired(namespace, stack, liveOf(namespace.name), now));
  return [
    ...stack.namespaces.flatMap((it) => namespaceWarnings(it, liveOf(it.name), isolated.has(it.name))),
    ...(expired.length > 0
      ? [`Expired, and still declared: ${someOf(expired.map(({ name }) => name))}. Remove or extend each of them.`]
      : []),
    ...closingVerdicts(stack, cluster)
      .filter(({ isAccepted }) => isAccepted)
      .map(({ message }) => message),
    ...stack.closeGates
      .filter((id) => !closing.has(id))
      .map((id) => `The gate ${id} is not closing. Remove it from closeGates, or it will excuse a later change.`),
    ...stack.systemPeers
      .filter(({ namespace }) => !declared.has(namespace) && !liveOf(namespace))
      .map(({ namespace }) => `The system peer "${namespace}" does not exist, and ${PEER_RISK}`),
    ...[...(stack.targetMarks ?? [])]
      .filter(([name, mark]) => mark === null && selected.has(name))
      .map(
        ([name]) =>
          `"${name}" has no ${TARGET_LABEL} label yet, so joins to it rest on its name. Apply its stack, and then this one again.`,
      ),
    ...departureWarnings(leavingNamespaces(stack, cluster)),
  ];
}

function namespaceWarnings(namespace: Namespace, live: NamespaceObject | undefined, isIsolated: boolean): string[] {
  const { name } = namespace;
  const { labels, annotations } = live?.metadata ?? {};
  const warnings = namespace.lapsedJoins.map(
    ({ to, gate, expires }) => `The join of "${name}" to ${to}/${gate} expired on ${expires}, so it is not applied.`,
  );
  if (labels?.[GLOBAL_LABEL] === "true" && !namespace.global) {
    warnings.push(`"${name}" will stop being global. To keep ${GLOBAL_LABEL}, write global: true.`);
  }
  if (namespace.reclaim === "delete" && mustBeKept(annotations)) {
    warnings.push(`"${name}" is annotated ${KEEP_NAMESPACE}, so it will be retained and never deleted.`);
  }
  if (!namespace.isolate && namespace.reopen && isIsolated) {
    warnings.push(`"${name}" will be reopened. Its policies will be deleted, so that every namespace can reach it.`);
  }
  return warnings;
}

function isExpired(namespace: Namespace, stack: Stack, live: NamespaceObject | undefined, now: number): boolean {
  if (!namespace.expires && !namespace.ttl) return false;
  const declared = namespaceObject(namespace, stack);
  const creationTimestamp = live?.metadata.creationTimestamp ?? new Date(now).toISOString();
  return deadline({ ...declared, metadata: { ...declared.metadata, creationTimestamp } }) <= now;
}

/** A program cannot see the state, so it cannot tell a removal from a namespace that the state has lost. */
function departureWarnings(leaving: NamespaceObject[]): string[] {
  if (leaving.length === 0) return [];
  const outcomes = [...Map.groupBy(leaving, (live) => fateOnLeaving(live).detail)].map(
    ([detail, alike]) => `  ${someOf(alike.map(({ metadata }) => metadata.name))}: ${detail}.`,
  );
  const lost =
    "If neither Pulumi's plan nor a warning below lists one of them, nothing happens to it: declare it again, apply, and then remove it.";
  return [["Leaving the stack:", ...outcomes, lost].join("\n")];
}

/** Names the connections that a run cuts between namespaces that survive it, because one of them leaves the stack. */
export async function cutWarnings(stack: Stack, cluster: LiveCluster, client: Client): Promise<string[]> {
  if (stack.eject) return [];
  // A namespace on offer stays as it is until the other stack takes it.
  const leaving = leavingNamespaces(stack, cluster).filter((live) => fateOnLeaving(live).action !== "handed-over");
  const deleted = new Set(
    leaving.filter((live) => fateOnLeaving(live).action === "deleted").map(({ metadata }) => metadata.name),
  );
  const retained = new Set(leaving.map(({ metadata }) => metadata.name).filter((name) => !deleted.has(name)));
  if (retained.size === 0) return [];

  const objectOf = (name: string) => cluster.namespaces.get(name)?.object;
  const survivor = async ({ metadata: { name, labels = {} } }: NamespaceObject): Promise<Survivor> => ({
    name,
    losesGlobal: retained.has(name) && labels[GLOBAL_LABEL] === "true",
    endingJoins: Object.entries(labels).flatMap(([key, direction]) => {
      const { target: to = "", gate = "" } = parseGateLabel(key) ?? {};
      const isOpen = advertisedGates(objectOf(to)?.metadata.annotations).includes(gate);
      if (!isOpen || deleted.has(to) || !(retained.has(name) || retained.has(to))) return [];
      if (direction !== "outbound" && direction !== "inbound" && direction !== "both") return [];
      return { to, through: `gate ${to}/${gate}`, direction };
    }),
    ingress: retained.has(name)
      ? (await client.list<NetworkPolicy>(policiesPath(name))).flatMap(({ spec }) => spec.ingress ?? [])
      : [],
  });
  const surviving = [...cluster.namespaces.values()]
    .flatMap(({ object }) => object ?? [])
    .filter(({ metadata }) => !deleted.has(metadata.name) && !metadata.deletionTimestamp);
  const { cut, stillExposed } = aftermath(await pMap(surviving, survivor, { concurrency: 32 }));

  const section = (title: string, entries: Record<string, string>) => {
    const lines = Object.entries(entries).map(([key, words]) => `  ${key}: ${words}`);
    return lines.length > 0 ? [[title, ...lines].join("\n")] : [];
  };
  return [
    ...section("This run cuts these connections, although both ends go on running:", cut),
    ...section("These namespaces leave the stack, and stay exposed to the outside:", stillExposed),
  ];
}
