import type { Finding, Severity } from "../stack/model/finding.ts";

/** The one list of rules. A rule's name, severity and wording are written here and nowhere else. */

export interface Rule {
  readonly name: string;
  readonly severity: Severity;
  readonly description: string;
  readonly fix: string;
}

type Entries = Record<string, Omit<Rule, "name">>;

/** These judge a namespace and its policies, in `check`, `up`, the policy pack and `audit` alike. */
const PACK = {
  "no-allow-from-in-long-lived": {
    severity: "error",
    description:
      "A long-lived namespace admits other namespaces only through gates, so that joins leave nothing in it.",
    fix: "Replace it with a gate and a join, or with an opt-in system peer: nsjoin import, pulumi up, then nsjoin prune.",
  },
  "no-forgeable-selector": {
    severity: "error",
    description:
      "Namespaces are selected by kubernetes.io/metadata.name, which nobody can forge, and never by a name label.",
    fix: "Select by kubernetes.io/metadata.name, or move to gates. nsjoin import does both.",
  },
  "namespace-has-lifetime": {
    severity: "error",
    description: "Every namespace says whether it is long-lived or short-lived, and only a long-lived one is global.",
    fix: "Adopt the namespace with nsjoin import, or give it the label nsjoin/lifetime.",
  },
  "namespace-has-default-policies": {
    severity: "error",
    description: "Every namespace has the default policies, unaltered: three, or two if it is closed inside.",
    fix: "Adopt the namespace with nsjoin import, or run pulumi up if it has a stack. A first policy closes it to others.",
  },
  "namespace-is-isolated": {
    severity: "warning",
    description: "An adopted namespace does not stay without its policies.",
    fix: "Declare the gates and joins that it needs, and then remove isolate: false.",
  },
  "egress-keeps-dns": {
    severity: "warning",
    description: "Pods whose egress is restricted can still reach DNS.",
    fix: "Allow UDP and TCP to the DNS pods on port 53, or 5353 on OpenShift, as egress: restricted does. List a DNS server that is no pod under dns.cidrs, which opens port 53 alone.",
  },
} as const satisfies Entries;

/** These judge a stack's config, in `check` and `up`. */
const CONFIG = {
  "join-takes-effect": {
    severity: "warning",
    description: "A join would carry no traffic.",
    fix: "Change the gate or the egress that blocks the join, or remove the join.",
  },
  "join-outside-project": {
    severity: "warning",
    description: "A namespace has a join that its projects do not list. It is an error if a project has enforceJoins.",
    fix: "Add the gate to the project's joins, or end the join.",
  },
  "deny-names-nobody": {
    severity: "warning",
    description:
      "A gate denies a name that its stack does not know, so a misspelling may leave the real one free to join.",
    fix: "Correct the name, or remove it. If the namespace is another stack's, waive this rule for the gate's namespace.",
  },
  "idle-overlay": {
    severity: "warning",
    description:
      "An overlay repeats what it is added to. It changes nothing, and does not hold the value if the shared file changes.",
    fix: "Remove it, or put the key under drop to replace the shared value.",
  },
  "waiver-expiry": {
    severity: "warning",
    description: "A waiver lapses within two weeks. It is an error once the waiver has lapsed.",
    fix: "Remove the cause of the finding, or renew the waiver.",
  },
  "waiver-rule": {
    severity: "warning",
    description: "A waiver names no rule that can be waived.",
    fix: "Correct the rule's name, or remove the waiver.",
  },
} as const satisfies Entries;

/** These judge names, joins and lifetimes in `audit`. */
const JOINS = {
  "stale-join": {
    severity: "error",
    description: "Every peer of a policy names a namespace that is gone. Whoever takes that name gets the access.",
    fix: "Run nsjoin prune --cluster, read its plan, and run it again with --yes. It says why it keeps any.",
  },
  "stale-peer": {
    severity: "error",
    description: "A policy that is still in use also names a namespace that is gone.",
    fix: "Take the name out of the policy. If that leaves a rule without peers, take the rule out: it would admit all.",
  },
  "selector-misses-namespace": {
    severity: "warning",
    description: "A policy means a namespace that exists, and selects it by a label that it lacks.",
    fix: "If the traffic is wanted, write a join or select by kubernetes.io/metadata.name. If not, delete the peer.",
  },
  "one-sided-join": {
    severity: "warning",
    description: "One side allows a join and the other does not.",
    fix: "Run nsjoin explain FROM TO to see what is missing, or remove the half that is left.",
  },
  "guard-missing": {
    severity: "warning",
    description: "Gates and default policies admit whoever carries a label, and only the guard decides who may.",
    fix: "Write nsjoin:guard: true in one stack of the cluster. To do without, write nsjoin:guard: false.",
  },
  "plugin-does-not-enforce": {
    severity: "error",
    description: "The cluster's network plugin is known to ignore NetworkPolicies, so nothing is denied.",
    fix: "Switch on the plugin's policy support, or install one that has it. Then run nsjoin verify.",
  },
  "sweep-not-running": {
    severity: "warning",
    description: "The CronJob that ends lapsed joins and grants has stopped succeeding, so they stay open.",
    fix: "Read kubectl -n nsjoin-system describe cronjob,pods. Until it works, run nsjoin pipeline sweep.",
  },
  "half-made-group": {
    severity: "error",
    description:
      "A namespace that a service makes lacks some of its objects, or a join has its label and not its policies.",
    fix: "Have the service create the group or make the join again, or delete the group.",
  },
  "leftover-join-policy": {
    severity: "error",
    description: "A join has ended, and one of its policies still lets its traffic through.",
    fix: "Run the sweep or pulumi up, or delete the policy.",
  },
  "gate-label-without-gate": {
    severity: "error",
    description: "A namespace carries the label of a gate that its target lacks, and gets in as soon as one is made.",
    fix: "Remove the join or the label, or declare the gate in the target.",
  },
  "join-target-gone": {
    severity: "error",
    description: "A namespace has joined a target that no longer exists.",
    fix: "Remove the join from the joiner's stack and run pulumi up. Without a stack, remove the label.",
  },
  expired: {
    severity: "warning",
    description: "A namespace is past its expires or ttl, and keeps its joins.",
    fix: "nsjoin expired --cluster says which stacks to destroy and which entries to remove.",
  },
  released: {
    severity: "warning",
    description: "A namespace has left its stack and was retained, with its workloads and Secrets.",
    fix: "Delete it, or declare it with adopt: { from: <its last owner> }.",
  },
  "stuck-terminating": {
    severity: "warning",
    description: "A namespace or policy is being deleted and has not gone.",
    fix: "Repair the controller or node that it waits for. Stripping a finalizer skips the clean-up that it stands for.",
  },
  "join-without-consent": {
    severity: "error",
    description: "A namespace has joined a gate whose allow and deny lists do not let it.",
    fix: "Ask the target's owners to allow the joiner, or end the join. nsjoin revoke ends it at once.",
  },
  granted: {
    severity: "warning",
    description: "A grant is in force: a join that no stack declares, with an end.",
    fix: "Let it lapse, end it with nsjoin revoke, or declare the join in the joiner's stack.",
  },
  revoked: {
    severity: "warning",
    description: "A revocation is in force, and keeps a namespace's joins ended.",
    fix: "Remove the join from the joiner's stack, or lift the revocation once its reason has passed.",
  },
  "lapsed-join": {
    severity: "warning",
    description: "A join or grant is past its end. It stays open until the next sweep or up.",
    fix: "Run the sweep or pulumi up. Remove the join from its stack, or give it a later expires.",
  },
} as const satisfies Entries;

/** These find policies that do not do what their author meant, in `audit`. */
const MISTAKES = {
  "allow-all-voids-deny": {
    severity: "error",
    description: "Policies add up, so one that allows everything undoes the namespace's default deny.",
    fix: "Name the peers and ports that are needed, as a gate or under expose, and then delete the policy.",
  },
  "policy-cancelled": {
    severity: "warning",
    description:
      "An application's own policy narrows who reaches its pods, and a default policy or a gate lets the others in anyway.",
    fix: "Write inside: closed on the namespace, or narrow the gate with pods or ports.",
  },
  "policy-rejected": {
    severity: "error",
    description: "The API server stores a policy that Cilium rejects, so none of its rules is enforced.",
    fix: "Correct the policy. Its pods are then isolated, so first check that its rules allow all that they need.",
  },
  "split-peer": {
    severity: "warning",
    description: "A namespace selector and a pod selector stand in two peers, which means either and not both.",
    fix: 'To mean those pods in that namespace, remove the "-" that makes the second selector a peer of its own.',
  },
  "rancher-project-isolation": {
    severity: "warning",
    description: "Rancher's project network isolation lets a project's namespaces reach each other, joined or not.",
    fix: "Give the namespace a project of its own, or turn project network isolation off for the cluster.",
  },
  "open-rule": {
    severity: "warning",
    description: "A rule allows everyone on every port, where there is no default deny for it to undo.",
    fix: "Name the peers or the ports that are needed.",
  },
  "stray-dash": {
    severity: "warning",
    description:
      "A dash splits peers from their ports, or a protocol from its port. The two parts add up, and each allows more.",
    fix: 'To mean both parts together, remove the "-" between them.',
  },
  "rules-switched-off": {
    severity: "warning",
    description: "A policy has rules for a direction that its policyTypes leaves out, so they have no effect.",
    fix: "Add the direction to policyTypes, or remove the rules. Adding Egress also cuts off DNS, unless a rule allows it.",
  },
  "selects-nothing": {
    severity: "warning",
    description: "A selector matches none of the source's workloads or namespaces.",
    fix: "Correct the selector, or remove what it belongs to. A pod that no policy selects is open.",
  },
  "ignored-field": {
    severity: "warning",
    description: "A policy has a field that Kubernetes drops, such as a label outside matchLabels, and so allows more.",
    fix: "Move a selector's labels under matchLabels, and correct the spelling or indentation of any other field.",
  },
  "peer-lacks-namespace": {
    severity: "warning",
    description:
      "A peer without a namespaceSelector means pods of the policy's own namespace, and these pods are elsewhere.",
    fix: "Add a namespaceSelector to the same peer, or write a gate and a join.",
  },
  "service-port": {
    severity: "warning",
    description: "A rule has a Service's port, and policies see only the container's port that the Service leads to.",
    fix: "Write the container's port, which is the Service's targetPort.",
  },
  "unknown-port-name": {
    severity: "warning",
    description: "A rule names a port that none of the pods in question has, so it opens nothing.",
    fix: "Write the name or number of a container's port. The name of a Service's port does not count.",
  },
  "carries-nothing": {
    severity: "warning",
    description: "A rule can never match: its protocol or its address is the wrong one, or the other pod refuses.",
    fix: "If the traffic is wanted, make the change that the finding names. If not, remove the rule.",
  },
  "ambient-tunnel-port": {
    severity: "warning",
    description:
      "Istio's ambient mesh carries traffic between its pods on TCP/15008, and a rule with ports leaves that out.",
    fix: "Allow TCP/15008 too. The tunnel carries every port, so limit the ports with an AuthorizationPolicy.",
  },
  "shut-out": {
    severity: "warning",
    description: "Isolation shuts out what must call a pod, such as the API server, a gateway, Prometheus or a mesh.",
    fix: "Open the container's port: with expose for the API server or a load balancer, or with admit for a caller that runs in the cluster.",
  },
} as const satisfies Entries;

/** These hold a cluster against its stacks, in `audit`. */
const DRIFT = {
  "undeclared-label": {
    severity: "warning",
    description: "A stack's namespace has a label that the stack does not declare. One that grants access is an error.",
    fix: "Declare it or remove it. pulumi up removes gate labels and the global label, and leaves the others.",
  },
  "undeclared-policy": {
    severity: "error",
    description: "A stack's namespace holds a policy that the stack does not declare.",
    fix: "Declare it as a gate, as a join or under policies, or delete it. nsjoin prune deletes what a gate covers.",
  },
  "undeclared-namespace": {
    severity: "error",
    description: "A namespace names a stack as its owner, and that stack does not declare it.",
    fix: "Run pulumi up. If the stack's state has lost the namespace, declare it again or delete it.",
  },
  "differs-from-stack": {
    severity: "error",
    description: "Something that a stack declares is missing or has been changed.",
    fix: "Run pulumi up.",
  },
  expectation: {
    severity: "error",
    description: "An entry of a stack's expect is broken.",
    fix: "Run nsjoin explain FROM TO, and change the joins or the expectation.",
  },
} as const satisfies Entries;

/** These find access that recorded traffic did not use, in `audit --flows`. */
const UNUSED = {
  "unused-join": {
    severity: "warning",
    description: "No recorded traffic used a join.",
    fix: "Ask the joiner's team, and then remove the join or give it an expires.",
  },
  "unused-gate": {
    severity: "warning",
    description: "No recorded traffic came in through a gate.",
    fix: "Ask the target's team, and then remove the gate and its joins.",
  },
  "unused-port": {
    severity: "warning",
    description: "No recorded traffic used a port that a gate or an admit entry lists.",
    fix: "Ask the namespace's team, and then take the port off the list.",
  },
  "unused-peer": {
    severity: "warning",
    description: "No recorded traffic came in from a system peer.",
    fix: "Remove the admit entry or, if no namespace needs the peer, the entry under systemPeers.",
  },
} as const satisfies Entries;

/** The rules, as the reference groups them. */
export const RULE_GROUPS = {
  pack: PACK,
  config: CONFIG,
  joins: JOINS,
  mistakes: MISTAKES,
  drift: DRIFT,
  unused: UNUSED,
};

const ALL = { ...PACK, ...CONFIG, ...JOINS, ...MISTAKES, ...DRIFT, ...UNUSED };

export type RuleName = keyof typeof ALL;

export function rule(name: RuleName): Rule {
  return { name, ...ALL[name] };
}

/** Every rule, by name. */
export const RULES: ReadonlyMap<string, Rule> = new Map(Object.keys(ALL).map((name) => [name, rule(name as RuleName)]));

/** The names of the rules that `audit` applies. */
export const AUDIT_RULES: readonly string[] = [...RULES.keys()].filter((name) => !Object.hasOwn(CONFIG, name));

/** A finding about a policy or, without `namespace`, about the namespace called `name`. */
export function finding(
  rule: RuleName,
  { name, namespace = name }: { name: string; namespace?: string },
  message: string,
): Finding {
  return { rule, severity: ALL[rule].severity, namespace, name, message };
}
