import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import { groupOf, isPolicyKind } from "../../kube/kinds.ts";
import { append } from "../../multimap.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { printable } from "../../wording.ts";
import { parseDocuments } from "../documents.ts";
import type { Inventory } from "../inventory.ts";
import { asDelivered, type Delivery, deliveryTitle } from "./deliveries.ts";
import { KUSTOMIZE_GROUP } from "./kustomize.ts";
import { isTemplate, processTemplate } from "./openshift-template.ts";
import { displayName } from "./text.ts";

/** Whatever a document turns out to hold. The inventory checks it. */
interface Unchecked {
  readonly apiVersion?: unknown;
  readonly kind?: unknown;
  readonly items?: unknown;
  readonly metadata?: { readonly name?: unknown; readonly namespace?: unknown; readonly uid?: unknown } | null;
  readonly spec?: {
    readonly targetNamespace?: unknown;
    readonly destination?: { readonly namespace?: unknown } | null;
  } | null;
}

const NOTES = {
  template: "OpenShift Templates are read with the values that their parameters have by default",
  patched:
    "Flux or Argo CD patches the objects of these, and nsjoin does not. Give the output of flux build or argocd app manifests",
  unread:
    "What these deploy is not judged, since it is a chart, is generated, or is in a folder that is not among the files",
  unused: "Files that no Kustomization uses are left out, since they are not applied",
  unbuilt:
    "These Kustomizations are not judged, since nothing in the files uses them. To judge one, name it with --files",
  excluded: "These are left out by --exclude",
  idleExclude: "These patterns of --exclude match nothing",
};

/** Whether a caveat only tells how the files were read, and leaves nothing that will be applied unjudged. */
export function isOnlyInformative({ message }: Caveat): boolean {
  return [NOTES.template, NOTES.unused, NOTES.excluded, NOTES.idleExclude].includes(message);
}

/** Feeds the documents of a repository to an inventory, and keeps what only the files can tell. */
export class Collector {
  /** The file of each Namespace, by name, and of each NetworkPolicy, by `namespace/name`. */
  readonly origins = new Map<string, string>();
  /** The namespaces that Argo CD or Flux is told to deploy to, or that OpenShift is asked to make. */
  readonly destinations = new Set<string>();
  readonly #inventory: Inventory;
  readonly #built = new Map<string, { file: string; object: Unchecked }>();
  readonly #notes = new Map<keyof typeof NOTES, string[]>();

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  /** Takes the text of a file, or what the Kustomization in that file was built into, once for each delivery. */
  add(text: string, file: string, deliveries: readonly Delivery[], isBuilt: boolean): void {
    const name = isBuilt ? `${displayName(file)} (built)` : displayName(file);
    this.note("patched", deliveries.filter(({ patches }) => patches).map(deliveryTitle));
    let count = 0;
    for (const document of parseDocuments(text, name)) {
      const place = ++count > 1 ? `${name} document ${count}` : name;
      for (const delivery of deliveries.length > 0 ? deliveries : [undefined]) {
        const expanded = this.#expanded(document, place, file, delivery);
        if (isBuilt) this.#refuseRival(expanded as Unchecked | null, file);
        this.#inventory.add(expanded, place);
      }
    }
  }

  note(note: keyof typeof NOTES, subjects: readonly string[]): void {
    for (const subject of subjects) append(this.#notes, note, subject);
  }

  get caveats(): Caveat[] {
    return [...this.#notes].map(([note, subjects]) => ({
      kind: "input",
      message: NOTES[note],
      subjects: [...new Set(subjects)],
    }));
  }

  #expanded(value: unknown, place: string, file: string, delivery: Delivery | undefined): unknown {
    const expand = (inner: unknown) => this.#expanded(inner, place, file, delivery);
    if (Array.isArray(value)) return value.map(expand);
    if (typeof value !== "object" || value === null) return value;
    const object = asDelivered<Unchecked>(value, delivery);
    const { apiVersion, kind, metadata, items } = object;
    if (typeof apiVersion !== "string" || typeof kind !== "string") return object;
    if (kind === "List" && Array.isArray(items)) return { ...object, items: expand(items) };
    // A Template that was dumped from a cluster is only stored there, and makes nothing.
    if (isTemplate(apiVersion, kind) && !metadata?.uid) {
      this.note("template", [place]);
      return expand(processTemplate(object, place, file));
    }
    const group = groupOf(apiVersion);
    if (group === KUSTOMIZE_GROUP) {
      throw new Failure(
        `${place}\n  A Kustomization is built only from a file named kustomization.yaml. Name its folder, or give its output: kubectl kustomize FOLDER | nsjoin … --files -`,
      );
    }
    const destination = destinationOf(group, object);
    if (typeof destination === "string" && /^[a-z0-9-]+$/.test(destination)) this.destinations.add(destination);
    if (kind === "Namespace" || kind === "NetworkPolicy") this.origins.set(subjectOf(object), file);
    return object;
  }

  /** Overlays for different clusters make the same objects differently, and no cluster holds both. */
  #refuseRival(object: Unchecked | null, file: string): void {
    if (typeof object?.kind !== "string" || !(object.kind === "Namespace" || isPolicyKind(object.kind))) return;
    const subject = `${object.kind} ${subjectOf(object)}`;
    const earlier = this.#built.get(subject);
    const content = ({ metadata, spec }: Unchecked) => spec ?? (metadata as { labels?: unknown } | null)?.labels ?? {};
    if (earlier && !isDeepStrictEqual(content(earlier.object), content(object))) {
      throw new Failure(
        printable(
          `${file}\n  This Kustomization and ${earlier.file} both make ${subject}, differently. If they are for different clusters, name one folder at a time.`,
        ),
      );
    }
    this.#built.set(subject, { file, object });
  }
}

function destinationOf(group: string, { kind, metadata, spec }: Unchecked): unknown {
  if (group === "argoproj.io") return spec?.destination?.namespace;
  if (group.endsWith(".toolkit.fluxcd.io")) return spec?.targetNamespace;
  return group === "project.openshift.io" && String(kind).startsWith("Project") ? metadata?.name : undefined;
}

/** A Namespace's name, or a policy's `namespace/name`. */
export function subjectOf({ kind, metadata }: Unchecked): string {
  return kind === "Namespace" ? String(metadata?.name) : `${metadata?.namespace || "default"}/${metadata?.name}`;
}
