import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import { groupOf, isPolicyKind, WORKLOAD_KINDS } from "../../kube/kinds.ts";
import type { Labels } from "../../kube/objects.ts";
import { matches } from "../../kube/selector.ts";
import type { Inventory } from "../inventory.ts";
import { selectorSchema, type Unchecked } from "../schemas.ts";
import { signsIn, together } from "../unseen/signs.ts";
import { type Placement, type Unseen, withPlacement } from "../unseen/unseen.ts";
import { inOtherClusters } from "./clusters.ts";
import { elsewhereGap } from "./delivered-files.ts";
import { asDelivered, deployerOf, helmRelease } from "./deliveries.ts";
import { FluxVariables, withoutUnfilled } from "./flux-variables.ts";
import { type Home, Homes, isFleetOverlay } from "./homes.ts";
import { gapsOf, type Input } from "./inputs.ts";
import { KUSTOMIZE_GROUP } from "./kustomizations.ts";
import { isTemplate, processTemplate } from "./openshift-template.ts";
import { itemsOf, type Repository } from "./repository.ts";
import { displayName, faultOf, isInFolder, signsInFile } from "./text.ts";
import { chartSigns, overlayGap, unreadableGap } from "./unread-parts.ts";

/** Where an object comes from. */
interface Origin {
  readonly input: Input;
  readonly place: string;
  readonly home?: Home;
  readonly placement?: Placement;
}

/** The objects for which a controller makes a namespace of the same name. */
const NAMESPACE_REQUEST =
  /^(project\.openshift\.io Project(Request)?|hnc\.x-k8s\.io SubnamespaceAnchor|kubeflow\.org Profile)$/;
const CONFIG_SYNC = "configmanagement.gke.io";

/** Feeds the inputs of one cluster to an inventory, each object in the namespace that it would be applied to. */
export class Collector {
  /** The file of each Namespace, by name, and of each policy, by `namespace/name`. */
  readonly origins = new Map<string, string>();
  /** The namespaces that a tool is told to deploy to, or that a controller is asked to make. */
  readonly destinations = new Set<string>();
  /** The pairs of inputs that make one Namespace or policy, and that no cluster would get both of. */
  readonly rivals: [Input, Input][] = [];
  /** The inputs that hold no Kubernetes object. */
  readonly empty = new Set<Input>();
  /** Why the files that --files names outright cannot be read. */
  readonly faults: string[] = [];
  readonly #inventory: Inventory;
  readonly #repository: Repository;
  readonly #named: readonly string[];
  readonly #variables = new FluxVariables();
  readonly #homes = new Homes();
  readonly #made = new Map<string, { readonly input: Input; readonly content: unknown }>();
  readonly #namespaces = new Map<string, { readonly labels?: Labels; readonly input: Input }>();
  readonly #givenLabels = new Map<string, Labels>();
  readonly #namespaceSelectors = new Map<string, unknown>();
  readonly #homeless: { readonly object: Unchecked; readonly origin: Origin }[] = [];

  constructor(inventory: Inventory, repository: Repository, named: readonly string[]) {
    this.#inventory = inventory;
    this.#repository = repository;
    this.#named = named;
  }

  async collect(inputs: readonly Input[]): Promise<void> {
    await Promise.all(inputs.filter(({ type }) => type === "build").map((input) => this.#repository.contents(input)));
    // The values of Flux's variables may be in any input.
    if (inputs.some(({ delivery }) => delivery?.variables?.from.length)) {
      for (const input of inputs) await this.#learnVariables(input).catch(faultOf);
    }
    for (const input of inputs) {
      try {
        await this.#collect(input);
      } catch (error) {
        this.#fail(error, { input, place: input.path, placement: input.delivery }, () => signsInFile(input.path));
      }
    }
    const hasTool = inputs.some(({ delivery }) => delivery);
    const known = new Set([...this.#inventory.namespaceNames, ...this.destinations]);
    const isForDefault = !hasTool && (known.size === 0 || known.has("default"));
    for (const { object, origin } of this.#homeless) this.#house(object, origin, isForDefault);
    for (const [name, labels] of this.#givenLabels) this.#inventory.labelNamespace(name, labels);
  }

  async #learnVariables(input: Input): Promise<void> {
    const contents = input.type === "gap" ? undefined : await this.#repository.contents(input);
    if (!contents?.text.includes("ConfigMap")) return;
    for (const object of [...this.#repository.documentsOf(input, contents, input.path)].flatMap(itemsOf)) {
      this.#variables.learn(asDelivered(object as Unchecked, input.delivery));
    }
  }

  async #collect(input: Input): Promise<void> {
    const home = input.delivery ? undefined : this.#homes.of(input.location);
    const bundle = home?.tool === "Fleet" ? home : undefined;
    const placement = input.delivery ?? bundle;
    if (placement?.namespace) this.destinations.add(placement.namespace);
    if (placement?.namespace && placement.namespaceLabels)
      this.#givenLabels.set(placement.namespace, placement.namespaceLabels);
    this.#inventory.miss(bundle?.gaps ?? []);
    if (isFleetOverlay(input.location, home))
      return this.#inventory.miss([withPlacement(overlayGap(input.path), bundle)]);
    if (input.type === "gap") return this.#inventory.miss(gapsOf(input).map((gap) => withPlacement(gap, bundle)));
    if (bundle && /^fleet\.ya?ml$/.test(basename(input.location))) return;

    const contents = await this.#repository.contents(input);
    const { gaps } = contents;
    this.#inventory.miss(gaps.map((gap) => withPlacement(gap, placement)));
    const name = input.type === "build" ? `${displayName(input.path)} (built)` : displayName(input.path);
    const before = this.#inventory.seen + this.#homeless.length;
    let count = 0;
    for (const document of this.#repository.documentsOf(input, contents, name)) {
      const origin = { input, home, placement, place: ++count > 1 ? `${name} document ${count}` : name };
      this.#attempt(document, origin, () =>
        this.#expanded(this.#variables.fill(document, input.delivery, origin.place), origin),
      );
    }
    if (this.#inventory.seen + this.#homeless.length === before && gaps.length === 0) this.empty.add(input);
  }

  #attempt(document: unknown, origin: Origin, prepared: () => unknown): void {
    try {
      this.#inventory.add(prepared(), origin.place);
    } catch (error) {
      this.#fail(error, origin, () => signsIn(JSON.stringify(document)));
    }
  }

  /** A file that was named outright must be whole. Any other leaves a gap, if it may hold something that matters. */
  #fail(error: unknown, { input, placement }: Origin, signs: () => ReturnType<typeof signsIn>): void {
    const fault = faultOf(error, input.path);
    if (this.#isNamed(input)) {
      this.faults.push(fault);
      return;
    }
    const gap = withPlacement(unreadableGap(fault, signs()), placement);
    if (gap.kinds.length > 0) this.#inventory.miss([gap]);
    else this.#inventory.notes.add("kindless", displayName(input.path));
  }

  /** The value as the cluster gets it. Null for an object whose namespace is decided later. */
  #expanded(value: unknown, origin: Origin): unknown {
    const { input, place, placement } = origin;
    const expand = (inner: unknown) => this.#expanded(inner, origin);
    if (Array.isArray(value)) return value.map(expand);
    if (typeof value !== "object" || value === null) return value;
    const object = withLabels(asDelivered(value, placement), input.delivery?.commonLabels);
    const { apiVersion, kind, metadata, items } = object;
    if (typeof apiVersion !== "string" || typeof kind !== "string") return object;
    if (kind === "List" && Array.isArray(items)) return { ...object, items: expand(items) };
    // A Template that was dumped from a cluster is only stored there, and makes nothing.
    if (isTemplate(apiVersion, kind) && !metadata?.uid) {
      this.#inventory.notes.add("template", place);
      return expand(processTemplate(object, place, input.path));
    }
    const group = groupOf(apiVersion);
    if (group === KUSTOMIZE_GROUP) {
      throw new Failure(
        `${place}\n  A Kustomization is built only from a file named kustomization.yaml. Name its folder, or give its output: kubectl kustomize FOLDER | nsjoin … --files -`,
      );
    }
    if (NAMESPACE_REQUEST.test(`${group} ${kind}`)) this.destinations.add(String(metadata?.name));
    if (group === CONFIG_SYNC && kind === "NamespaceSelector")
      this.#namespaceSelectors.set(String(metadata?.name), object.spec?.selector);
    const deployer = deployerOf(object);
    if (deployer?.type === "helm HelmRelease") this.#missRelease(helmRelease(deployer), input);
    // The gaps of a delivery say more exactly than an operator's what it may make.
    if (deployer) return { apiVersion, kind, metadata: {} };
    if (metadata && !metadata.namespace && isNamespaced(kind)) {
      if (this.#isNamed(input) && !origin.home) return this.#inDefault(object, origin);
      this.#homeless.push({ object, origin });
      return null;
    }
    const { known, gap } = input.delivery?.variables ? withoutUnfilled(object) : { known: object };
    if (gap?.kinds.length) this.#inventory.miss([gap]);
    return known ? this.#recorded(known, origin) : null;
  }

  #missRelease(release: ReturnType<typeof helmRelease>, input: Input): void {
    const chart = this.#repository.folderOf(release, input);
    const gap = elsewhereGap(release);
    this.#inventory.miss([withPlacement(chart ? { ...gap, ...together([gap, chartSigns(chart)]) } : gap, release)]);
    if (release.namespace) this.destinations.add(release.namespace);
  }

  #recorded(object: Unchecked, { input }: Origin): Unchecked | null {
    const { kind, metadata, spec } = object;
    if (kind !== "Namespace" && !isPolicyKind(String(kind))) return object;
    const subject = subjectOf(object);
    const annotations = Object.keys(metadata?.annotations ?? {});
    if (kind !== "Namespace" && annotations.some((key) => /gke\.io\/cluster-(name-)?selector$/.test(key))) {
      const reason = "is applied only to the clusters that Config Sync selects";
      this.#inventory.miss([
        { cause: "elsewhere", subject: `${kind} ${subject}`, reason, ...signsIn(JSON.stringify(object)) },
      ]);
      return null;
    }
    this.origins.set(subject, input.path);
    const content = spec ?? metadata?.labels ?? {};
    const earlier = this.#made.get(`${kind} ${subject}`);
    // Plain files and deliveries often declare a shared namespace again, each with the labels that it needs.
    const isOverlay = (it?: Input) => it?.type === "build" && !it.delivery;
    const isTelling = kind !== "Namespace" || (isOverlay(input) && isOverlay(earlier?.input));
    const differs = earlier && isTelling && !isDeepStrictEqual(earlier.content, content);
    if (earlier && (differs || inOtherClusters(earlier.input, input))) this.rivals.push([earlier.input, input]);
    this.#made.set(`${kind} ${subject}`, { input, content });
    if (kind !== "Namespace") return object;
    // Each delivery manages its own labels of a namespace.
    const labels = input.delivery
      ? { ...this.#namespaces.get(subject)?.labels, ...metadata?.labels }
      : metadata?.labels;
    this.#namespaces.set(subject, { labels, input });
    return withLabels(object, labels);
  }

  #isNamed({ type, path, delivery }: Input): boolean {
    return type === "file" && !delivery && this.#named.includes(path);
  }

  #inDefault(object: Unchecked, origin: Origin): Unchecked | null {
    if (isPolicyKind(String(object.kind)))
      this.#inventory.notes.add("inDefault", `${object.kind} ${object.metadata?.name}`);
    return this.#recorded(object, origin);
  }

  /** Gives an object that names no namespace those of its layout. `default` is no more than kubectl's own default. */
  #house(object: Unchecked, origin: Origin, isForDefault: boolean): void {
    const { input, home } = origin;
    const selectorName = object.metadata?.annotations?.[`${CONFIG_SYNC}/namespace-selector`];
    const selector = selectorSchema.safeParse(this.#namespaceSelectors.get(selectorName ?? "")).data;
    const below = () =>
      [...this.#namespaces].filter(([, it]) => isInFolder(it.input.location, dirname(input.location)));
    const put = (namespace: string) =>
      this.#attempt(object, origin, () => this.#recorded(asDelivered(object, { namespace }), origin));
    const subject = `${object.kind} ${object.metadata?.name} in ${displayName(input.path)}`;
    if (selectorName ? selector : home?.tool === "Config Sync") {
      const candidates = home?.tool === "Config Sync" ? below() : [...this.#namespaces];
      for (const [name, { labels = {} }] of candidates) if (matches(selector, labels)) put(name);
    } else if (!selectorName && !input.delivery && (isForDefault || home)) {
      this.#attempt(object, origin, () => this.#inDefault(object, origin));
    } else {
      const signs = signsIn(JSON.stringify(object));
      const beside = below().map(([name]) => name);
      // Flux and Argo CD refuse such an object, so it is applied nowhere.
      const scope = input.delivery ? { namespaces: [] } : { namespaces: beside.length > 0 ? beside : undefined };
      const gap: Unseen = {
        cause: "unplaced",
        subject,
        reason: "names no namespace, and nothing gives it one",
        ...signs,
        ...scope,
      };
      if (gap.kinds.length > 0) this.#inventory.miss([gap]);
    }
  }
}

/** The kinds that nsjoin reads and that live in a namespace. */
function isNamespaced(kind: string): boolean {
  if (isPolicyKind(kind)) return !/Admin|Cluster|Global/.test(kind);
  return (
    WORKLOAD_KINDS.some((it) => it.kind === kind) ||
    /^(Service|Ingress|(HTTP|GRPC|TCP|TLS|UDP)?Route|(Service|Pod)Monitor|ResourceQuota|LimitRange|UserDefinedNetwork)$/.test(
      kind,
    )
  );
}

function withLabels(object: Unchecked, labels: Labels | undefined): Unchecked {
  const { metadata } = object;
  return labels && metadata
    ? { ...object, metadata: { ...metadata, labels: { ...metadata.labels, ...labels } } }
    : object;
}

/** A Namespace's name, or a policy's `namespace/name`. A cluster-wide policy has an empty namespace. */
export function subjectOf({ kind, metadata }: Unchecked): string {
  if (kind === "Namespace") return String(metadata?.name);
  return `${isNamespaced(String(kind)) ? metadata?.namespace || "default" : ""}/${metadata?.name}`;
}
