import { z } from "zod";
import { cluster, enforcement, hub } from "./fleet-schema.ts";
import { guard } from "./guard-schema.ts";
import { policySpec } from "./policy-schema.ts";
import { filledList, flag, mapOf, object, oneOf, text } from "./shapes.ts";
import { projectName, projects, rancher } from "./tenant-schema.ts";
import { strategy, tower } from "./tower-schema.ts";
import * as value from "./values.ts";
import { waiver } from "./waiver-schema.ts";

/** The shape of a stack's config. What it puts out is valid input again. Defaults are the model's business. */

export const lifetime = oneOf("long-lived", "short-lived");
export const direction = oneOf("outbound", "inbound", "both");

export const egress = z.union([
  oneOf("open", "restricted"),
  object({ cidrs: filledList(value.cidr, "List the address blocks, or write egress: restricted.") }),
]);

const gate = object({
  pods: value.pods.optional().describe("Labels of the pods that joiners may reach. Default: every pod."),
  ports: value.ports.optional().describe("Ports that joiners may reach: 80, 8000-8010, 53/UDP. Default: every port."),
  deny: z.array(value.name).optional().describe("Namespaces that the gate refuses, whatever their labels."),
  reachJoiners: flag
    .optional()
    .describe("Under restricted egress, lets the gate's pods out to its inbound joiners. Default: false."),
});

const join = object({
  to: value.namespaceName.describe("The target: a namespace of this stack, or one listed under external."),
  gate: value.name.optional().describe("The target's gate. Default: default."),
  direction: direction.optional().describe("outbound is joiner to target, inbound is target to joiner."),
  pods: value.pods
    .optional()
    .describe("The joiner's pods that the target may reach and, under restricted egress, that may go out."),
  strategy: strategy.optional().describe("native, or tower to have Ansible Tower write the old pair of policies."),
});

const exposure = object({
  pods: value.pods.optional().describe("Labels of the pods to expose. Default: every pod."),
  ports: filledList(value.port, "List the ports to expose.").describe("Ports to expose."),
  cidrs: filledList(value.cidr, "List the address blocks to admit.").describe("Address blocks to admit."),
});

const namespace = object({
  lifetime: lifetime.describe("Whether the namespace outlives the namespaces that join it."),
  global: flag.optional().describe("Lets this long-lived namespace reach every other. Default: false."),
  labels: value.namespaceLabels.optional().describe("Labels of the Namespace."),
  annotations: value.annotations.optional().describe("Annotations of the Namespace."),
  gates: mapOf(value.name, gate).optional().describe("What other namespaces may join, by name."),
  joins: z
    .array(z.union([value.joinTarget.transform((to): z.output<typeof join> => ({ to })), join]))
    .optional()
    .describe("The gates that this namespace joins. A name alone joins that target's default gate."),
  expose: mapOf(value.name, exposure).optional().describe("Ways in from address blocks, by name."),
  egress: egress
    .optional()
    .describe("restricted lets pods out only to their namespace, DNS, global namespaces, joins and any cidrs."),
  policies: mapOf(value.policyName, policySpec).optional().describe("Raw NetworkPolicy specs, by name."),
  expires: value.expiry.optional().describe("When `nsjoin expired` starts to list the namespace."),
  ttl: value.duration.optional().describe("The same, counted from the namespace's creation: 72h, 7d."),
  reclaim: oneOf("retain", "delete")
    .optional()
    .describe("What leaving the stack does. Default: retain if long-lived or adopted, and otherwise delete."),
  adopt: z
    .union([flag, object({ from: value.owner })])
    .optional()
    .describe("Takes an existing namespace: true if it never had an owner, or from its last owner."),
  isolate: flag.optional().describe("false gives an adopted namespace no policies yet. Default: true."),
  project: projectName.optional().describe("The project whose subjects get its role in this namespace."),
  handTo: value.owner.optional().describe("The project/stack that may take the namespace, gates and joins intact."),
});

export const namespacesSchema = mapOf(value.namespaceName, namespace);

const systemPeer = object({
  namespace: value.name.describe("The namespace to admit."),
  pods: value.pods.optional().describe("Labels of its pods to admit. Default: every pod."),
  ports: value.ports.optional().describe("Ports that they may reach. Default: every port."),
});

const expectation = object({
  from: value.glob.describe("A pattern of the namespaces that connect."),
  to: value.glob.describe("A pattern of the namespaces that they connect to."),
  reach: oneOf("never", "always").describe("Whether no such pair may connect, or every pair must."),
  ports: value.ports.optional().describe("The ports in question. Default: any port."),
});

export const stackSchema = object({
  platform: oneOf("kubernetes", "openshift").optional().describe("The kind of cluster. Default: kubernetes."),
  defaults: object({
    direction: direction.optional().describe("Of a join that names none. Default: outbound."),
    strategy: strategy.optional().describe("Of a join that names none. Default: native."),
    egress: egress.optional().describe("Of a namespace that names none. Default: open."),
  })
    .optional()
    .describe("What a namespace or join gets when it does not say."),
  namespaces: namespacesSchema.optional().describe("The namespaces that this stack owns, by name."),
  external: z.array(value.namespaceName).optional().describe("Long-lived targets that other stacks own."),
  systemPeers: z.array(systemPeer).optional().describe("Scrapers and agents that may reach every namespace."),
  include: z.array(text).optional().describe("Files with more namespaces: globs, relative to the stack file."),
  expect: z.array(expectation).optional().describe("What must never, or always, be reachable."),
  waivers: z.array(waiver).optional().describe("Findings to let pass for a time, each with its reason."),
  tower: tower.optional().describe("The Ansible Tower that makes joins of strategy tower."),
  guard: guard.optional().describe("Has the API server decide who may join, for the whole cluster. Default: false."),
  projects: projects.optional().describe("Roles for pipelines and who holds them, by name."),
  rancher: rancher.optional().describe("The Rancher in which the projects are made too."),
  cluster: cluster.optional().describe("The stack's cluster, as enforcement selects it."),
  enforcement: enforcement.optional().describe("Where the rules warn, and where they refuse. Default: they refuse."),
  hub: hub
    .optional()
    .describe("Has the Open Cluster Management hub of this context deliver the stack to its clusters."),
  closeGates: z
    .array(value.gateReference)
    .optional()
    .describe("Gates, as target/gate, that may close although other stacks have joined them."),
  teardownTimeout: value.duration.optional().describe("How long the deletion of one namespace may take. Default: 10m."),
});

export type StackConfig = z.output<typeof stackSchema>;
export type NamespaceConfig = z.output<typeof namespace>;
