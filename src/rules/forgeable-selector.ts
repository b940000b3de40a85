import type { Peer } from "../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import { namespaceKeys, writtenPeers } from "../reach/evaluator/openings.ts";
import { quote, someOf } from "../wording.ts";
import { rule } from "./catalogue.ts";
import type { Network } from "./network.ts";
import type { PolicyRule, RuleContext } from "./rule.ts";

const FORGEABLE = /^(name|networking\/name)$/;

export const noForgeableSelector = {
  ...rule("no-forgeable-selector"),
  check: ({ spec }, ruleContext?: RuleContext) => forgeableFaults(writtenPeers(spec), ruleContext?.network),
} satisfies PolicyRule;

export function forgeableFaults(all: readonly Peer[], network?: Network): string[] {
  const peers = all.filter(({ namespaceSelector }) => !pinnedValues(namespaceSelector, NAME_LABEL));
  return [...new Set(peers.flatMap(namespaceKeys).filter((key) => FORGEABLE.test(key)))].map((key) => {
    const changed = network ? changedByName(peers, key, network) : [];
    const warning =
      changed.length > 0 ? ` With the same values, that changes the access of ${someOf(changed.map(quote), 5)}.` : "";
    return `It selects namespaces by the label "${key}", which any namespace can give itself. Select by ${NAME_LABEL}.${warning}`;
  });
}

/** The namespaces that these peers would gain or lose if the name label took the place of `key`. */
function changedByName(peers: readonly Peer[], key: string, { directory }: Network): string[] {
  const namesOf = (peer: Peer) => new Set(directory.selected(peer).flatMap(({ name, object }) => (object ? name : [])));
  const changed = peers.flatMap((peer) => {
    const matchExpressions = requirements(peer.namespaceSelector).map((each) =>
      each.key === key ? { ...each, key: NAME_LABEL } : each,
    );
    return peer.namespaceSelector
      ? [...namesOf(peer).symmetricDifference(namesOf({ namespaceSelector: { matchExpressions } }))]
      : [];
  });
  return [...new Set(changed)];
}
