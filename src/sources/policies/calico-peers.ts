import { z } from "zod";
import type { Labels } from "../../kube/objects.ts";
import { NAME_LABEL, satisfies } from "../../kube/selector.ts";
import { EVERYONE } from "../../reach/evaluator/openings.ts";
import { EVERY_OUTSIDE_KIND, fitsPattern, type PodChoice, type RulePeer } from "../../reach/snapshot/ordered-policy.ts";
import { listOrNone, textSchema, unsetOr } from "../schemas.ts";
import { type Alternatives, both, calicoSelector } from "./calico-selector.ts";
import { ANY_END, BY_DOMAIN, podsOfHome, withinBlocks, writtenBlocks } from "./rule-parts.ts";

const ports = listOrNone(z.coerce.string());

/** The `source` or the `destination` of a rule. Everything that it gives must hold. */
export const entitySchema = z.looseObject({
  selector: unsetOr(textSchema),
  notSelector: unsetOr(textSchema),
  namespaceSelector: unsetOr(textSchema),
  nets: writtenBlocks,
  notNets: writtenBlocks,
  ports,
  notPorts: ports,
  domains: listOrNone(textSchema),
  serviceAccounts: unsetOr(z.looseObject({})),
  services: unsetOr(z.object({ namespace: unsetOr(textSchema) })),
});
export type Entity = z.infer<typeof entitySchema>;

/** A NetworkSet, a GlobalNetworkSet or a HostEndpoint: addresses that selectors take in by their labels. */
export interface LabelledAddresses {
  readonly namespace?: string;
  readonly labels: Labels;
  readonly cidrs: readonly string[];
}

/** The pods that an entity's selectors take in. Undefined if it has none, so that it takes in other ends too. */
export function selectedPods(entity: Entity, home: string | undefined): Alternatives | undefined {
  const { selector, notSelector, namespaceSelector, serviceAccounts, services } = entity;
  if (services) return [{ ...podsOfHome(services.namespace ?? home), doubt: "matches a Service" }];
  if (!selector && !notSelector && !namespaceSelector && !serviceAccounts) return undefined;
  const scope = namespaceSelector ? calicoSelector(namespaceSelector, "namespace") : [podsOfHome(home)];
  const accounts = serviceAccounts ? [{ ...EVERYONE, doubt: "matches service accounts" }] : [EVERYONE];
  return [scope, labelChoices(entity), accounts].reduce(both);
}

function labelChoices({ selector = "", notSelector }: Entity): Alternatives {
  return both(calicoSelector(selector, "pod"), notSelector ? calicoSelector(`!(${notSelector})`, "pod") : [EVERYONE]);
}

export function calicoPeers(
  entity: Entity,
  home: string | undefined,
  sets: readonly LabelledAddresses[],
  ipVersion?: number,
): RulePeer[] {
  const narrowed = (peer: RulePeer) => withinNets(peer, entity, ipVersion);
  if (entity.domains.length > 0) return [BY_DOMAIN, ...(entity.nets.length > 0 ? narrowed(ANY_END) : [])];
  const pods = selectedPods(entity, home);
  if (!pods) return narrowed(ANY_END);
  return [...pods.map((choice) => ({ pods: choice })), ...otherPeers(entity, home, sets, pods)].flatMap(narrowed);
}

/** The ends that an entity with selectors takes in beside pods. */
function otherPeers(
  entity: Entity,
  home: string | undefined,
  sets: readonly LabelledAddresses[],
  pods: Alternatives,
): RulePeer[] {
  const { selector, namespaceSelector, serviceAccounts, services } = entity;
  if (services) return [{ outside: EVERY_OUTSIDE_KIND, doubt: "matches a Service" }];
  if (serviceAccounts) return [];
  if (!selector && !namespaceSelector && !home) {
    // A global policy's `notSelector` alone takes in every address that is not in a set that it names.
    return [{ outside: EVERY_OUTSIDE_KIND, doubt: sets.length > 0 ? "leaves network sets out" : undefined }];
  }
  const takesGlobal = namespaceSelector ? holdsWithoutNamespace(namespaceSelector) : !home;
  const global = takesGlobal ? labelChoices(entity) : [];
  const found = sets.flatMap((set) => (set.namespace ? pods : global).flatMap((choice) => setPeer(set, choice)));
  const lacking: RulePeer = {
    outside: EVERY_OUTSIDE_KIND,
    doubt: "selects network sets or hosts that the source lacks",
  };
  const asksForGlobal = takesGlobal && namespaceSelector?.includes("global");
  return asksForGlobal && found.length === 0 ? [lacking] : found;
}

/** A global set or a host has no namespace's labels, so a selector such as `env != 'prod'` takes it in too. */
function holdsWithoutNamespace(namespaceSelector: string): boolean {
  const text = namespaceSelector
    .replaceAll(/\ball\(\s*\)/g, `has(${NAME_LABEL})`)
    .replaceAll(/\bglobal\(\s*\)/g, `!has(${NAME_LABEL})`);
  return calicoSelector(text, "namespace").some(
    ({ namespaces, patterns = [], doubt }) =>
      !doubt && namespaces.every((each) => satisfies({}, each)) && patterns.every((each) => fitsPattern({}, each)),
  );
}

function setPeer({ namespace, labels, cidrs }: LabelledAddresses, choice: PodChoice): RulePeer[] {
  const { known = [], unknown = [] } = Object.groupBy(choice.namespaces, ({ key }) =>
    key === NAME_LABEL || !namespace ? "known" : "unknown",
  );
  const { pod: patterns = [], namespace: unread = [] } = Object.groupBy(choice.patterns ?? [], ({ of }) => of);
  const isSelected =
    choice.pods.every((each) => satisfies(labels, each)) &&
    patterns.every((each) => fitsPattern(labels, each)) &&
    known.every((each) => satisfies(namespace ? { [NAME_LABEL]: namespace } : {}, each));
  const isUnsure = choice.doubt || unknown.length + unread.length > 0;
  return isSelected
    ? withinBlocks({ ...ANY_END, doubt: isUnsure ? "may select a network set" : undefined }, cidrs)
    : [];
}

/** The part of a peer that an entity's addresses leave. A rule with addresses of one family applies to that family alone. */
function withinNets(peer: RulePeer, { nets, notNets }: Entity, ipVersion: number | undefined): RulePeer[] {
  if (nets.length + notNets.length === 0 && !ipVersion) return [peer];
  if (peer.blocks) return [{ ...peer, doubt: peer.doubt ?? "may select a network set" }];
  const family = ipVersion === 6 || notNets[0]?.includes(":") ? "::/0" : "0.0.0.0/0";
  return withinBlocks(peer, nets.length > 0 ? nets : [family], notNets);
}
