import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Failure } from "../failure.ts";
import {
  groupOf,
  isCustom,
  isKind,
  isPolicyKind,
  isUnrendered,
  misspeltKind,
  NAMESPACE,
  POLICY,
  WORKLOAD_KINDS,
} from "../kube/kinds.ts";
import type { NamespaceObject, NetworkPolicy, PolicySpec } from "../kube/objects.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import { LABEL_VALUE, requirements } from "../kube/selector.ts";
import { append } from "../multimap.ts";
import { policyName } from "../reach/caveats.ts";
import { selectionsIn } from "../reach/ordered-policy.ts";
import type { Caveat, SnapshotParts } from "../reach/snapshot.ts";
import type { ObjectName } from "../reach/surroundings.ts";
import { printable, quote } from "../wording.ts";
import { OtherPolicies } from "./policies/other-policies.ts";
import { homeSchema, namespaceSchema, policySchema, type Read, strictPolicySchema } from "./schemas.ts";
import { SurroundingObjects } from "./surrounding-objects.ts";
import { type DeclaredWorkload, podsOf, workloadOf } from "./workload.ts";

/** Whatever a document or a list item turns out to hold. */
interface Unchecked {
  readonly apiVersion?: unknown;
  readonly kind?: unknown;
  readonly items?: unknown;
  readonly message?: unknown;
  readonly metadata?: { readonly name?: unknown; readonly namespace?: unknown; readonly continue?: unknown } | null;
  readonly spec?: { readonly template?: { readonly spec?: { readonly containers?: unknown } } } | null;
}

interface TypeMeta {
  readonly apiVersion?: unknown;
  readonly kind?: unknown;
}

const OBJECT_FIELDS = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_FIELDS = [
  ...["name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers", "managedFields"],
  ...["uid", "resourceVersion", "generation", "selfLink", "clusterName"],
  ...["creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"],
];

const NOTES = {
  otherWorkload: "Pod templates of other APIs are not judged",
  unknownField: "Fields that their kind does not have are ignored, which can open more than their author meant",
  badLabel: "Label values that Kubernetes does not allow are taken as written, so they match only their exact like",
  redefined: "Objects are defined twice and differently. The last counts, as it would with kubectl apply",
  kindless: "Documents without a kind are ignored",
  emptyList: "Lists are empty, which is also what kubectl prints when it is forbidden to list",
  malformed: "Objects that the API server would refuse are left out",
  unrendered: "Kustomizations and templates are not expanded. Give their output instead",
};

export interface ReadOptions {
  /** Whether to read pods and pod templates. With "if-allowed", a forbidden list or a faulty one is only a caveat. */
  readonly workloads?: boolean | "if-allowed";
}

/** Collects and checks Kubernetes objects, from files or from an API server. */
export class Inventory {
  readonly #wantsWorkloads: ReadOptions["workloads"];
  readonly #namespaces = new Map<string, NamespaceObject>();
  readonly #policies = new Map<string, NetworkPolicy>();
  /** By kind, namespace and name. One that leaves its name to the server can replace no other. */
  readonly #workloads = new Map<string | DeclaredWorkload, DeclaredWorkload>();
  readonly #surroundings = new SurroundingObjects();
  readonly #otherPolicies = new OtherPolicies();
  readonly #customResources: ObjectName[] = [];
  readonly #ignoredFields = new Map<string, string[]>();
  readonly #inhabited = new Set<string>();
  readonly #notes = new Map<keyof typeof NOTES, string[]>();
  /** How many Kubernetes objects and lists it has met, of any kind. */
  seen = 0;
  /** How many of those were not lists. */
  objects = 0;

  constructor({ workloads = false }: ReadOptions) {
    this.#wantsWorkloads = workloads;
  }

  /** Takes an object or a list of them. The items of a typed list may leave their type to `inherited`. */
  add(value: unknown, place: string, inherited: TypeMeta = {}): void {
    if (value === null) return;
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) this.add(item, `${place}[${index}]`, inherited);
      return;
    }
    const object: Unchecked = typeof value === "object" ? value : {};
    const { kind = inherited.kind, apiVersion = inherited.apiVersion } = object;
    if (typeof kind !== "string" || kind === "") {
      if (object.apiVersion && object.metadata) throw new Failure(`${place}\n  The object has no kind.`);
      append(this.#notes, "kindless", place);
      return;
    }
    this.seen++;
    if (kind === "Status")
      throw new Failure(`${place}\n  This is an error from the API server: ${quote(object.message)}`);
    if (kind.endsWith("List") && "items" in object) {
      if (object.metadata?.continue) throw new Failure(`${place}\n  This is only one page of a longer list.`);
      if (object.items !== null && !Array.isArray(object.items)) throw new Failure(`${place}\n  items must be a list.`);
      if (kind === "List" && !object.items?.length) append(this.#notes, "emptyList", place);
      this.add(object.items, `${place} items`, kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -4) });
      return;
    }
    this.objects++;
    if (typeof apiVersion === "string") {
      this.#addObject(object, apiVersion, kind, place);
    } else if ([NAMESPACE, POLICY, ...WORKLOAD_KINDS].some((known) => known.kind === kind)) {
      throw new Failure(`${place}  ${describe(kind, object)}\n  The object has no apiVersion.`);
    }
  }

  parts(): SnapshotParts {
    const policies = [...this.#policies.values()];
    const surroundings = this.#surroundings.parts();
    const { otherPolicies, plugin, unjudged } = this.#otherPolicies.parts();
    const selected = () => [
      ...otherPolicies.flatMap(selectionsIn).flatMap(({ pods }) => pods.flatMap(({ values = [] }) => values)),
      ...policies.flatMap(({ spec }) => selectorValues(spec)),
      ...surroundings.services.flatMap(({ selector = {} }) => Object.values(selector)),
    ];
    return {
      ...surroundings,
      otherPolicies,
      plugin,
      ignoredFields: policies.flatMap((policy) => {
        const { namespace, name } = policy.metadata;
        return this.#ignoredFields.get(policyName(policy))?.map((path) => ({ namespace, name, path })) ?? [];
      }),
      customResources: this.#customResources,
      namespaces: [...this.#namespaces.values()],
      policies,
      workloads: this.#wantsWorkloads ? podsOf([...this.#workloads.values()], new Set(selected())) : [],
      inhabited: [...this.#inhabited],
      unjudged: [
        ...unjudged,
        ...[...this.#notes].map(([note, subjects]): Caveat => ({ kind: "input", message: NOTES[note], subjects })),
      ],
    };
  }

  #addObject(object: Unchecked, apiVersion: string, kind: string, place: string): void {
    const read: Read = (schema) => {
      const { data, error } = schema.safeParse(object);
      if (!error) return data;
      const faults = error.issues.slice(0, 5).map(({ path, message }) => `\n  ${z.core.toDotPath(path)}: ${message}.`);
      throw new Failure(`${place}  ${describe(kind, object)}${faults.join("")}`);
    };
    if (isKind(NAMESPACE, apiVersion, kind)) {
      this.#addNamespace({ ...read(namespaceSchema), apiVersion: "v1", kind: "Namespace" });
      this.#checkFields(object, String(object.metadata?.name));
    } else if (isKind(POLICY, apiVersion, kind)) {
      const strict = strictPolicySchema.safeParse(object);
      const { metadata, spec = {} } = strict.data ?? read(policySchema);
      const policy: NetworkPolicy = {
        apiVersion: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        metadata: { ...metadata, namespace: metadata.namespace || "default" },
        spec,
      };
      this.#addPolicy(policy, strict.error?.issues ?? []);
      this.#checkFields(object, policyName(policy));
    } else if (WORKLOAD_KINDS.some((known) => isKind(known, apiVersion, kind))) {
      const add = () => this.#addWorkload(workloadOf(kind, read), kind, object);
      if (this.#wantsWorkloads === true) add();
      else if (this.#wantsWorkloads) this.#leniently(add);
      const { data } = homeSchema.safeParse(object);
      if (data) this.#inhabited.add(data.metadata.namespace || "default");
    } else {
      this.#addOther(object, apiVersion, kind, place);
      this.#otherPolicies.add(groupOf(apiVersion), kind, object);
      this.#addSurrounding(object, apiVersion, kind, read);
    }
  }

  #addSurrounding(object: Unchecked, apiVersion: string, kind: string, read: Read): void {
    const namespace = homeSchema.safeParse(object).data?.metadata.namespace;
    if (namespace) this.#inhabited.add(namespace);
    if (namespace && isCustom(apiVersion) && !isPolicyKind(kind)) {
      this.#customResources.push({ apiVersion, kind, namespace, name: String(object.metadata?.name) });
    }
    this.#leniently(() => this.#surroundings.add(apiVersion, kind, read));
  }

  /** For objects that were not asked for outright, where a faulty one need not stop the run. */
  #leniently(add: () => void): void {
    try {
      add();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      append(this.#notes, "malformed", error.message.replace(/\s+/g, " "));
    }
  }

  #addOther(object: Unchecked, apiVersion: string, kind: string, place: string): void {
    const meant = misspeltKind(apiVersion, kind);
    if (meant) {
      throw new Failure(`${place}\n  There is no kind ${quote(kind)}. Did you mean "${meant}"?`);
    } else if (kind === POLICY.kind && groupOf(apiVersion) === "") {
      throw new Failure(`${place}  ${describe(kind, object)}\n  apiVersion: Must be ${POLICY.apiVersion}.`);
    } else if (isUnrendered(apiVersion, kind)) {
      append(this.#notes, "unrendered", place);
    } else if (this.#wantsWorkloads && object.spec?.template?.spec?.containers) {
      append(this.#notes, "otherWorkload", describe(kind, object));
    }
  }

  #addWorkload(workload: DeclaredWorkload | undefined, kind: string, object: Unchecked): void {
    if (!workload) return;
    const subject = `${workload.namespace}/${workload.name}`;
    this.#checkValues(subject, Object.values(workload.labels));
    this.#checkFields(object, subject);
    const key = object.metadata?.name ? `${kind} ${workload.namespace}/${object.metadata.name}` : workload;
    const earlier = this.#workloads.get(key);
    if (earlier && !isDeepStrictEqual(earlier, workload)) append(this.#notes, "redefined", subject);
    this.#workloads.set(key, workload);
  }

  #addNamespace(namespace: NamespaceObject): void {
    const { name, labels = {} } = namespace.metadata;
    this.#checkValues(name, Object.values(labels));
    const earlier = this.#namespaces.get(name);
    if (earlier && !isDeepStrictEqual(earlier.metadata.labels ?? {}, labels)) append(this.#notes, "redefined", name);
    this.#namespaces.set(name, namespace);
  }

  #addPolicy(policy: NetworkPolicy, issues: z.core.$ZodIssue[]): void {
    const name = policyName(policy);
    const paths = issues.flatMap((issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map((key) => z.core.toDotPath([...issue.path, key])) : [],
    );
    for (const path of paths) append(this.#notes, "unknownField", `${name} ${path}`);
    this.#ignoredFields.set(name, paths);
    const earlier = this.#policies.get(name);
    if (earlier && !sameSpec(earlier.spec, policy.spec)) append(this.#notes, "redefined", name);
    this.#policies.set(name, policy);
    this.#checkValues(name, selectorValues(policy.spec));
  }

  /** One wrong indent puts rules, labels or a namespace where nothing reads them. */
  #checkFields(object: Unchecked, subject: string): void {
    const strays = [
      ...Object.keys(object).filter((key) => !OBJECT_FIELDS.includes(key)),
      ...Object.keys(object.metadata ?? {}).flatMap((key) => (METADATA_FIELDS.includes(key) ? [] : `metadata.${key}`)),
    ];
    for (const field of strays) append(this.#notes, "unknownField", `${subject} ${field}`);
  }

  /** A note and not a refusal, since clusters keep selectors from before the API server checked them. */
  #checkValues(subject: string, values: string[]): void {
    for (const value of values) {
      if (!LABEL_VALUE.test(value)) append(this.#notes, "badLabel", `${subject} ${quote(value)}`);
    }
  }
}

function selectorValues({ podSelector, ingress = [], egress = [] }: PolicySpec): string[] {
  const peers = [...ingress.flatMap(({ from = [] }) => from), ...egress.flatMap(({ to = [] }) => to)];
  return [podSelector, ...peers.flatMap((peer) => [peer.namespaceSelector, peer.podSelector])]
    .flatMap(requirements)
    .flatMap(({ values = [] }) => values);
}

function describe(kind: string, { metadata }: Unchecked): string {
  const parts = [metadata?.namespace, metadata?.name].filter((part) => typeof part === "string" && part !== "");
  return printable(`${kind} ${parts.join("/")}`.trimEnd());
}
