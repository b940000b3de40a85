import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Failure } from "../failure.ts";
import {
  groupOf,
  isCustom,
  isKind,
  isPolicyKind,
  misspeltKind,
  NAMESPACE,
  POLICY,
  WORKLOAD_KINDS,
} from "../kube/kinds.ts";
import type { Labels, NamespaceObject, NetworkPolicy, PolicySpec } from "../kube/objects.ts";
import { namespacedName } from "../kube/paths.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import { NAME_LABEL, requirements } from "../kube/selector.ts";
import { writtenPeers } from "../reach/evaluator/openings.ts";
import { selectionsIn } from "../reach/snapshot/ordered-policy.ts";
import type { SnapshotParts } from "../reach/snapshot/snapshot.ts";
import { printable, quote } from "../wording.ts";
import { InputNotes } from "./input-notes.ts";
import { OtherPolicies } from "./policies/other-policies.ts";
import { homeSchema, namespaceSchema, policySchema, type Read, strictPolicySchema, type Unchecked } from "./schemas.ts";
import { SurroundingObjects } from "./surrounding-objects.ts";
import { type Generated, generatedBy } from "./unseen/generators.ts";
import { OwnNetworks } from "./unseen/own-networks.ts";
import { settled, type Unseen } from "./unseen/unseen.ts";
import { operatorGap } from "./unseen/usual-gaps.ts";
import { type DeclaredWorkload, podsOf, workloadOf } from "./workload.ts";

export interface ReadOptions {
  /** Whether to read pods and pod templates. With "if-allowed", a forbidden list or a faulty one is only a caveat. */
  readonly workloads?: boolean | "if-allowed";
  /** Whether to read Services, Ingresses and webhooks. Default: from files, and not from a cluster. */
  readonly services?: boolean;
}

/** Collects and checks Kubernetes objects, from files or from an API server. */
export class Inventory {
  readonly #wantsWorkloads: ReadOptions["workloads"];
  readonly #namespaces = new Map<string, NamespaceObject>();
  readonly #policies = new Map<string, NetworkPolicy>();
  /** By kind, namespace and name. One that leaves its name to the server can replace no other. */
  readonly #workloads = new Map<string | DeclaredWorkload, DeclaredWorkload>();
  readonly #surroundings: SurroundingObjects;
  readonly #otherPolicies = new OtherPolicies();
  readonly #ownNetworks = new OwnNetworks();
  readonly #unseen: Generated[] = [];
  readonly #ignoredFields = new Map<string, string[]>();
  readonly #inhabited = new Set<string>();
  readonly notes = new InputNotes();
  /** How many Kubernetes objects and lists it has met, of any kind. */
  seen = 0;
  /** How many of those were not lists. */
  objects = 0;

  constructor({ workloads = false, services = true }: ReadOptions) {
    this.#surroundings = new SurroundingObjects(services);
    this.#wantsWorkloads = workloads;
  }

  /** Takes an object or a list of them. The items of a typed list may leave their type to `inherited`. */
  add(value: unknown, place: string, inherited: Unchecked = {}): void {
    if (value === null) return;
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) this.add(item, `${place}[${index}]`, inherited);
      return;
    }
    const object: Unchecked = typeof value === "object" ? value : {};
    const { kind = inherited.kind, apiVersion = inherited.apiVersion } = object;
    // A chart's values often have a `kind` of their own, such as DaemonSet.
    const isSetting = !apiVersion && !object.metadata && !object.spec && !("items" in object);
    if (typeof kind !== "string" || kind === "" || isSetting) {
      if (object.apiVersion && object.metadata) throw new Failure(`${place}\n  The object has no kind.`);
      this.notes.add("kindless", place);
      return;
    }
    this.seen++;
    if (kind.startsWith("ENC["))
      throw new Failure(`${place}\n  Even its kind is encrypted. Give the output of sops --decrypt.`);
    if (kind === "Status")
      throw new Failure(`${place}\n  This is an error from the API server: ${quote(object.message)}`);
    if (kind.endsWith("List") && "items" in object) {
      if (object.metadata?.continue) throw new Failure(`${place}\n  This is only one page of a longer list.`);
      if (object.items !== null && !Array.isArray(object.items)) throw new Failure(`${place}\n  items must be a list.`);
      if (kind === "List" && !object.items?.length) this.notes.add("emptyList", place);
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

  /** Takes note of parts of the source that are not read. */
  miss(gaps: readonly Unseen[]): void {
    for (const gap of gaps) this.#unseen.push(gap);
  }

  /** Gives a namespace the labels of a tool that makes it. */
  labelNamespace(name: string, labels: Labels): void {
    const { metadata = { name } } = this.#namespaces.get(name) ?? {};
    const labelled = { ...metadata, labels: { ...labels, ...this.#namespaces.get(name)?.metadata.labels } };
    this.#namespaces.set(name, { apiVersion: "v1", kind: "Namespace", metadata: labelled });
  }

  /** The namespaces that are declared, or that some object is in. */
  get namespaceNames(): Set<string> {
    const ofPolicies = this.#policies.values().map(({ metadata }) => metadata.namespace);
    return new Set([...this.#namespaces.keys(), ...this.#inhabited, ...ofPolicies]);
  }

  /** `destinations` are further namespaces that are known to exist. */
  parts(destinations: readonly string[] = []): SnapshotParts {
    const namespaces = [...this.#namespaces.values()];
    const labelsOf = (name: string) => ({ ...this.#namespaces.get(name)?.metadata.labels, [NAME_LABEL]: name });
    const names = () => [...new Set([...this.namespaceNames, ...destinations])];
    const unseen = settled(
      this.#unseen.map(({ takesIn, ...gap }) =>
        takesIn ? { ...gap, namespaces: names().filter((name) => takesIn(name, labelsOf(name))) } : gap,
      ),
    );
    const policies = [...this.#policies.values()];
    const surroundings = this.#surroundings.parts();
    const { unjudged, ...ofOtherApis } = this.#otherPolicies.parts();
    const selected = () => [
      ...ofOtherApis.otherPolicies
        .flatMap(selectionsIn)
        .flatMap(({ pods }) => pods.flatMap(({ values = [] }) => values)),
      ...policies.flatMap(({ spec }) => selectorValues(spec)),
      ...surroundings.services.flatMap(({ selector = {} }) => Object.values(selector)),
    ];
    return {
      ...surroundings,
      ...ofOtherApis,
      otherPolicies: [...ofOtherApis.otherPolicies, ...unseen.otherPolicies, ...this.#ownNetworks.standIns(namespaces)],
      ignoredFields: policies.flatMap((policy) => {
        const { namespace, name } = policy.metadata;
        return this.#ignoredFields.get(namespacedName(policy))?.map((path) => ({ namespace, name, path })) ?? [];
      }),
      gaps: unseen.gaps,
      namespaces,
      policies,
      workloads: this.#wantsWorkloads ? podsOf([...this.#workloads.values()], new Set(selected())) : [],
      inhabited: [...this.#inhabited, ...destinations],
      unjudged: [...unjudged, ...this.notes.caveats()],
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
      this.notes.checkFields(object, String(object.metadata?.name));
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
      this.notes.checkFields(object, namespacedName(policy));
    } else if (WORKLOAD_KINDS.some((known) => isKind(known, apiVersion, kind))) {
      const add = () => this.#addWorkload(workloadOf(kind, read), kind, object);
      if (this.#wantsWorkloads === true) add();
      else if (this.#wantsWorkloads) this.notes.leniently(add);
      const { data } = homeSchema.safeParse(object);
      if (data) this.#inhabited.add(data.metadata.namespace || "default");
    } else {
      this.#addOther(object, apiVersion, kind, place);
      this.#otherPolicies.add(groupOf(apiVersion), kind, object);
      this.#ownNetworks.add(groupOf(apiVersion), kind, object);
      this.miss(generatedBy(apiVersion, kind, object));
      this.#addSurrounding(object, apiVersion, kind, read);
    }
  }

  #addSurrounding(object: Unchecked, apiVersion: string, kind: string, read: Read): void {
    const namespace = homeSchema.safeParse(object).data?.metadata.namespace;
    if (namespace) this.#inhabited.add(namespace);
    if (namespace && isCustom(apiVersion) && !isPolicyKind(kind)) {
      const gap = operatorGap(apiVersion, kind, namespace, String(object.metadata?.name));
      if (gap) this.#unseen.push(gap);
    }
    this.notes.leniently(() => this.#surroundings.add(apiVersion, kind, read));
  }

  #addOther(object: Unchecked, apiVersion: string, kind: string, place: string): void {
    const meant = misspeltKind(apiVersion, kind);
    if (meant) {
      throw new Failure(`${place}\n  There is no kind ${quote(kind)}. Did you mean "${meant}"?`);
    } else if (kind === POLICY.kind && groupOf(apiVersion) === "") {
      throw new Failure(`${place}  ${describe(kind, object)}\n  apiVersion: Must be ${POLICY.apiVersion}.`);
    } else if (this.#wantsWorkloads && object.spec?.template?.spec?.containers) {
      this.notes.add("otherWorkload", describe(kind, object));
    }
  }

  #addWorkload(workload: DeclaredWorkload | undefined, kind: string, object: Unchecked): void {
    if (!workload) return;
    const subject = `${workload.namespace}/${workload.name}`;
    this.notes.checkValues(subject, Object.values(workload.labels));
    this.notes.checkFields(object, subject);
    const key = object.metadata?.name ? `${kind} ${workload.namespace}/${object.metadata.name}` : workload;
    const earlier = this.#workloads.get(key);
    if (earlier && !isDeepStrictEqual(earlier, workload)) this.notes.add("redefined", subject);
    this.#workloads.set(key, workload);
  }

  #addNamespace(namespace: NamespaceObject): void {
    const { name, labels = {} } = namespace.metadata;
    this.notes.checkValues(name, Object.values(labels));
    const earlier = this.#namespaces.get(name);
    if (earlier && !isDeepStrictEqual(earlier.metadata.labels ?? {}, labels)) this.notes.add("redefined", name);
    this.#namespaces.set(name, namespace);
  }

  #addPolicy(policy: NetworkPolicy, issues: z.core.$ZodIssue[]): void {
    const name = namespacedName(policy);
    const paths = issues.flatMap((issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map((key) => z.core.toDotPath([...issue.path, key])) : [],
    );
    for (const path of paths) this.notes.add("unknownField", `${name} ${path}`);
    this.#ignoredFields.set(name, paths);
    const earlier = this.#policies.get(name);
    if (earlier && !sameSpec(earlier.spec, policy.spec)) this.notes.add("redefined", name);
    this.#policies.set(name, policy);
    this.notes.checkValues(name, selectorValues(policy.spec));
  }
}

function selectorValues(spec: PolicySpec): string[] {
  return [spec.podSelector, ...writtenPeers(spec).flatMap((peer) => [peer.namespaceSelector, peer.podSelector])]
    .flatMap(requirements)
    .flatMap(({ values = [] }) => values);
}

function describe(kind: string, { metadata }: Unchecked): string {
  const parts = [metadata?.namespace, metadata?.name].filter((part) => typeof part === "string" && part !== "");
  return printable(`${kind} ${parts.join("/")}`.trimEnd());
}
