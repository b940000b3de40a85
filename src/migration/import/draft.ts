import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { isolates } from "../../reach/openings.ts";
import type { NamespaceConfig, StackConfig } from "../../stack/config/schema.ts";
import { policyName } from "../../stack/config/values.ts";
import { counted } from "../../wording.ts";
import type { Allowance } from "./allowances.ts";
import { apiServerConfig, expressEgress, sharedDnsServers } from "./egress.ts";
import { expressIngress } from "./ingress.ts";
import { NamespaceDraft } from "./namespace-draft.ts";
import { type Note, note } from "./notes.ts";
import { idleGateNotes, peerNotes, pinnedLabelNotes } from "./peer-notes.ts";
import { describeRest, rawSpec } from "./raw-policy.ts";
import type { Survey } from "./survey.ts";
import { optInPeers, peerName } from "./system-peers.ts";

/** Config for a cluster's namespaces, not yet proved. */
export interface Draft {
  readonly settings: Pick<StackConfig, "platform" | "systemPeers" | "dns" | "apiServer">;
  readonly namespaces: Map<string, NamespaceConfig>;
  readonly notes: Note[];
}

/** The namespaces for which an earlier draft would have changed access. */
interface Fallbacks {
  /** These keep their egress policies as they are written. */
  readonly rawEgress?: ReadonlySet<string>;
  /** These get no policies from the stack, and keep their old ones. */
  readonly notIsolated?: ReadonlySet<string>;
}

export function draftStack(survey: Survey, { rawEgress = new Set(), notIsolated = new Set() }: Fallbacks): Draft {
  const { today, platform } = survey;
  const policies = Map.groupBy(today.policies, ({ metadata }) => metadata.namespace);
  const drafts = new Map(
    [...survey.adopted].map(([name, adopted]) => [name, new NamespaceDraft(name, adopted, policies.get(name) ?? [])]),
  );
  for (const draft of drafts.values()) {
    if (survey.closedInside.has(draft.name)) draft.inside = "closed";
    if (notIsolated.has(draft.name)) draft.isolate = false;
  }
  const peers = optInPeers(survey.systemPeers, [...survey.allowances.values()].flat());
  const expressed = new Set(expressIngress(survey, drafts, peers));

  const egress = egressToExpress(survey, drafts, rawEgress);
  const settings = { platform, dns: sharedDnsServers([...egress.values()]), apiServer: apiServerConfig(today) };
  const gateOf = (target: string, gate: string) => drafts.get(target)?.gates.get(gate);
  for (const [draft, own] of egress) {
    for (const allowance of expressEgress(draft, own, settings, gateOf)) expressed.add(allowance);
  }

  const notes: Note[] = [];
  const unchanged = new Set<Peer>();
  for (const [policy, all] of survey.allowances) {
    const draft = drafts.get(policy.metadata.namespace);
    const rest = all.filter((allowance) => !expressed.has(allowance));
    notes.push(...peerNotes(policy, survey));
    if (!draft || (rest.length === 0 && !isNeededToIsolate(policy, draft))) continue;
    // A copy would do nothing. Once the namespace is isolated, the old policy still works unless the stack overwrites it.
    if (draft.isolate === false && !draft.usesName(policy.metadata.name)) continue;
    const raw = keepRaw(draft, policy, rest, survey);
    notes.push(raw.note);
    for (const peer of raw.unchanged) unchanged.add(peer);
  }

  const namespaces = new Map([...drafts].map(([name, draft]) => [name, draft.config()]));
  const admitted = [...namespaces.values()].flatMap(({ admit = [] }) => [...new Set(admit.map(({ peer }) => peer))]);
  const admitters = Map.groupBy(admitted, (peer) => peer);
  const usesApiServer = namespaces.values().some(({ egress }) => typeof egress === "object" && egress.apiServer);
  return {
    settings: {
      platform,
      systemPeers: [...peers.values()].filter((peer) => admitters.has(peerName(peer))),
      dns: settings.dns.length > 0 ? { cidrs: settings.dns } : undefined,
      apiServer: usesApiServer ? settings.apiServer : undefined,
    },
    namespaces,
    notes: [
      ...[...admitters]
        .sort(([, a], [, b]) => b.length - a.length)
        .map(([name, { length }]) =>
          note("peer", { namespace: "", name }, `Admitted by ${counted(length, "namespace")}.`),
        ),
      ...pinnedLabelNotes(survey, unchanged, notIsolated),
      ...idleGateNotes(drafts),
      ...notes,
    ],
  };
}

/** The namespaces that get the `egress` key, each with its egress allowances. */
function egressToExpress(survey: Survey, drafts: ReadonlyMap<string, NamespaceDraft>, rawEgress: ReadonlySet<string>) {
  // Under restricted egress a target reaches inbound joiners only with reachJoiners, which opens every port to them all.
  const joins = [...drafts.values()].flatMap((draft) => [...draft.joins.values()]);
  const reachingOut = new Set(joins.filter(({ direction }) => direction !== "outbound").map(({ to }) => to));
  const egress = new Map<NamespaceDraft, Allowance[]>();
  for (const [policy, all] of survey.allowances) {
    const { namespace } = policy.metadata;
    const draft = drafts.get(namespace);
    if (!draft || !isolates(policy, "Egress") || !survey.restrictedEgress.has(namespace)) continue;
    if (rawEgress.has(namespace) || reachingOut.has(namespace)) continue;
    egress.set(draft, [...(egress.get(draft) ?? []), ...all.filter(({ direction }) => direction === "Egress")]);
  }
  return egress;
}

/** `default-deny` isolates every pod's ingress, but nothing isolates egress while the `egress` key is open. */
function isNeededToIsolate(policy: NetworkPolicy, draft: NamespaceDraft): boolean {
  return isolates(policy, "Egress") && !draft.isEgressRestricted;
}

/**
 * Keeps under `policies` what no other key expresses. A policy that is kept whole is taken over in place. A part of one
 * gets a new name, since overwriting the old policy would cut the other parts off until their joins are in place.
 */
function keepRaw(draft: NamespaceDraft, policy: NetworkPolicy, rest: readonly Allowance[], survey: Survey) {
  const { metadata } = policy;
  const { word, why } = describeRest(rest);
  const isWhole = rest.length === survey.allowances.get(policy)?.length && !survey.stillNeeded.has(policy);
  if (isWhole && !draft.usesName(metadata.name) && policyName.safeParse(metadata.name).success) {
    const { spec, unchanged } = rawSpec(policy, rest, survey.directory);
    draft.takeOver(metadata.name, spec);
    return { unchanged, note: note("raw", metadata, why) };
  }
  const types = policyTypes(policy.spec).filter(
    (type) => rest.some(({ direction }) => direction === type) || (type === "Egress" && !draft.isEgressRestricted),
  );
  const { spec, unchanged } = rawSpec(policy, rest, survey.directory, types);
  const name = draft.addBeside(metadata.name, word, spec);
  return { unchanged, note: note("raw", { namespace: metadata.namespace, name }, why) };
}
