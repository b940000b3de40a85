import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { isUnownedPreview } from "../../stack/lifecycle/expired.ts";
import { MANAGED, PART } from "../../stack/model/labels.ts";
import { isSystemPeersName } from "../default-policies.ts";

/** Helm replaces the managed-by label of what `render --unowned` prints. This restores it on nsjoin's own policies. */
export function withRenderedAsManaged(snapshot: Snapshot): Snapshot {
  const policies = snapshot.policies.map((policy) => {
    const { metadata } = policy;
    const home = snapshot.namespaces.get(metadata.namespace)?.object;
    const isOwn = isSystemPeersName(metadata.name) || metadata.annotations?.[PART] !== undefined;
    return home && isOwn && isUnownedPreview(home)
      ? { ...policy, metadata: { ...metadata, labels: { ...metadata.labels, ...MANAGED } } }
      : policy;
  });
  return { ...snapshot, policies };
}
