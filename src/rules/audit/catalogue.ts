import type { Finding } from "../../stack/model/finding.ts";
import { NAMESPACE_RULES, POLICY_RULES } from "../all.ts";
import type { Rule } from "../rule.ts";

const OWN_RULES = {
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
  "allow-all-voids-deny": {
    severity: "error",
    description: "Policies add up, so one that allows everything undoes the namespace's default deny.",
    fix: "Name the peers and ports that are needed, as a gate or under expose, and then delete the policy.",
  },
  "split-peer": {
    severity: "warning",
    description: "A namespace selector and a pod selector stand in two peers, which means either and not both.",
    fix: 'To mean those pods in that namespace, remove the "-" that makes the second selector a peer of its own.',
  },
  "one-sided-join": {
    severity: "warning",
    description: "One side allows a join and the other does not.",
    fix: "Run nsjoin explain FROM TO to see what is missing, or remove the half that is left.",
  },
  "rancher-project-isolation": {
    severity: "warning",
    description: "Rancher's project network isolation lets a project's namespaces reach each other, joined or not.",
    fix: "Give the namespace a project of its own, or turn project network isolation off for the cluster.",
  },
  "guard-missing": {
    severity: "warning",
    description: "Gates and default policies admit whoever carries a label, and only the guard decides who may.",
    fix: 'Write guard: true in the platform stack. To do without, waive this rule for the namespace "*".',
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
} as const satisfies Record<string, Omit<Rule, "name"> & { fix: string }>;

/** How to fix, in a cluster, what the rules of the pack and of `check` find. */
const FIXES: Record<string, string> = {
  "no-allow-from-in-long-lived": "Replace it with a gate and a join: nsjoin import, pulumi up, then nsjoin prune.",
  "no-forgeable-selector": "Select by kubernetes.io/metadata.name, or move to gates. nsjoin import does both.",
  "namespace-has-lifetime": "Adopt the namespace with nsjoin import, or give it the label nsjoin/lifetime.",
  "namespace-has-default-policies":
    "Adopt the namespace with nsjoin import, or run pulumi up if it has a stack. A first policy closes it to others.",
  "namespace-is-isolated": "Declare the gates and joins that it needs, and then remove isolate: false.",
  "egress-keeps-dns": "Use egress: restricted, or allow UDP and TCP to the DNS pods: port 53, or 5353 on OpenShift.",
  expectation: "Run nsjoin explain FROM TO, and change the joins or the expectation.",
};

const EXPECTATION = { name: "expectation", description: "What a stack lists under expect holds." };

export interface Advice {
  readonly description: string;
  readonly fix: string;
}

/** Every rule that an audit applies, by name. */
export const CATALOGUE: ReadonlyMap<string, Advice> = new Map([
  ...Object.entries<Advice>(OWN_RULES),
  ...[...POLICY_RULES, ...NAMESPACE_RULES, EXPECTATION].map(({ name, description }): [string, Advice] => [
    name,
    { description, fix: FIXES[name] ?? "Do as each finding says." },
  ]),
]);

/** A finding about a policy or, without `namespace`, about the namespace called `name`. */
export function finding(
  rule: keyof typeof OWN_RULES,
  { name, namespace = name }: { name: string; namespace?: string },
  message: string,
): Finding {
  return { rule, severity: OWN_RULES[rule].severity, namespace, name, message };
}

export function isWaived({ waiver }: Finding): boolean {
  return waiver !== undefined && !waiver.lapsed;
}
