import { z } from "zod";
import type { LabelSelector, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { EVERYONE, inNamespace } from "../../reach/evaluator/openings.ts";
import type { PodChoice, RulePeer } from "../../reach/snapshot/ordered-policy.ts";
import { selectorSchema, textSchema, unsetOr } from "../schemas.ts";
import { ANY_END, BY_DOMAIN, podsOfHome, unfilledValue, withinBlocks, writtenBlocks } from "./rule-parts.ts";

const list = <Item extends z.ZodType>(item: Item) => unsetOr(z.array(item));
const serviceHome = unsetOr(z.object({ namespace: unsetOr(textSchema) }));

/** The fields of a rule that name its peers, without their `from` or `to`. */
export const peerFields = z.object({
  Endpoints: list(z.preprocess((value) => value ?? {}, selectorSchema)),
  Entities: list(textSchema),
  CIDR: unsetOr(writtenBlocks),
  CIDRSet: list(z.object({ cidr: unsetOr(z.coerce.string()), except: unsetOr(writtenBlocks) })),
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
    // Cilium knows pods and nodes by their identities, so an address block matches neither.
    ...withinBlocks({ outside: ["world"] }, CIDR),
    // Its engine passes over an exception of every address.
    ...CIDRSet.flatMap(({ cidr, except = [] }): RulePeer[] =>
      cidr
        ? withinBlocks(
            { outside: ["world"] },
            [cidr],
            except.filter((hole) => !hole.endsWith("/0")),
          )
        : [{ outside: ["world"], doubt: "matches a group of address blocks" }],
    ),
    ...Nodes.map((): RulePeer => ({ outside: ["node"], doubt: "selects nodes by label" })),
    ...(FQDNs.length > 0 ? [BY_DOMAIN] : []),
    ...Groups.map((): RulePeer => ({ outside: ["world"], doubt: "matches a cloud provider's groups" })),
    ...Services.map(({ k8sService, k8sServiceSelector }): RulePeer => {
      const pods = podsOfHome((k8sService ?? k8sServiceSelector)?.namespace);
      return { ...ANY_END, pods, doubt: "matches Services" };
    }),
  ];
}

const oneNode: RulePeer = { outside: ["node"], doubt: "matches either the pod's own node or the others, and not both" };
const world = (cidr: string): RulePeer => ({ outside: ["world"], blocks: { cidrs: [cidr], except: [] } });
const WHOLE_CLUSTER: RulePeer = { pods: EVERYONE, outside: ["node", "apiServer"] };
const ENTITIES = new Map<string, RulePeer[]>([
  ["all", [ANY_END]],
  ["cluster", [WHOLE_CLUSTER]],
  ["cluster-mesh", [WHOLE_CLUSTER]],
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
    const staysHome = home !== undefined && !requirements(selector).some(({ key }) => namespaceKey(key));
    return [{ pods: staysHome ? { ...choice, namespaces: inNamespace(home) } : choice }];
  }
  return requirements(selector).length === 1 && isPositive(reserved)
    ? entityPeers([reserved.key.slice(RESERVED.length)])
    : [{ ...ANY_END, doubt: `selects by ${reserved.key}` }];
}

/** The pods that a policy applies to. An identity such as `reserved:ingress` is no pod. */
export function ciliumSubjects(selector: LabelSelector | undefined, home: string | undefined): PodChoice[] {
  if (!selector || requirements(selector).some((each) => each.key.startsWith(RESERVED) && isPositive(each))) return [];
  if (home === undefined) return [endpointChoice(selector)];
  // Cilium writes the policy's own namespace over this one spelling of the key, and any other must hold as well.
  return [endpointChoice({ ...selector, matchLabels: { ...selector.matchLabels, [`k8s:${NAMESPACE_KEY}`]: home } })];
}

function isPositive({ operator }: Requirement): boolean {
  return operator === "In" || operator === "Exists";
}

const NAMESPACE_KEY = "io.kubernetes.pod.namespace";
const NAMESPACE_LABEL_PREFIX = "io.cilium.k8s.namespace.labels.";

/** Cilium makes these labels up itself, or they come from another source than Kubernetes. */
const MADE_UP_KEY = /:|^io\.cilium\./;

/** Cilium leaves these labels out of a pod's identity, unless its `labels` setting, which nsjoin cannot see, lists them. */
const LEFT_OUT_KEY =
  /^(io\.kubernetes|kubernetes\.io|k8s\.io|topology\.kubernetes\.io|.*beta\.kubernetes\.io|annotation|etcd_node|pod-template-(hash|generation)|controller-(revision-hash|uid)|statefulset\.kubernetes\.io\/pod-name|apps\.kubernetes\.io\/pod-index|batch\.kubernetes\.io\/(controller-uid|job-completion-index))/;

function withoutSource(key: string): string {
  return key.replace(/^(k8s|any):/, "");
}

/** The label of the namespace that a key stands for, if it stands for one. */
function namespaceKey(written: string): string | undefined {
  const key = withoutSource(written);
  if (key === NAMESPACE_KEY) return NAME_LABEL;
  return key.startsWith(NAMESPACE_LABEL_PREFIX) ? key.slice(NAMESPACE_LABEL_PREFIX.length) : undefined;
}

function endpointChoice(selector: LabelSelector): PodChoice {
  const [namespaces, pods, doubts]: [Requirement[], Requirement[], string[]] = [[], [], []];
  for (const requirement of requirements(selector)) {
    const key = withoutSource(requirement.key);
    const [ofNamespace, unfilled] = [namespaceKey(key), unfilledValue(requirement)];
    if (unfilled) doubts.push(unfilled);
    else if (ofNamespace) namespaces.push({ ...requirement, key: ofNamespace });
    else if (MADE_UP_KEY.test(key)) doubts.push(`selects by ${key}`);
    else if (!LEFT_OUT_KEY.test(key)) pods.push({ ...requirement, key });
    else {
      doubts.push(`selects by ${key}, which Cilium by default leaves out of a pod's identity`);
      if (isPositive(requirement)) pods.push({ ...requirement, key });
    }
  }
  const mayBeRemote = requirements(selector).some(({ key }) => withoutSource(key) === "io.cilium.k8s.policy.cluster");
  return { namespaces, pods, doubt: doubts[0], mayBeRemote };
}
