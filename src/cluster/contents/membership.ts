import type { NamespaceObject, ObjectMeta } from "../../kube/objects.ts";
import { collectionPath } from "../../kube/paths.ts";
import { RBAC_VERSION, type RoleBinding } from "../../kube/rbac.ts";
import { PROJECT_LABEL } from "../../stack/model/labels.ts";
import { CREATOR_ID, PROJECT_ID } from "../../stack/model/rancher-ids.ts";
import type { Client } from "../client/client.ts";
import { deleteObjects, MANAGED_SELECTOR } from "./objects.ts";

type Metadata = Pick<ObjectMeta, "labels" | "annotations">;

/** What a namespace must lose for the sake of its project, or of having left one. */
interface MetadataToRemove {
  readonly labels: string[];
  readonly annotations: string[];
}

/** Membership of a Rancher project that was not nsjoin's doing is left alone. */
export function metadataToRemove(live: Metadata, wanted: Metadata): MetadataToRemove {
  const [was, willBe] = [live, wanted].map(({ labels }) => labels?.[PROJECT_LABEL]);
  const [wasOnRancher, willBeOnRancher] = [live, wanted].map(({ annotations }) => annotations?.[PROJECT_ID]);
  const leaves = was !== undefined && was !== willBe;
  const leavesRancher = was && wasOnRancher && wasOnRancher !== willBeOnRancher ? [PROJECT_ID] : [];
  const diesWithProject = willBe && willBeOnRancher && live.annotations?.[CREATOR_ID] !== undefined;
  return {
    labels: [...(leaves ? [PROJECT_LABEL] : []), ...leavesRancher],
    annotations: [...leavesRancher, ...(diesWithProject ? [CREATOR_ID] : [])],
  };
}

export function hasMetadataToRemove(live: NamespaceObject, wanted: Metadata): boolean {
  const { labels, annotations } = metadataToRemove(live.metadata, wanted);
  return labels.length + annotations.length > 0;
}

/** The RoleBindings by which nsjoin has given projects their roles in a namespace. */
export function projectBindings(client: Client, namespace?: string): Promise<RoleBinding[]> {
  const path = collectionPath({ apiVersion: RBAC_VERSION, kind: "RoleBinding" }, namespace);
  return client.list(path, { labelSelector: `${MANAGED_SELECTOR},${PROJECT_LABEL}` });
}

/** Call this before removing the project label. The label is how a rerun knows that bindings may be left. */
export async function removeBindings(client: Client, namespace: string, except: readonly string[] = []) {
  const bindings = await projectBindings(client, namespace);
  await deleteObjects(
    client,
    bindings.filter(({ metadata }) => !except.includes(metadata.name)),
  );
}
