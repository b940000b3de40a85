import { Failure } from "../failure.ts";
import type { KubeObject } from "../kube/objects.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import { configurationName, hubName } from "../stack/model/hub-names.ts";
import { MANAGED, OWNER } from "../stack/model/labels.ts";
import type { Hub } from "../stack/model/mode.ts";
import type { Namespace, Stack } from "../stack/model/stack.ts";
import { checkTemplate } from "./check-template.ts";
import { cleanupTemplate } from "./cleanup-template.ts";
import {
  CONFIGURATION_POLICY,
  type ConfigurationPolicy,
  type ObjectTemplate,
  POLICY,
  POLICY_GROUP,
  type Policy,
  type PolicyTemplate,
} from "./objects.ts";

/**
 * A client-side apply, which is what GitOps tools do, copies an object into an annotation of at most 256 KiB. That also
 * leaves etcd's 1.5 MiB room for the status, which lists each object.
 */
const MAX_POLICY_BYTES = 250 * 1024;
/** What a Policy may hold, beside its own few fields and those of a ConfigurationPolicy. */
const ROOM = MAX_POLICY_BYTES - 4096;

/** Users' annotations may hold `{{`. The hub reads this from a Policy, and a managed cluster from what is inside. */
const NO_TEMPLATES = { [`${POLICY_GROUP}/disable-templates`]: "true" };

/** The Policy that delivers a stack and its `guard`, followed by as many more as its size needs. */
export function hubPolicies(stack: Stack, { namespace }: Hub, guard: readonly KubeObject[]): Policy[] {
  const { owner } = stack;
  const remediationAction = stack.enforcement?.mode ?? "enforce";
  const configuration = (job: string, spec: Partial<ConfigurationPolicy["spec"]>, version?: string) => ({
    ...CONFIGURATION_POLICY,
    metadata: {
      name: configurationName(owner, namespace, job, version),
      ...(spec["object-templates"] && { annotations: NO_TEMPLATES }),
    },
    // Pruning also happens when a cluster is deselected, and when an object moves from one Policy to the next.
    spec: { remediationAction, severity: "high", pruneObjectBehavior: "None", ...spec } as const,
  });

  // A new check has a new name, so that a verdict on the old list of namespaces never lets the new one through.
  const checked = checkTemplate(stack);
  const check = configuration("check", { "object-templates-raw": checked }, checked);
  const afterCheck = (objectDefinition: ConfigurationPolicy): PolicyTemplate => ({
    extraDependencies: [{ ...CONFIGURATION_POLICY, name: check.metadata.name, compliance: "Compliant" }],
    objectDefinition,
  });
  // What waits for the check is withdrawn while it waits, so the guard does not. Outside the placement it is removed.
  const guarding = configuration("guard", {
    pruneObjectBehavior: "DeleteIfCreated",
    "object-templates": guard.map(exactly),
  });
  const head: PolicyTemplate[] = [
    { objectDefinition: check },
    afterCheck(configuration("cleanup", { "object-templates-raw": cleanupTemplate(stack) })),
    ...(guard.length > 0 ? [{ objectDefinition: guarding }] : []),
  ];
  if (bytes(head) > ROOM) throw tooLarge(`The list of ${stack.namespaces.length} namespaces`, head, "Split the stack.");

  return inParts(stack, bytes(head)).map((templates, index) => ({
    ...POLICY,
    metadata: {
      name: hubName(owner, namespace, index + 1),
      namespace,
      labels: MANAGED,
      annotations: { [OWNER]: owner, ...NO_TEMPLATES },
    },
    spec: {
      disabled: false,
      remediationAction,
      "policy-templates": [
        ...(index === 0 ? head : []),
        ...(templates.length > 0
          ? [afterCheck(configuration(`namespaces-${index + 1}`, { "object-templates": templates }))]
          : []),
      ],
    },
  }));
}

/** Whole namespaces, as many to a Policy as fit. The first Policy has `taken` bytes in it already. */
function inParts(stack: Stack, taken: number): ObjectTemplate[][] {
  let part: ObjectTemplate[] = [];
  const parts = [part];
  let size = taken;
  for (const namespace of stack.namespaces) {
    const templates = namespaceTemplates(namespace, stack);
    const more = bytes(templates);
    if (more > ROOM) throw tooLarge(`The namespace "${namespace.name}"`, templates, "Give it less to carry.");
    if (size + more > ROOM) {
      [part, size] = [[], 0];
      parts.push(part);
    }
    part.push(...templates);
    size += more;
  }
  return parts;
}

function namespaceTemplates(model: Namespace, stack: Stack): ObjectTemplate[] {
  const manifests = namespaceManifests(model, stack);
  return [
    { complianceType: "musthave", objectDefinition: manifests.namespace },
    ...[...allPolicies(manifests), ...manifests.limits].map(exactly),
  ];
}

/** `musthave` merges lists, and so would never take a rule or a peer away. */
function exactly(objectDefinition: KubeObject): ObjectTemplate {
  return { complianceType: "mustonlyhave", metadataComplianceType: "musthave", objectDefinition };
}

/** As Go writes JSON, with six bytes for each of these characters. */
function bytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, "\\u0000"));
}

function tooLarge(what: string, value: unknown, advice: string): Failure {
  const [size, limit] = [bytes(value), ROOM].map((count) => Math.ceil(count / 1024));
  return new Failure(`${what} takes ${size} KiB, and a hub's Policy has room for ${limit} KiB. ${advice}`);
}
