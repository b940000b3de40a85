import type { NamespaceObject, ObjectMeta } from "../../kube/objects.ts";
import { objectPath } from "../../kube/paths.ts";
import { RBAC_VERSION } from "../../kube/rbac.ts";
import type { Client } from "../../sources/cluster/client.ts";
import { PROJECT_LABEL } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import { CREATOR_ID, PROJECT_ID } from "../../stack/model/rancher-ids.ts";

type Marks = Pick<ObjectMeta, "labels" | "annotations">;

/** What a namespace must lose for the sake of its project, or of having left one. */
export interface Shed {
  /** The project whose binding goes. */
  readonly project?: string;
  readonly labels: string[];
  readonly annotations: string[];
}

/** Membership of a Rancher project that was not nsjoin's doing is left alone. */
export function metadataToRemove(live: Marks, wanted: Marks): Shed {
  const [was, willBe] = [live, wanted].map(({ labels }) => labels?.[PROJECT_LABEL]);
  const [wasOnRancher, willBeOnRancher] = [live, wanted].map(({ annotations }) => annotations?.[PROJECT_ID]);
  const leaves = was !== undefined && was !== willBe;
  const leavesRancher = was && wasOnRancher && wasOnRancher !== willBeOnRancher ? [PROJECT_ID] : [];
  const diesWithProject = willBe && willBeOnRancher && live.annotations?.[CREATOR_ID] !== undefined;
  return {
    project: leaves ? was : undefined,
    labels: [...(leaves ? [PROJECT_LABEL] : []), ...leavesRancher],
    annotations: [...leavesRancher, ...(diesWithProject ? [CREATOR_ID] : [])],
  };
}

export function hasMetadataToRemove(live: NamespaceObject, wanted: Marks): boolean {
  const { labels, annotations } = metadataToRemove(live.metadata, wanted);
  return labels.length + annotations.length > 0;
}

/** Comes before the label goes, so that a run that dies in between is finished by the next. */
export async function unbind(client: Client, namespace: string, { project }: Shed): Promise<void> {
  if (!project) return;
  const metadata = { namespace, name: projectObjectName(project) };
  await client.delete(objectPath({ apiVersion: RBAC_VERSION, kind: "RoleBinding", metadata }));
}
