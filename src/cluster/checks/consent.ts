import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAMESPACES, policiesPath } from "../../kube/paths.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { ownerOf } from "../../stack/lifecycle/ownership.ts";
import { advertisedConsent, type Consent, checkedConsent, consentFault } from "../../stack/model/consent.ts";
import { advertisedGates, gateLabel, parseGateLabel, TOWER_LABEL } from "../../stack/model/labels.ts";
import type { Gate, Namespace, Stack } from "../../stack/model/stack.ts";
import { quote, someOf } from "../../wording.ts";
import type { Client } from "../client/client.ts";

/** The namespaces and policies of a cluster. It must hold the stack's own, and whatever has joined their gates. */
interface ConsentCluster {
  readonly namespaces: ReadonlyMap<string, { readonly object?: NamespaceObject }>;
  readonly policies: readonly NetworkPolicy[];
}

/** Holds a stack's consent against the joins on its cluster. Only a stack with `allow`, `deny` or Tower makes requests. */
export async function consentPreflight(stack: Stack, client: Client): Promise<Problem[]> {
  const targets = [
    ...stack.namespaces.filter(({ gates }) => gates.some(hasConsent)).map(({ name }) => name),
    ...new Set(externalTowerJoins(stack).map(({ join }) => join.to)),
  ];
  if (targets.length === 0 || stack.eject) return [];
  // A namespace that someone labelled by hand can be a joiner, so no selector can narrow this list.
  const objects = await client.list<NamespaceObject>(NAMESPACES, { pageSize: 0 });
  const namespaces = new Map(objects.map((object) => [object.metadata.name, { object }]));
  const policies = await pMap(
    targets.filter((name) => namespaces.has(name)),
    (name) => client.list<NetworkPolicy>(policiesPath(name)),
    { concurrency: 32 },
  );
  return consentProblems(stack, { namespaces, policies: policies.flat() });
}

/** The joins that would outlast a change of their gate's consent, and the Tower joins that a live gate denies by name. */
export function consentProblems(stack: Stack, cluster: ConsentCluster): Problem[] {
  if (stack.eject) return [];
  const policiesIn = Map.groupBy(cluster.policies, ({ metadata }) => metadata.namespace);
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const stackOf = (name: string) => {
    const live = cluster.namespaces.get(name)?.object;
    return live && ownerOf(live);
  };
  // This run takes the labels and Tower joins that it does not declare off its own namespaces.
  const isForeign = (name: string) => !declared.has(name) && stackOf(name) !== stack.owner;
  const bearers = Map.groupBy(
    [...cluster.namespaces.values()].flatMap(({ object }) =>
      object && !object.metadata.deletionTimestamp && isForeign(object.metadata.name)
        ? Object.keys(object.metadata.labels ?? {}).map((label) => ({ label, name: object.metadata.name }))
        : [],
    ),
    ({ label }) => label,
  );

  const outlasting = (target: Namespace, gate: Gate): Problem[] => {
    const id = `${target.name}/${gate.name}`;
    const policies = policiesIn.get(target.name) ?? [];
    const before = liveConsent(cluster.namespaces.get(target.name)?.object, gate.name, policies);
    // A refusal of every run would let whoever can set a label stop the stack. Only a change is refused.
    if (before && isDeepStrictEqual(inOrder(before), inOrder(gate))) return [];
    const isOutside = (name: string) => consentFault(name, id, gate) !== undefined;
    // The gate's own policy shuts out a name under deny. It does not bind Tower's policy.
    const byLabel = (bearers.get(gateLabel(target.name, gate.name)) ?? [])
      .map(({ name }) => name)
      .filter((name) => isOutside(name) && !gate.deny.includes(name));
    const byTower = policies.flatMap(namesInTowerPolicy).filter((name) => isForeign(name) && isOutside(name));
    if (byLabel.length + byTower.length === 0) return [];
    const named = (names: string[]) =>
      someOf(
        names.map((name) => `${name} (${quote(stackOf(name) ?? "no owner")})`),
        50,
      );
    const lines = [
      `The gate ${id} would no longer allow namespaces that have joined it, and they would keep their access.`,
      ...(byLabel.length > 0
        ? [
            `By their label: ${named(byLabel)}. Have their owners end those joins, or shut them out in this run with:`,
            `  deny: ${JSON.stringify([...gate.deny, ...byLabel]).replaceAll(",", ", ")}`,
          ]
        : []),
      ...(byTower.length > 0
        ? [`Through Tower: ${named(byTower)}. End those joins first, or delete their allow-from policies.`]
        : []),
    ];
    return [{ path: ["namespaces", target.name, "gates", gate.name], message: lines.join("\n") }];
  };

  return [
    ...stack.namespaces.flatMap((target) => target.gates.filter(hasConsent).flatMap((it) => outlasting(target, it))),
    ...externalTowerJoins(stack).flatMap(({ joiner, join }) =>
      deniedNames(join.to, policiesIn.get(join.to) ?? [])
        .filter(({ name }) => name === joiner)
        .map(({ gate }) => ({
          path: ["namespaces", joiner, "joins", join.index ?? 0],
          message: consentFault(joiner, `${join.to}/${gate}`, { deny: [joiner] }) ?? "",
        })),
    ),
  ];
}

function hasConsent({ allow, deny }: Gate): boolean {
  return allow !== undefined || deny.length > 0;
}

function externalTowerJoins({ namespaces, external }: Stack) {
  return namespaces.flatMap(({ name: joiner, joins }) =>
    joins.filter(({ to, strategy }) => strategy === "tower" && external.includes(to)).map((join) => ({ joiner, join })),
  );
}

/** A live gate's consent: what its target advertises, and the names in its policy. Undefined if there is no such gate. */
function liveConsent(
  target: NamespaceObject | undefined,
  gate: string,
  policies: NetworkPolicy[],
): Consent | undefined {
  if (!target || !advertisedGates(target.metadata.annotations).includes(gate)) return undefined;
  const { allow, deny = [] } = checkedConsent(advertisedConsent(target.metadata.annotations, gate)) ?? {};
  const names = deniedNames(target.metadata.name, policies).filter((denied) => denied.gate === gate);
  return { allow, deny: [...deny, ...names.map(({ name }) => name)] };
}

function inOrder({ allow, deny }: Consent) {
  return [allow, deny].map((list) => list && [...new Set(list)].sort());
}

/** The names that the policies of a target's gates shut out. */
function deniedNames(target: string, policies: readonly NetworkPolicy[]): { gate: string; name: string }[] {
  return policies.flatMap(({ spec }) => {
    const all = requirements(spec.ingress?.[0]?.from?.[0]?.namespaceSelector);
    const label = all.map(({ key }) => parseGateLabel(key)).find((it) => it?.target === target);
    const names = all.find(({ key, operator }) => key === NAME_LABEL && operator === "NotIn")?.values ?? [];
    return label ? names.map((name) => ({ gate: label.gate, name })) : [];
  });
}

/** The namespace that a policy admits, if the policy is one of Tower's. */
function namesInTowerPolicy({ metadata, spec }: NetworkPolicy): string[] {
  return (spec.ingress ?? [])
    .flatMap(({ from = [] }) => from.flatMap((peer) => pinnedValues(peer.namespaceSelector, TOWER_LABEL) ?? []))
    .filter((name) => metadata.name === `allow-from-${name}`);
}
