import type { NetworkPolicy } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { nameFrom } from "../../reach/advice/names.ts";
import { isolates } from "../../reach/evaluator/openings.ts";
import type { NamespaceConfig, StackConfig } from "../../stack/config/schema.ts";
import { policyName } from "../../stack/config/values.ts";
import { fitName, withHash } from "../../stack/model/names.ts";
import { counted } from "../../wording.ts";
import { type Allowance, openedBy } from "./allowances.ts";
import { apiServerConfig, draftEgress, sharedDnsServers } from "./egress.ts";
import { draftIngress } from "./ingress.ts";
import { NamespaceDraft } from "./namespace-draft.ts";
import { type Note, note } from "./notes.ts";
import { idleGateNotes, peerNotes, pinnedLabelNotes } from "./peer-notes.ts";
import { describeRest, type RawSpec, rawSpec, sharedNames } from "./raw-policy.ts";
import type { Survey } from "./survey.ts";
import { optInPeers, peerName } from "./system-peers.ts";

/** Config for a cluster's namespaces, not yet proved. */
export interface Draft {
  readonly settings: Pick<StackConfig, "platform" | "platformPeers" | "systemPeers" | "dns" | "apiServer" | "external">;
  /** The gates, as `target/gate`, that groups which are gone had joined. */
  readonly formerJoins: string[];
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
    const existing = survey.existing.get(draft.name);
    if (existing) draft.keep(existing);
  }
  const peers = optInPeers(survey.systemPeers, [...survey.allowances.values()].flat());
  const expressed = new Set(draftIngress(survey, drafts, peers));
  // The service is likely to ask again for what its former groups had, and for any two groups to be joined.
  const formerJoins = survey.formerJoins.flatMap((rule) => {
    const [target, selection] = [drafts.get(rule.policy.metadata.namespace), openedBy(rule)];
    return target && selection ? `${target.name}/${target.openGate(selection)}` : [];
  });
  for (const name of survey.groups) drafts.get(name)?.openGate({});

  const egress = egressToExpress(survey, drafts, rawEgress);
  const settings = { platform, dns: sharedDnsServers([...egress.values()]), apiServer: apiServerConfig(today) };
  for (const [draft, own] of egress) {
    for (const allowance of draftEgress(draft, own, settings, drafts)) expressed.add(allowance);
  }

  const raw = [...survey.allowances].flatMap(([policy, all]) => {
    const draft = drafts.get(policy.metadata.namespace);
    const rest = all.filter((allowance) => !expressed.has(allowance));
    if (!draft || (rest.length === 0 && !isNeededToIsolate(policy, draft))) return [];
    // A copy would do nothing. Once the namespace is isolated, the old policy still works unless the stack overwrites it.
    if (draft.isolate === false && !draft.usesName(policy.metadata.name)) return [];
    return [rawPolicy(draft, policy, rest, survey)];
  });
  const shared = sharedNames(raw.map(({ spec, name }) => ({ spec: JSON.stringify(spec), name })));
  const rawNotes = raw.map((each) => keep(each, shared.get(JSON.stringify(each.spec))));
  const unchanged = new Set(raw.flatMap((each) => [...each.unchanged]));

  const namespaces = new Map([...drafts].map(([name, draft]) => [name, draft.config()]));
  const admitted = [...namespaces.values()].flatMap(({ admit = [] }) => [...new Set(admit.map(({ peer }) => peer))]);
  const admitters = Map.groupBy(admitted, (peer) => peer);
  const usesApiServer = namespaces.values().some(({ egress }) => typeof egress === "object" && egress.apiServer);
  const targets = [...drafts.values()].flatMap(({ name, joins }) =>
    survey.groups.has(name) ? [] : [...joins.values()].map(({ to }) => to),
  );
  const external = [...new Set(targets)].filter((to) => !drafts.has(to) || survey.groups.has(to)).sort();
  return {
    formerJoins,
    settings: {
      platform,
      platformPeers: platform === "openshift" && !survey.platformPeers ? false : undefined,
      external: external.length > 0 ? external : undefined,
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
      ...idleGateNotes(drafts).filter(({ name }) => drafts.has(name) && !survey.existing.get(name)?.gates.size),
      ...[...survey.allowances.keys()].flatMap((policy) => peerNotes(policy, survey)),
      ...rawNotes,
    ],
  };
}

/** The namespaces that get the `egress` key, each with its egress allowances. */
function egressToExpress(survey: Survey, drafts: ReadonlyMap<string, NamespaceDraft>, rawEgress: ReadonlySet<string>) {
  // Under restricted egress a target reaches inbound joiners only with reachJoiners, which opens every port to them all.
  const joins = [...drafts.values()].flatMap((draft) => [...draft.joins.values()]);
  const inbound = joins.filter(({ direction }) => direction !== "outbound");
  const reachingOut = new Set(inbound.filter(({ to }) => !survey.existing.get(to)?.gates.size).map(({ to }) => to));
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

/** What no other key expresses of one policy. */
interface RawPolicy extends RawSpec {
  readonly draft: NamespaceDraft;
  readonly oldName: string;
  /** The name that it asks for. If that is the old name, it takes the old policy over in place. */
  readonly name: string;
  readonly why: string;
}

/** A part of a policy gets a new name, since overwriting the old policy would cut the other parts off for a while. */
function rawPolicy(
  draft: NamespaceDraft,
  policy: NetworkPolicy,
  rest: readonly Allowance[],
  survey: Survey,
): RawPolicy {
  const oldName = policy.metadata.name;
  const { word, why } = describeRest(rest);
  const isWhole = rest.length === survey.allowances.get(policy)?.length && !survey.stillNeeded.has(policy);
  if (isWhole && !draft.usesName(oldName) && policyName.safeParse(oldName).success) {
    return { ...rawSpec(policy, rest, survey.directory), draft, oldName, name: oldName, why };
  }
  const types = policyTypes(policy.spec).filter(
    (type) => rest.some(({ direction }) => direction === type) || (type === "Egress" && !draft.isEgressRestricted),
  );
  const name = fitName(nameFrom([oldName, word]));
  return { ...rawSpec(policy, rest, survey.directory, types), draft, oldName, name, why };
}

/** Puts a raw policy under `policies`, by the name that its like has in other namespaces if that name is free. */
function keep({ draft, oldName, name, spec, why }: RawPolicy, sharedName: string | undefined): Note {
  const wanted = sharedName !== undefined && !draft.isTaken(sharedName) ? sharedName : name;
  const given = wanted !== oldName && draft.isTaken(wanted) ? withHash(wanted, oldName, 63) : wanted;
  draft.addRaw(given, spec);
  return note("raw", { namespace: draft.name, name: given }, why);
}
