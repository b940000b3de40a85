import type { Source } from "../cluster/read/source.ts";
import { notJudged } from "../reach/snapshot/gaps.ts";
import type { Caveat } from "../reach/snapshot/snapshot.ts";
import type { Finding } from "../stack/model/finding.ts";
import { columns, printable, someOf } from "../wording.ts";

/** Makes one result of the audits of a repository's clusters. What is the same in several of them is said once. */

interface Audited {
  readonly source: Source;
  readonly findings: readonly Finding[];
}

/** Each item once, with the clusters that have it. A lone cluster's items stay as they are. */
export function acrossClusters<Item extends object, Each extends Audited>(
  audited: readonly Each[],
  itemsOf: (each: Each) => readonly Item[],
): (Item & { readonly clusters?: string[] })[] {
  if (audited.length === 1) return audited.flatMap(itemsOf);
  const all = audited.flatMap((each) => itemsOf(each).map((item) => ({ item, cluster: each.source.cluster ?? "" })));
  return [...Map.groupBy(all, ({ item }) => JSON.stringify(item)).values()].map((same) => ({
    ...(same[0]?.item as Item),
    clusters: [...new Set(same.map(({ cluster }) => cluster))],
  }));
}

/** For the formats that have no field for a finding's clusters. */
export function withClustersInWords(finding: Finding & { readonly clusters?: string[] }, total: number): Finding {
  const { clusters, message } = finding;
  if (!clusters) return finding;
  return { ...finding, message: `In ${clusters.length === total ? "every cluster" : someOf(clusters, 3)}: ${message}` };
}

export function clustersTable(audited: readonly Audited[]): string {
  if (audited.length === 1) return "";
  const rows = audited.map(({ source: { cluster = "", snapshot }, findings }) => {
    const others = snapshot.otherPolicies.filter(({ sortedWith }) => sortedWith !== "unseen");
    const policies = snapshot.policies.length + new Set(others.map(({ kind, name }) => `${kind} ${name}`)).size;
    return [cluster, ...[snapshot.namespaces.size, policies, findings.length, notJudged(snapshot).length].map(String)];
  });
  const table = columns([["CLUSTER", "NAMESPACES", "POLICIES", "FINDINGS", "NOT JUDGED"], ...rows]);
  return printable(
    `The files describe ${audited.length} clusters, each judged apart. --context chooses one.\n\n${table}\n\n`,
  );
}

export function mergedCaveats(caveats: readonly Caveat[]): Caveat[] {
  return [...Map.groupBy(caveats, ({ message }) => message).values()].map((same) => ({
    ...(same[0] as Caveat),
    subjects: [...new Set(same.flatMap(({ subjects }) => subjects))],
  }));
}
