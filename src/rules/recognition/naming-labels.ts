import { NAME_LABEL } from "../../kube/selector.ts";
import type { SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";

/** The labels by which people name a namespace in any cluster. The first is the only one that cannot be forged. */
export const NAMING_LABELS: readonly string[] = [NAME_LABEL, "name", "networking/name"];

const SAYS_NAMESPACE = /(^|[/._-])(namespace|ns)([._-]?name)?$/i;

/**
 * The labels that name a namespace in this cluster: the usual ones, and each label whose value is the bearer's own name
 * on more than two thirds of its bearers. One bearer could be chance, so it takes two unless the key says "namespace".
 */
export function namingLabelsOf(namespaces: Iterable<SnapshotNamespace>): string[] {
  const counts = new Map<string, { bearers: number; selfNamed: number }>();
  for (const { name, labels } of namespaces) {
    for (const [key, value] of Object.entries(labels)) {
      const { bearers, selfNamed } = counts.get(key) ?? { bearers: 0, selfNamed: 0 };
      counts.set(key, { bearers: bearers + 1, selfNamed: selfNamed + Number(value === name) });
    }
  }
  const found = [...counts]
    .filter(([key, { selfNamed }]) => selfNamed >= (SAYS_NAMESPACE.test(key) ? 1 : 2))
    .filter(([, { bearers, selfNamed }]) => selfNamed * 3 > bearers * 2)
    .map(([key]) => key);
  return [...new Set([...NAMING_LABELS, ...found.sort()])];
}
