import { columns, counted, printable, someOf } from "../../wording.ts";
import { type Deletion, isNetworkPolicy, type Kept, type Plan, type Prunable } from "./plan.ts";

const ROWS = 20;

export function policyCount({ length }: readonly unknown[]): string {
  return counted(length, "policy", "policies");
}

/** What would be deleted, by namespace, and what stays and why. */
export function planReport({ deletions, kept }: Plan, all: boolean): string {
  const sections = [deletionTable(deletions, all), keptList("Stale or covered, and left alone", kept, all)];
  return printable(sections.filter(Boolean).join("\n\n"));
}

function deletionTable(deletions: readonly Deletion[], all: boolean): string {
  if (deletions.length === 0) return "Nothing to delete.";
  const proof = `Deleting ${policyCount(deletions)} changes nothing for any existing namespace.`;
  if (all) {
    const rows = deletions.map(({ policy, reason }) => [policy.metadata.namespace, nameOf(policy), reason]);
    return `${columns([["NAMESPACE", "POLICY", "REASON"], ...rows])}\n\n${proof}`;
  }
  const groups = [...Map.groupBy(deletions, ({ policy }) => policy.metadata.namespace)];
  const rows = groups
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, ROWS)
    .map(([namespace, own]) => {
      const stale = own.filter(({ reason }) => reason === "stale").length;
      const names = own.map(({ policy }) => nameOf(policy));
      return [namespace, String(stale), String(own.length - stale), someOf(names, 3)];
    });
  return `${columns([["NAMESPACE", "STALE", "COVERED", "POLICIES"], ...rows])}${rest(groups.length - ROWS)}\n\n${proof}`;
}

export function keptList(title: string, kept: readonly Kept[], all: boolean): string {
  if (kept.length === 0) return "";
  const shown = all ? kept : kept.slice(0, ROWS);
  const lines = shown.map(({ policy, why }) => `\n  ${policy.metadata.namespace}/${nameOf(policy)}  ${why}`);
  return printable(`${title}: ${policyCount(kept)}${lines.join("")}${rest(kept.length - shown.length)}`);
}

function nameOf(policy: Prunable): string {
  return isNetworkPolicy(policy) ? policy.metadata.name : `${policy.metadata.name} (${policy.kind})`;
}

function rest(count: number): string {
  return count > 0 ? `\nand ${count} more (--all lists them)` : "";
}
