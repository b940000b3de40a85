import { z } from "zod";
import type { Labels } from "../../kube/objects.ts";
import { NAME_LABEL, satisfies } from "../../kube/selector.ts";
import { EVERYONE, inNamespace } from "../../reach/evaluator/openings.ts";
import {
  type AddressBlocks,
  EVERY_OUTSIDE_KIND,
  fitsPattern,
  type PodChoice,
  type RulePeer,
} from "../../reach/snapshot/ordered-policy.ts";
import { listOrNone, text, unsetOr } from "../schemas.ts";
import { type Alternatives, both, calicoSelector } from "./calico-selector.ts";
import { ANY_END, addressOrBlock, BY_DOMAIN } from "./rule-parts.ts";

const ports = listOrNone(z.coerce.string());

/** The `source` or the `destination` of a rule. Everything that it gives must hold. */
export const entitySchema = z.looseObject({
  selector: unsetOr(text),
  notSelector: unsetOr(text),
  namespaceSelector: unsetOr(text),
  nets: listOrNone(addressOrBlock),
  notNets: listOrNone(addressOrBlock),
  ports,
  notPorts: ports,
  domains: listOrNone(text),
  serviceAccounts: unsetOr(z.looseObject({})),
  services: unsetOr(z.object({ namespace: unsetOr(text) })),
});
export type Entity = z.infer<typeof entitySchema>;

/** A NetworkSet, a GlobalNetworkSet or a HostEndpoint: addresses that selectors take in by their labels. */
export interface AddressSet {
  readonly namespace?: string;
  readonly labels: Labels;
  readonly cidrs: readonly string[];
}

/** The pods that an entity's selectors take in. Undefined if it has none, so that it takes in other ends too. */
export function selectedPods(entity: Entity, home: string | undefined): Alternatives | undefined {
  const { selector, notSelector, namespaceSelector, serviceAccounts, services } = entity;
  if (services) {
    const namespace = services.namespace ?? home;
    return [{ namespaces: namespace ? inNamespace(namespace) : [], pods: [], doubt: "matches a Service" }];
  }
  if (!selector && !notSelector && !namespaceSelector && !serviceAccounts) return undefined;
  const scope = namespaceSelector
    ? calicoSelector(namespaceSelector, "namespace")
    : [{ namespaces: home ? inNamespace(home) : [], pods: [] }];
  const accounts = serviceAccounts ? [{ ...EVERYONE, doubt: "matches service accounts" }] : [EVERYONE];
  return [scope, labelChoices(entity), accounts].reduce(both);
}

function labelChoices({ selector = "", notSelector }: Entity): Alternatives {
  return both(calicoSelector(selector, "pod"), notSelector ? calicoSelector(`!(${notSelector})`, "pod") : [EVERYONE]);
}

export function calicoPeers(
  entity: Entity,
  home: string | undefined,
  sets: readonly AddressSet[],
  ipVersion?: number,
): RulePeer[] {
  const blocks = blocksOf(entity, ipVersion);
  if (entity.domains.length > 0) return [BY_DOMAIN, ...(entity.nets.length > 0 ? [{ ...ANY_END, blocks }] : [])];
  const pods = selectedPods(entity, home);
  if (!pods) return [{ ...ANY_END, blocks }];
  return [...pods.map((choice) => ({ pods: choice, blocks })), ...otherPeers(entity, home, sets, pods, blocks)];
}

/** The ends that an entity with selectors takes in beside pods. */
function otherPeers(
  entity: Entity,
  home: string | undefined,
  sets: readonly AddressSet[],
  pods: Alternatives,
  blocks?: AddressBlocks,
): RulePeer[] {
  const { selector, namespaceSelector, serviceAccounts, services } = entity;
  if (services) return [{ outside: EVERY_OUTSIDE_KIND, doubt: "matches a Service" }];
  if (serviceAccounts) return [];
  if (!selector && !namespaceSelector && !home) {
    // A global policy's `notSelector` alone takes in every address that is not in a set that it names.
    return [{ outside: EVERY_OUTSIDE_KIND, blocks, doubt: sets.length > 0 ? "leaves network sets out" : undefined }];
  }
  const asksForGlobal = namespaceSelector?.replaceAll(/\s/g, "") === "global()";
  const global = asksForGlobal || (!home && !namespaceSelector) ? labelChoices(entity) : [];
  const found = sets.flatMap((set) =>
    (set.namespace ? pods : global).flatMap((choice) => setPeer(set, choice, blocks)),
  );
  const lacking: RulePeer = {
    outside: EVERY_OUTSIDE_KIND,
    blocks,
    doubt: "selects network sets or hosts that the source lacks",
  };
  return asksForGlobal && found.length === 0 ? [lacking] : found;
}

function setPeer(
  { namespace, labels, cidrs }: AddressSet,
  choice: PodChoice,
  blocks: AddressBlocks | undefined,
): RulePeer[] {
  const { known = [], unknown = [] } = Object.groupBy(choice.namespaces, ({ key }) =>
    key === NAME_LABEL || !namespace ? "known" : "unknown",
  );
  const { pod: patterns = [], namespace: unread = [] } = Object.groupBy(choice.patterns ?? [], ({ of }) => of);
  const isSelected =
    choice.pods.every((each) => satisfies(labels, each)) &&
    patterns.every((each) => fitsPattern(labels, each)) &&
    known.every((each) => satisfies(namespace ? { [NAME_LABEL]: namespace } : {}, each));
  const isUnsure = choice.doubt || blocks || unknown.length + unread.length > 0;
  return isSelected
    ? [{ ...ANY_END, blocks: { cidrs, except: [] }, doubt: isUnsure ? "may select a network set" : undefined }]
    : [];
}

/** A rule with addresses of one family applies to that family alone. */
function blocksOf({ nets, notNets }: Entity, ipVersion: number | undefined): AddressBlocks | undefined {
  if (nets.length > 0) return { cidrs: nets, except: notNets };
  if (notNets.length === 0 && !ipVersion) return undefined;
  return { cidrs: [ipVersion === 6 || notNets[0]?.includes(":") ? "::/0" : "0.0.0.0/0"], except: notNets };
}
