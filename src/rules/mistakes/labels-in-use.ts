import { distance } from "fastest-levenshtein";
import type { LabelSelector, Labels } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { quote } from "../../wording.ts";

/** Among more values than this, a near miss is likelier to be chance than a slip. */
const MOST_VALUES_FOR_TYPOS = 200;

/** The labels of some pods or namespaces, from which to guess what a selector that matches none of them meant. */
export class LabelsInUse {
  readonly #valuesByKey = new Map<string, Set<string>>();
  readonly #keyByValue = new Map<string, string>();

  constructor(bearers: readonly Labels[]) {
    for (const [key, value] of bearers.flatMap((labels) => Object.entries(labels))) {
      this.#valuesByKey.set(key, (this.#valuesByKey.get(key) ?? new Set()).add(value));
      if (!this.#keyByValue.has(value)) this.#keyByValue.set(value, key);
    }
  }

  /** ` Did you mean …?` if a label has the selector's value under another key, or nearly its value. Otherwise nothing. */
  hint(selector: LabelSelector | undefined): string {
    for (const { key, operator, values = [] } of requirements(selector)) {
      const [value] = values;
      const known = this.#valuesByKey.get(key) ?? new Set();
      if (operator !== "In" || !value || known.has(value) || /^(true|false|enabled|yes)$/.test(value)) continue;
      const otherKey = this.#keyByValue.get(value);
      if (otherKey) return ` Did you mean ${otherKey}: ${quote(value)}?`;
      // Short values resemble each other by chance, and those with a number are siblings, such as team-1 and team-2.
      if (value.length <= 4 || /\d/.test(value) || known.size > MOST_VALUES_FOR_TYPOS) continue;
      const near = known.values().find((other) => distance(value, other) <= 2);
      if (near) return ` Did you mean ${key}: ${quote(near)}?`;
    }
    return "";
  }
}
