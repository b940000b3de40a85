import { z } from "zod";
import { guard, sweep } from "./guard-schema.ts";
import { limits, quota } from "./limits-schema.ts";
import { admission, apiServer, direction, dns, egress, exposure, gate, join, systemPeer } from "./network-schema.ts";
import { labelSelector, policySpec } from "./policy-schema.ts";
import { filledList, flag, mapOf, object, oneOf, text, textWhere } from "./shapes.ts";
import { projectName, projects, rancher } from "./tenant-schema.ts";
import { strategy, tower } from "./tower-schema.ts";
import * as value from "./values.ts";
import { waiver } from "./waiver-schema.ts";

/** The shape of a stack's config. What it puts out is valid input again. Defaults are the model's business. */

const lifetime = oneOf("long-lived", "short-lived");

const namespaceKeys = object({
  lifetime: lifetime.describe("Whether the namespace outlives the namespaces that join it."),
  contact: value.oneLine.optional().describe("Whom to ask about the namespace. Refusals and reviews show it."),
  global: flag.optional().describe("Lets this long-lived namespace reach every other. Default: false."),
  labels: value.namespaceLabels.optional().describe("Labels of the Namespace."),
  annotations: value.annotations.optional().describe("Annotations of the Namespace."),
  gates: mapOf(value.name, gate).optional().describe("What other namespaces may join, by name."),
  joins: z
    .array(join)
    .optional()
    .describe("The gates that this namespace joins, as target/gate. A name alone joins that target's default gate."),
  admit: z.array(admission).optional().describe("The opt-in system peers that may reach this namespace."),
  expose: mapOf(value.name, exposure).optional().describe("Ways in from address blocks or from anyone, by name."),
  inside: oneOf("open", "closed")
    .optional()
    .describe("closed leaves out allow-from-same-namespace, so that only policies connect its pods. Default: open."),
  egress: egress
    .optional()
    .describe(
      "restricted lets pods out only to their namespace, DNS, global namespaces and joins. A map adds to that. Default: open.",
    ),
  quota: quota.optional().describe("The hard limits of a ResourceQuota, such as pods: 50."),
  limits: limits.optional().describe("A LimitRange for each container."),
  policies: mapOf(value.policyName, policySpec).optional().describe("Raw NetworkPolicy specs, by name."),
  expires: value.expiry.optional().describe("When `nsjoin expired` starts to list the namespace."),
  ttl: value.duration.optional().describe("The same, counted from the namespace's creation: 72h, 7d."),
  reclaim: oneOf("retain", "delete")
    .optional()
    .describe("What leaving the stack does. Default: retain if long-lived or adopted, and otherwise delete."),
  adopt: z
    .union([flag, object({ from: value.owner.describe("The last owner, as project/stack.") })])
    .optional()
    .describe("Takes an existing namespace: true if it never had an owner, or from its last owner. Default: false."),
  isolate: flag.optional().describe("false gives an adopted namespace no policies yet. Default: true."),
  reopen: flag
    .optional()
    .describe("With isolate: false, lets a namespace that has its policies lose them again. Default: false."),
  project: z
    .union([projectName, z.array(projectName)])
    .optional()
    .describe("The project, or projects, whose subjects get their role here. The namespace belongs to the first."),
  handTo: value.owner.optional().describe("The project/stack that may take the namespace, gates and joins intact."),
});

const LAYER_KEYS = {
  overlay: flag.optional().describe("Adds these keys to the entry of the same name in another file. Default: false."),
  drop: z
    .array(text)
    .optional()
    .describe("Inherited keys or entries to leave out, such as quota, labels.team or joins.payments/postgres."),
};

const PROFILE = "The profiles whose keys the namespace gets, in order. Its own keys come last.";

/** A namespace once its profiles and overlays have been applied. */
const namespace = object({ ...namespaceKeys.shape, profile: z.array(value.name).optional(), ...LAYER_KEYS });

/** A profile, or a namespace as its file has it. A profile may give it what it lacks. */
const profile = object({ ...namespaceKeys.partial().shape, ...LAYER_KEYS });

export const writtenNamespace = object({
  profile: z
    .union([value.name, z.array(value.name)])
    .optional()
    .describe(PROFILE),
  ...profile.shape,
});

export const namespacesSchema = mapOf(value.namespaceName, writtenNamespace);

const expectation = object({
  from: value.glob.describe("A pattern of the namespaces that connect."),
  to: value.glob.describe("A pattern of the namespaces that they connect to."),
  reach: oneOf("never", "always").describe("Whether no such pair may connect, or every pair must."),
  ports: value.numberedPorts.optional().describe("The ports in question. Default: any port."),
});

const cluster = object({
  name: textWhere(
    (value) => !/^[^\p{C}]{1,253}$/u.test(value) && "is not a cluster's name: use 1 to 253 printable characters.",
  ).describe("What the cluster is called in reports."),
  labels: mapOf(value.labelKey, value.labelValue)
    .optional()
    .describe("What placement and enforceOn select by. Default: none."),
});

const enforcement = object({
  mode: oneOf("inform", "enforce").describe("Whether the rules warn or refuse."),
  placement: labelSelector.optional().describe("The clusters on which the rules apply. Default: all."),
  enforceOn: labelSelector.optional().describe("Those of the placed clusters that enforce, whatever the mode."),
});

const hub = object({
  namespace: value.name.describe("The hub's namespace for the Policy and its placement."),
  clusterSets: filledList(value.name, "Name the ManagedClusterSets to choose clusters from.").describe(
    "The ManagedClusterSets to choose clusters from.",
  ),
});

const FILES = "A glob of files, relative to the stack file.";

export const inclusion = z.union([
  text,
  object({
    files: text.describe(FILES),
    trusted: flag.optional().describe("Lets the files hold overlays and global namespaces. Default: false."),
  }),
]);

export const stackSchema = object({
  platform: oneOf("kubernetes", "openshift").optional().describe("The kind of cluster. Default: kubernetes."),
  platformPeers: flag
    .optional()
    .describe(
      "With platform: openshift, lets the router, monitoring and the host network reach every namespace. Default: true.",
    ),
  defaults: object({
    direction: direction.optional().describe("Of a join that names none. Default: outbound."),
    strategy: strategy.optional().describe("Of a join that names none. Default: native."),
    egress: egress.optional().describe("Of a namespace that names none. Default: open."),
  })
    .optional()
    .describe("What a namespace or join gets when it does not say."),
  resources: oneOf("separate", "compact")
    .optional()
    .describe("compact applies many namespaces as few Pulumi resources, which is far quicker. Default: separate."),
  profiles: mapOf(value.name, profile).optional().describe("Named sets of namespace keys, which namespaces share."),
  namespaces: mapOf(value.namespaceName, namespace).optional(),
  dns: dns.optional().describe("DNS servers that restricted egress reaches, beside the platform's DNS pods."),
  apiServer: apiServer.optional().describe("Where egress.apiServer leads. Default: what the cluster says at each up."),
  external: z.array(value.namespaceName).optional().describe("Long-lived targets that other stacks own."),
  systemPeers: z
    .array(systemPeer)
    .optional()
    .describe("Controllers, scrapers and agents that may reach every namespace, or those that admit them."),
  include: z.array(inclusion).optional().describe("Files with more namespaces: globs, relative to the stack file."),
  expect: z.array(expectation).optional().describe("What must never, or always, be reachable."),
  waivers: z.array(waiver).optional().describe("Findings to let pass for a time, each with its reason."),
  tower: tower.optional().describe("The Ansible Tower that makes joins of strategy tower."),
  guard: guard
    .optional()
    .describe(
      "true has the API server decide who may join, for the whole cluster. false accepts a cluster with no guard. Default: gates and global namespaces need another stack's guard.",
    ),
  sweep: sweep.optional().describe("The CronJob that ends lapsed joins and grants. Default: it comes with the guard."),
  eject: flag
    .optional()
    .describe("Has the next up leave the cluster's access as it is, and own nothing. Default: false."),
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

/** The stack as its files have it, for editors and the reference. */
export const writtenStackSchema = object({
  ...stackSchema.shape,
  namespaces: namespacesSchema.optional().describe("The namespaces that this stack owns, by name."),
});

export type StackConfig = z.output<typeof stackSchema>;
export type NamespaceConfig = z.output<typeof namespace>;
