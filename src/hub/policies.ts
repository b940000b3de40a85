import { Failure } from "../failure.ts";
import type { KubeObject } from "../kube/objects.ts";
import { configurationName, hubName } from "../stack/model/hub-names.ts";
import { MANAGED, OWNER } from "../stack/model/labels.ts";
import type { Hub } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";
import { ADMISSION_PROGRAM, type AdmissionData } from "./admission.ts";
import { batchOf, HUB_BATCH } from "./batch.ts";
import { withData } from "./go-template.ts";
import { digest, type NamespaceData, namespaceData } from "./namespace-data.ts";
import { NAMESPACES_PROGRAM, type NamespacesData } from "./namespaces-template.ts";
import {
  CONFIGURATION_POLICY,
  type ConfigurationPolicy,
  exactly,
  HUB_POLICY,
  POLICY_GROUP,
  type Policy,
} from "./objects.ts";
import { CUSTOM_MESSAGE, VERSION_ANNOTATION, versionItem } from "./reporting.ts";

/**
 * A client-side apply, which is what GitOps tools do, copies an object into an annotation of at most 256 KiB. That also
 * leaves etcd's 1.5 MiB room for the status.
 */
const MAX_POLICY_BYTES = 250 * 1024;
/** What a Policy may hold, beside its own few fields and those of a ConfigurationPolicy. */
const ROOM = MAX_POLICY_BYTES - 4096;

/** Users' text may hold `{{`. The hub reads this from a Policy, and a managed cluster from what is inside. */
const NO_TEMPLATES = { [`${POLICY_GROUP}/disable-templates`]: "true" };

/**
 * The job that installs the admission policy. Stored Policies have a ConfigurationPolicy of this name that writes to
 * namespaces with no precondition. By taking its place, this one lets nothing write until that one's last pass has ended.
 */
const ADMISSION_JOB = "cleanup";

/** The Policy that delivers a stack and its `guard`, followed by as many more as its size needs. */
export function hubPolicies(stack: Stack, { namespace }: Hub, guard: readonly KubeObject[]): Policy[] {
  const { owner } = stack;
  const remediationAction = stack.enforcement?.mode ?? "enforce";
  const each = namespaceData(stack);
  // The guard is part of the version because its size decides which part a namespace falls into.
  const version = digest([each.map(({ namespaces }) => namespaces), guard, ADMISSION_PROGRAM, NAMESPACES_PROGRAM]);
  const common = { owner, record: configurationName(owner, namespace, "hub"), version };
  const configuration = (job: string, spec: Partial<ConfigurationPolicy["spec"]>): ConfigurationPolicy => ({
    ...CONFIGURATION_POLICY,
    metadata: {
      name: configurationName(owner, namespace, job),
      annotations: { [VERSION_ANNOTATION]: version, ...(spec["object-templates"] && NO_TEMPLATES) },
    },
    // Pruning also happens when a cluster is deselected, and whenever a template stops listing an object.
    spec: { remediationAction, severity: "high", pruneObjectBehavior: "None", customMessage: CUSTOM_MESSAGE, ...spec },
  });

  // Outside the placement the guard is removed. The admission policy stays, since a pass can outlive its Policy.
  const guarding = configuration("guard", {
    pruneObjectBehavior: "DeleteIfCreated",
    "object-templates": [...guard.map(exactly), versionItem(version)],
  });
  const admission: AdmissionData = { ...common, isEmpty: each.length === 0 };
  const head = [
    configuration(ADMISSION_JOB, { "object-templates-raw": withData(admission, ADMISSION_PROGRAM) }),
    ...(guard.length > 0 ? [guarding] : []),
  ];
  const names = stack.namespaces.map(({ name }) => name);
  const taken = bytes(head) + dataBytes(namesOf(names));
  if (taken + PROGRAM_BYTES > ROOM) throw tooLarge(`The list of ${names.length} namespaces`, taken, "Split the stack.");

  return inParts(each, taken).map((part, index) => {
    const elsewhere = index === 0 && { elsewhere: namesOf(names.slice(part.namespaces.length)) };
    const job = `namespaces-${index + 1}`;
    const batch = batchOf(configurationName(owner, namespace, job), part);
    const data: NamespacesData = { ...common, ...part, ...elsewhere, batch };
    const writer = configuration(job, {
      namespaceSelector: { matchLabels: { [HUB_BATCH]: batch.label } },
      "object-templates-raw": withData(data, NAMESPACES_PROGRAM),
    });
    return {
      ...HUB_POLICY,
      metadata: {
        name: hubName(owner, namespace, index + 1),
        namespace,
        labels: MANAGED,
        annotations: { [OWNER]: owner, ...NO_TEMPLATES },
      },
      spec: {
        disabled: false,
        remediationAction,
        "policy-templates": [...(index === 0 ? head : []), writer].map((objectDefinition) => ({ objectDefinition })),
      },
    };
  });
}

function namesOf(names: readonly string[]): Record<string, 1> {
  return Object.fromEntries(names.map((name) => [name, 1]));
}

const PROGRAM_BYTES = bytes(NAMESPACES_PROGRAM);

/** Whole namespaces, as many to a Policy as fit. The first Policy has `taken` bytes in it already. */
function inParts(each: readonly NamespaceData[], taken: number): NamespaceData[] {
  const empty = (): NamespaceData => ({ namespaces: [], shapes: {}, objects: {} });
  let part = empty();
  const parts = [part];
  let size = taken + PROGRAM_BYTES;
  for (const one of each) {
    const lacking = (field: "shapes" | "objects") => Object.entries(one[field]).filter(([key]) => !part[field][key]);
    const added = () => dataBytes([...one.namespaces, ...lacking("shapes"), ...lacking("objects")]);
    if (size + added() > ROOM) {
      [part, size] = [empty(), PROGRAM_BYTES];
      parts.push(part);
    }
    const more = added();
    if (size + more > ROOM) throw tooLarge(`The namespace "${one.namespaces[0]?.[0]}"`, more, "Give it less to carry.");
    part.namespaces.push(...one.namespaces);
    Object.assign(part.shapes, one.shapes);
    Object.assign(part.objects, one.objects);
    size += more;
  }
  return parts;
}

/** What these entries add to a template. */
function dataBytes(entries: object): number {
  return bytes(withData({ entries }, "")) - bytes(withData({ entries: [] }, "")) + 2;
}

/** As Go writes JSON, with six bytes for each of these characters. */
function bytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, "\\u0000"));
}

function tooLarge(what: string, taken: number, advice: string): Failure {
  const [size, limit] = [taken, ROOM - PROGRAM_BYTES].map((count) => Math.ceil(count / 1024));
  return new Failure(`${what} takes ${size} KiB, and a hub's Policy has room for ${limit} KiB. ${advice}`);
}
