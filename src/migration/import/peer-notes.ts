import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { namespaceKeys, peersOf } from "../../reach/evaluator/openings.ts";
import { missedNamespaceFindings } from "../../rules/audit/policy-findings.ts";
import { isOpenEnded, type NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { counted, quote } from "../../wording.ts";
import type { NamespaceDraft } from "./namespace-draft.ts";
import { type Note, note } from "./notes.ts";
import type { Survey } from "./survey.ts";

/** Says where the config, though it gives today's access, does not say what the old policies seemed to say. */

/** The peers of a policy that select nothing today, and the namespaces that get in under another's name. */
export function peerNotes(policy: NetworkPolicy, { directory, isTrusted }: Survey): Note[] {
  const peers = peersOf(policy).filter((peer) => !isTrusted(peer));
  const missed = missedNamespaceFindings(policy, directory);
  const messages = [
    ...peers.flatMap((peer) => [...idlePeerMessages(peer, directory), ...aliasMessages(peer, directory)]),
    ...missed.map(({ message }) => `${message} It gets no access.`),
  ];
  return [...new Set(messages)].map((message) => note("review", policy.metadata, message));
}

function idlePeerMessages(peer: Peer, directory: NamespaceDirectory): string[] {
  const dead = directory.dead(peer);
  if (dead.length > 0) return dead.map((name) => `It names ${quote(name)}, which is gone and is not imported.`);
  const isKept = !peer.namespaceSelector || isOpenEnded(peer);
  if (isKept || directory.selected(peer).length > 0 || directory.missed(peer).length > 0) return [];
  const labels = requirements(peer.namespaceSelector).map(({ key, operator, values = [] }) =>
    operator === "In" ? `${key}=${values}` : [key, operator, ...values].join(" "),
  );
  return [`Its peer for ${labels.join(", ")} selects no namespace today, and is not imported.`];
}

function aliasMessages(peer: Peer, directory: NamespaceDirectory): string[] {
  const { key = NAME_LABEL, names = [] } = directory.naming(peer) ?? {};
  return directory
    .members(peer)
    .filter(({ name, labels }) => !names.includes(name) && directory.has(labels[key] ?? ""))
    .map(({ name, labels }) => `${quote(name)} keeps the access that it gets by its label ${key}=${labels[key]}.`);
}

/** One note for each label whose selectors the config replaces with today's bearers. */
export function pinnedLabelNotes(
  { allowances, isTrusted }: Survey,
  unchanged: ReadonlySet<Peer>,
  notIsolated: ReadonlySet<string>,
): Note[] {
  const uses = [...allowances.values()].flat().flatMap(({ policy, peer, end }) => {
    if (end.kind !== "namespace" || !peer || unchanged.has(peer) || isTrusted(peer)) return [];
    if (notIsolated.has(policy.metadata.namespace)) return [];
    const keys = namespaceKeys(peer);
    return keys.filter((key) => key !== NAME_LABEL).map((key) => ({ key, policy, bearer: end.name }));
  });
  return [...Map.groupBy(uses, ({ key }) => key)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([name, own]) => {
      const policies = counted(new Set(own.map(({ policy }) => policy)).size, "policy", "policies");
      const bearers = counted(new Set(own.map(({ bearer }) => bearer)).size, "bearer");
      const message = `Pinned to today's ${bearers}, in ${policies}. A later bearer no longer gets in.`;
      return note("pinned", { namespace: "", name }, message);
    });
}

export function idleGateNotes(drafts: ReadonlyMap<string, NamespaceDraft>): Note[] {
  const joins = [...drafts.values()].flatMap((draft) => [...draft.joins.values()]);
  return [...Map.groupBy(joins, ({ to, gate }) => `${to}/${gate}`).values()].flatMap(([first, ...others]) => {
    if (!first || [first, ...others].some(({ direction }) => direction !== "inbound")) return [];
    const message = `Its gate ${first.gate} admits nobody today, and is there for inbound joins. Narrow its pods and ports.`;
    return [note("review", { name: first.to }, message)];
  });
}
