import type { LabelSelector, NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { selectorInWords } from "../../reach/connections/connection-words.ts";
import { endpoint, Population } from "../../reach/evaluator/population.ts";
import { NO_GATE, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import { remembered } from "../../remembered.ts";
import { fromNetworkPolicy, fromOrderedPolicies, type Party, rulesFor } from "../../rules/any-policy.ts";
import { GLOBAL_LABEL, isManaged, PART, TOWER_LABEL } from "../../stack/model/labels.ts";
import { ADMIT_PREFIX, ALLOW_GLOBAL, ALLOW_SYSTEM } from "../../stack/model/names.ts";
import type { GraphEdge, GraphNode } from "./graph.ts";

/** A selector with more bearers than this gets a box of its own, so that arrows do not number bearers times targets. */
const MAX_BEARERS = 10;

/** One namespace's admission of another, or of a selector's box. */
type Admission = Pick<GraphEdge, "joiner" | "target" | "label" | "systemPeer">;

/** The access that policies of any API grant without a gate, by a namespace's name or by its labels. */
export function policyEdges(snapshot: Snapshot): { edges: GraphEdge[]; selectorNodes: GraphNode[] } {
  const everyone = new Population([...snapshot.namespaces.values()].map((namespace) => endpoint(namespace)));
  const bearersOf = (selector: LabelSelector) =>
    everyone.members({ namespaces: requirements(selector), pods: [] }).map(({ name }) => name);
  const bearersByLabel = new Map<string, string[]>();
  const selectorNodes = new Map<string, GraphNode>();
  const admitted = (selector: LabelSelector): Pick<Admission, "joiner" | "label">[] => {
    const names = pinnedValues(selector, NAME_LABEL);
    if (names) return names.map((joiner) => ({ joiner }));
    const label = selectorInWords(requirements(selector));
    // The boxes themselves say which namespaces are open to all, and which are global.
    if (label === "" || label === `${GLOBAL_LABEL}=true`) return [];
    const bearers = remembered(bearersByLabel, label, () => bearersOf(selector));
    const towerNames = pinnedValues(selector, TOWER_LABEL);
    if (towerNames && bearers.every((name) => towerNames.includes(name)))
      return towerNames.map((joiner) => ({ joiner }));
    if (bearers.length <= MAX_BEARERS) return bearers.map((joiner) => ({ joiner, label }));
    const id = `(namespaces with ${label})`;
    selectorNodes.set(id, { id, namespaces: bearers, kind: "selector", global: false, gates: [] });
    return [{ joiner: id, label }];
  };
  const targetsOf = ({ namespaceSelector }: Party, home: string) =>
    namespaceSelector ? bearersOf(namespaceSelector) : [home];
  const admissions: Admission[] = [
    // Tower puts this policy in the target, which the snapshot does not hold.
    ...snapshot.externalJoins
      .filter(({ gate, direction }) => gate === NO_GATE && direction !== "inbound")
      .map(({ joiner, target }) => ({ joiner, target })),
    ...[...snapshot.policies.filter(isDrawn).map(fromNetworkPolicy), ...fromOrderedPolicies(snapshot.otherPolicies)]
      .flatMap((policy) => rulesFor(policy, "Ingress"))
      .flatMap(({ policy: { plain, metadata }, own, peers }) => {
        const systemPeer = plain && isManaged(plain) && metadata.name.startsWith(ADMIT_PREFIX);
        const sources = peers.flatMap(({ namespaceSelector }) =>
          namespaceSelector ? admitted(namespaceSelector) : [],
        );
        return [...new Set(sources.length > 0 ? own.flatMap((it) => targetsOf(it, metadata.namespace)) : [])].flatMap(
          (target) => sources.map((source) => ({ ...source, target, ...(systemPeer && { systemPeer }) })),
        );
      }),
  ];
  return { edges: asEdges(admissions), selectorNodes: [...selectorNodes.values()] };
}

/** Gates and joins are drawn from their labels, and the policies that every namespace has are not drawn. */
function isDrawn({ metadata: { name, annotations } }: NetworkPolicy): boolean {
  return name !== ALLOW_SYSTEM && name !== ALLOW_GLOBAL && !annotations?.[PART];
}

/** Two policies that admit each other's namespace by name make one edge, whose target is the end with more joiners. */
function asEdges(admissions: readonly Admission[]): GraphEdge[] {
  const key = ({ joiner, target, label, systemPeer }: Admission) => JSON.stringify([joiner, target, label, systemPeer]);
  const distinct = new Map(
    admissions.filter(({ joiner, target }) => joiner !== target).map((each) => [key(each), each]),
  );
  const byTarget = Map.groupBy(distinct.values(), ({ target }) => target);
  const weight = (name: string) => byTarget.get(name)?.length ?? 0;
  return [...distinct.values()].flatMap((admission): GraphEdge[] => {
    const { joiner, target } = admission;
    if (!distinct.has(key({ ...admission, joiner: target, target: joiner })))
      return [{ ...admission, direction: "outbound" }];
    const isTarget = weight(target) > weight(joiner) || (weight(target) === weight(joiner) && target < joiner);
    return isTarget ? [{ ...admission, direction: "both" }] : [];
  });
}
