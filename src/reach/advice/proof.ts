import type { LabelSelector, PolicyPort } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { LABEL_VALUE, namespaceNamed, requirements } from "../../kube/selector.ts";
import { remembered } from "../../remembered.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { policy } from "../../stack/manifests/policy.ts";
import { allPolicies, namespaceManifests } from "../../stack/manifests/stack.ts";
import { parseGateLabel, TARGET_LABEL } from "../../stack/model/labels.ts";
import { joinPolicyName, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import { parsePort } from "../../stack/model/ports.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { accessChanges, type PairChange } from "../change.ts";
import { ANYONE_OUTSIDE } from "../evaluator/outside.ts";
import type { SnapshotNamespace } from "../evaluator/population.ts";
import { brokenNevers, type Never } from "../nevers.ts";
import { withApiServerEgress } from "../snapshot/api-server-egress.ts";
import { type Snapshot, snapshotOf } from "../snapshot/snapshot.ts";
import type { GateAccess } from "./names.ts";
import { type Addition, podsConfig, selectionConfig } from "./spelling.ts";

/** Runs advice through the evaluator, with the objects that `pulumi up` would make of it. */

/** The snapshot with the labels and policies that these additions to its namespaces would make. */
export function snapshotWith(snapshot: Snapshot, additions: Readonly<Record<string, Addition>>): Snapshot {
  const entries = Object.entries(additions);
  const changed = entries.reduce((all, [name, addition]) => withAddition(all, name, addition), snapshot);
  const toApiServer = entries.flatMap(([name, { egress }]) =>
    typeof egress === "object" && egress.apiServer ? name : [],
  );
  return toApiServer.length > 0 ? withApiServerEgress(changed, toApiServer) : changed;
}

function withAddition(snapshot: Snapshot, name: string, addition: Addition): Snapshot {
  const live = snapshot.namespaces.get(name) as SnapshotNamespace;
  // A target that has no mark yet gets one with its gate, or with the next run of its stack.
  const targets = (addition.joins ?? [])
    .flatMap(({ to }) => snapshot.namespaces.get(to) ?? [])
    .map((target) => ({ ...target, labels: { [TARGET_LABEL]: "new", ...target.labels } }));
  const targetMarks = new Map(targets.map((target) => [target.name, target.labels[TARGET_LABEL]]));
  const manifestsOf = (config: Addition) => {
    const egress = isRestricted(snapshot, live) ? "restricted" : "open";
    const stack = stackModel("", { namespaces: { [name]: { lifetime: "short-lived", egress, ...config } } });
    return stack.namespaces.map((model) => namespaceManifests(model, { ...stack, targetMarks }));
  };
  const [bare, full] = [manifestsOf({}), manifestsOf(addition)];
  const bareSpecs = new Map(bare.flatMap(allPolicies).map(({ metadata, spec }) => [metadata.name, spec]));
  // Where a policy only gains rules, as restrict-egress does, those rules are added beside the live policy.
  const added = full.flatMap(allPolicies).flatMap((policy) => {
    const base = bareSpecs.get(policy.metadata.name);
    if (!base) return [policy];
    const egress = policy.spec.egress?.slice(base.egress?.length) ?? [];
    return egress.length > 0 ? [{ ...policy, spec: { ...policy.spec, egress } }] : [];
  });
  const joinLabels = full
    .flatMap(({ namespace }) => Object.entries(namespace.metadata.labels ?? {}))
    .filter(([key]) => parseGateLabel(key));
  const replaced = (addition.joins ?? []).flatMap(({ to, gate = DEFAULT_GATE }) =>
    (["allow-from", "allow-to"] as const).map((prefix) => `${name}/${joinPolicyName(prefix, to, gate)}`),
  );
  return {
    ...snapshot,
    namespaces: new Map([...snapshot.namespaces, ...targets.map((it) => [it.name, it] as const)]).set(name, {
      ...live,
      labels: { ...live.labels, ...Object.fromEntries(joinLabels) },
    }),
    policies: [...snapshot.policies.filter((policy) => !replaced.includes(namespacedName(policy))), ...added],
  };
}

export function hasPolicy({ policies }: Snapshot, { name: namespace }: SnapshotNamespace, name: string): boolean {
  return policies.some(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
}

export function isRestricted(snapshot: Snapshot, namespace: SnapshotNamespace): boolean {
  return hasPolicy(snapshot, namespace, RESTRICT_EGRESS);
}

/** The `never` entries that forbid some of the access that these changes open, or may open. */
export function newlyBroken(changes: readonly PairChange[], nevers: readonly Never[]): Never[] {
  return changes
    .filter(({ from, to }) => from !== ANYONE_OUTSIDE.name && to !== ANYONE_OUTSIDE.name)
    .flatMap(({ from, to, gained }) => brokenNevers(nevers, from, to, gained));
}

/** What one rule of a policy gives to the pods of one peer, in whichever namespace those are. */
interface PeerAccess {
  readonly pods?: LabelSelector;
  readonly from?: LabelSelector;
  readonly ports?: PolicyPort[];
}

/** Thousands of policies in one cluster can have the same shape, and the proof depends on nothing else. */
const PROVED = new Map<string, GateAccess | undefined>();
const MOST_REMEMBERED = 1000;

/** A valid gate that lets a joiner make exactly the same connections, if there is one. */
export function sameGate(access: PeerAccess): GateAccess | undefined {
  if (PROVED.size > MOST_REMEMBERED) PROVED.clear();
  return remembered(PROVED, JSON.stringify(access), () => provenGate(access));
}

function provenGate({ pods, from, ports }: PeerAccess): GateAccess | undefined {
  const gate = { ...selectionConfig(pods, ports), from: podsConfig(from) };
  const values = [pods, from].flatMap(requirements).flatMap(({ values = [] }) => values);
  if (!(gate.ports ?? []).every(parsePort) || !values.every((value) => LABEL_VALUE.test(value))) return undefined;

  const bare = snapshotOf({
    namespaces: ["target", "joiner"].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
  });
  const ingress = [{ from: [{ namespaceSelector: namespaceNamed("joiner"), podSelector: from }], ports }];
  const byRule = { ...bare, policies: [policy("target", "rule", { podSelector: pods, ingress })] };
  const byGate = snapshotWith(bare, { target: { gates: { default: gate } }, joiner: { joins: [{ to: "target" }] } });
  return accessChanges(byRule, byGate).length === 0 ? gate : undefined;
}
