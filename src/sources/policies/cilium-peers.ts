import { z } from "zod";
import type { LabelSelector, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { EVERYONE, inNamespace } from "../../reach/evaluator/openings.ts";
import type { PodChoice, RulePeer } from "../../reach/snapshot/ordered-policy.ts";
import { selectorSchema, text, unsetOr } from "../schemas.ts";
import { ANY_END, addressOrBlock, BY_DOMAIN } from "./rule-parts.ts";

const list = <Item extends z.ZodType>(item: Item) => unsetOr(z.array(item));
const serviceHome = unsetOr(z.object({ namespace: unsetOr(text) }));

/** The fields of a rule that name its peers, without their `from` or `to`. */
export const peerFields = z.object({
  Endpoints: list(z.preprocess((value) => value ?? {}, selectorSchema)),
  Entities: list(text),
  CIDR: list(addressOrBlock),
  CIDRSet: list(z.object({ cidr: unsetOr(addressOrBlock), except: list(addressOrBlock) })),
  Nodes: list(selectorSchema),
  FQDNs: list(z.unknown()),
  Groups: list(z.unknown()),
  Services: list(z.object({ k8sService: serviceHome, k8sServiceSelector: serviceHome })),
});

/** `home` is the policy's namespace, if it has one. */
export function ciliumPeers(fields: z.infer<typeof peerFields>, home: string | undefined): RulePeer[] {
  const {
    Endpoints = [],
    Entities = [],
    CIDR = [],
    CIDRSet = [],
    Nodes = [],
    FQDNs = [],
    Groups = [],
    Services = [],
  } = fields;
  return [
    ...Endpoints.flatMap((selector) => endpointPeers(selector, home)),
    ...entityPeers(Entities),
    ...[...CIDR.map((cidr) => ({ cidr, except: [] })), ...CIDRSet].map(
      ({ cidr, except = [] }): RulePeer =>
        // Cilium knows pods and nodes by their identities, so an address block matches neither.
        cidr
          ? { outside: ["world"], blocks: { cidrs: [cidr], except } }
          : { outside: ["world"], doubt: "matches a group of address blocks" },
    ),
    ...Nodes.map((): RulePeer => ({ outside: ["node"], doubt: "selects nodes by label" })),
    ...(FQDNs.length > 0 ? [BY_DOMAIN] : []),
    ...Groups.map((): RulePeer => ({ outside: ["world"], doubt: "matches a cloud provider's groups" })),
    ...Services.map(({ k8sService, k8sServiceSelector }): RulePeer => {
      const namespace = (k8sService ?? k8sServiceSelector)?.namespace;
      const pods = namespace ? { namespaces: inNamespace(namespace), pods: [] } : EVERYONE;
      return { ...ANY_END, pods, doubt: "matches Services" };
    }),
  ];
}

const oneNode: RulePeer = { outside: ["node"], doubt: "matches either the pod's own node or the others, and not both" };
const world = (cidr: string): RulePeer => ({ outside: ["world"], blocks: { cidrs: [cidr], except: [] } });
const ENTITIES = new Map<string, RulePeer[]>([
  ["all", [ANY_END]],
  ["cluster", [{ pods: EVERYONE, outside: ["node", "apiServer"] }]],
  ["world", [{ outside: ["world"] }]],
  ["world-ipv4", [world("0.0.0.0/0")]],
  ["world-ipv6", [world("::/0")]],
  ["kube-apiserver", [{ outside: ["apiServer"] }]],
  ["host", [oneNode]],
  ["remote-node", [oneNode]],
  // These are Cilium's own endpoints, and pods that it does not manage or has not yet given an identity.
  ...["ingress", "health", "init", "unmanaged", "none"].map((name): [string, RulePeer[]] => [name, []]),
]);

function entityPeers(names: readonly string[]): RulePeer[] {
  const everyNode: RulePeer[] = names.includes("host") && names.includes("remote-node") ? [{ outside: ["node"] }] : [];
  const unknown = (name: string) => [{ ...ANY_END, doubt: `matches the entity ${JSON.stringify(name)}` }];
  return [...everyNode, ...names.flatMap((name) => ENTITIES.get(name) ?? unknown(name))];
}

const RESERVED = "reserved:";

function endpointPeers(selector: LabelSelector, home: string | undefined): RulePeer[] {
  const reserved = requirements(selector).find(({ key }) => key.startsWith(RESERVED));
  if (!reserved) {
    const choice = endpointChoice(selector);
    const staysHome = home !== undefined && choice.namespaces.length === 0;
    return [{ pods: staysHome ? { ...choice, namespaces: inNamespace(home) } : choice }];
  }
  return requirements(selector).length === 1 && isPositive(reserved)
    ? entityPeers([reserved.key.slice(RESERVED.length)])
    : [{ ...ANY_END, doubt: `selects by ${reserved.key}` }];
}

/** The pods that a policy applies to. An identity such as `reserved:ingress` is no pod. */
export function ciliumSubjects(selector: LabelSelector | undefined, home: string | undefined): PodChoice[] {
  if (!selector || requirements(selector).some((each) => each.key.startsWith(RESERVED) && isPositive(each))) return [];
  const choice = endpointChoice(selector);
  if (home === undefined) return [choice];
  return [
    { ...choice, namespaces: [...inNamespace(home), ...choice.namespaces.filter(({ key }) => key !== NAME_LABEL)] },
  ];
}

function isPositive({ operator }: Requirement): boolean {
  return operator === "In" || operator === "Exists";
}

const NAMESPACE_KEY = "io.kubernetes.pod.namespace";
const NAMESPACE_LABEL_PREFIX = "io.cilium.k8s.namespace.labels.";

/** Cilium makes these labels up itself, or by default leaves them out of a pod's identity. */
const UNREAD_KEY =
  /:|^io\.cilium\.|^(pod-template-(hash|generation)|controller-(revision-hash|uid)|statefulset\.kubernetes\.io\/pod-name|apps\.kubernetes\.io\/pod-index|batch\.kubernetes\.io\/(controller-uid|job-completion-index))$/;

function endpointChoice(selector: LabelSelector): PodChoice {
  const [namespaces, pods, unread]: [Requirement[], Requirement[], string[]] = [[], [], []];
  for (const requirement of requirements(selector)) {
    const key = requirement.key.replace(/^(k8s|any):/, "");
    if (key === NAMESPACE_KEY) namespaces.push({ ...requirement, key: NAME_LABEL });
    else if (key.startsWith(NAMESPACE_LABEL_PREFIX))
      namespaces.push({ ...requirement, key: key.slice(NAMESPACE_LABEL_PREFIX.length) });
    else if (UNREAD_KEY.test(key)) unread.push(key);
    else pods.push({ ...requirement, key });
  }
  return { namespaces, pods, doubt: unread[0] && `selects by ${unread[0]}` };
}
