import type { NamespaceObject } from "../../../kube/objects.ts";
import type { Client } from "../../../sources/cluster/client.ts";
import type { Contents } from "../../../stack/lifecycle/drift.ts";
import { hasSameOwner, planConvergence } from "../converge.ts";
import { forcedContents } from "../field-managers.ts";
import { listNamespaces, surveyContents } from "../live-contents.ts";
import { hasMetadataToRemove } from "../membership.ts";
import type { DeclaredNamespace } from "../packed-namespaces.ts";
import { isHeld } from "../take.ts";
import type { Held, HeldNamespace } from "./held.ts";

/** The cluster at one moment. It says which namespaces need work, and each of those is read again before any write. */
export interface Survey {
  /** Every namespace that has a lifetime, whoever owns it. */
  readonly namespaces: ReadonlyMap<string, NamespaceObject>;
  /** The contents of the namespaces that the state records. */
  readonly contents: ReadonlyMap<string, Contents>;
}

export async function survey(client: Client, held: Held): Promise<Survey> {
  const namespaces = await listNamespaces(client);
  const declared = Array.from(held.values(), ({ declared }) => declared);
  return { namespaces, contents: await surveyContents(client, declared, namespaces) };
}

/** What an update would do to a namespace that the state records. `repairs` are the steps that undo changes by hand. */
export function findWork(
  { declared: earlier, uid, claim }: HeldNamespace,
  wanted: DeclaredNamespace,
  live: Contents | undefined,
  owner: string,
): { hasWork: boolean; repairs: string[] } {
  if (!live) return { hasWork: true, repairs: ["restore the namespace"] };
  if (live.namespace.metadata.uid !== uid || !isHeld(live.namespace, claim, owner) || !hasSameOwner(live, wanted)) {
    return { hasWork: true, repairs: ["claim the namespace again"] };
  }
  const { all, repairs } = planConvergence(live, forcedContents(wanted), forcedContents(earlier));
  return { hasWork: all.length > 0 || hasMetadataToRemove(live.namespace, wanted.namespace.metadata), repairs };
}
