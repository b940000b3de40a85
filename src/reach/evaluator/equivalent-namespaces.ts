import type { PolicyType } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import { fitsPattern, selectionsIn } from "../snapshot/ordered-policy.ts";
import { openingKey } from "./candidates.ts";
import type { Evaluator } from "./evaluator.ts";
import { hasAddressBlocks, type Opening } from "./openings.ts";
import { Population, selects } from "./population.ts";

/**
 * Groups the namespaces that `others` cannot tell apart, so that one pair answers for two whole groups. The namespaces
 * of a group have the same openings in direction `type`. They are also selected by the same openings of `others`, and
 * by the same selectors in the policies of other APIs.
 */
export function equivalentNamespaces(
  evaluator: Evaluator,
  names: string[],
  type: PolicyType,
  others: string[],
): string[][] {
  const everyone = new Population(evaluator.names.flatMap((name) => evaluator.endpoints(name)));
  const ids = new Map<string, number>();
  const idOf = (opening: Opening) => {
    // An allow-all rule differs from having no policy, because only the rule keeps the baseline tier from deciding.
    const key = `${opening.rule !== undefined} ${openingKey(opening)}`;
    return remembered(ids, key, () => ids.size);
  };
  // Openings within one namespace are left out. They differ for each namespace, and play no part between two.
  const outward = (direction: typeof type, name: string) =>
    evaluator
      .endpoints(name)
      .flatMap((own) =>
        evaluator.openings(direction, own).filter(({ peer }) => !(selects(peer, own) && everyone.hasAtMostOne(peer))),
      );
  const theirs = others.flatMap((name) => outward(type === "Ingress" ? "Egress" : "Ingress", name));
  const takingIn = everyone.lookup(new Map(theirs.map((opening) => [idOf(opening), opening])), ([, { peer }]) => peer);
  const selections = evaluator.snapshot.otherPolicies.flatMap(selectionsIn);
  const selecting = everyone.lookup(selections.entries(), ([, selection]) => selection);
  const patterns = selections.flatMap(({ patterns = [] }) => patterns);
  // On Calico, address blocks take in pods, and make no openings.
  const { plugin, policies } = evaluator.snapshot;
  const withBlocks = Map.groupBy(
    plugin === "calico" ? policies.filter((policy) => hasAddressBlocks(policy, type)) : [],
    ({ metadata }) => metadata.namespace,
  );
  const signature = (name: string) =>
    JSON.stringify([
      outward(type, name).map(idOf).sort(),
      withBlocks.get(name)?.map(({ spec }) => spec),
      evaluator.endpoints(name).flatMap(({ namespace }) => patterns.map((it) => fitsPattern(namespace.labels, it))),
      evaluator.endpoints(name).flatMap((own) =>
        selecting(own)
          .map(([id]) => id)
          .sort(),
      ),
      evaluator.endpoints(name).flatMap((own) =>
        takingIn(own)
          .map(([id]) => id)
          .sort(),
      ),
    ]);
  return [...Map.groupBy(names, signature).values()];
}
