import { copyFileSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { parseDocuments } from "../documents.ts";
import { A_RELEASE, ANYTHING, NOTHING, type Signs, signsOfRemote, together } from "../unseen/signs.ts";
import { type Unseen, withPlacement } from "../unseen/unseen.ts";
import { checkoutOf } from "./checkout.ts";
import {
  type Kustomization,
  type Kustomizations,
  type KustomizeFields,
  kustomizeFields,
  placementOf,
  resolvedPath,
} from "./kustomizations.ts";
import { faultOf, isInFolder, readFileText, shown, signsInFile } from "./text.ts";
import { chartSigns, signsAt, unreadableGap } from "./unread-parts.ts";
import { MANIFEST } from "./walk.ts";

/**
 * Kustomize has no switch that keeps it from downloading, and one part that fails stops its whole build. So it is given
 * a copy of each Kustomization, in which every path leads to a copied file. What cannot be copied becomes a gap.
 */

/**
 * `exact` changes nothing else. `lenient` also leaves out files that are not manifests, and lets a patch go without its
 * target, which may be in a part that is left out. `bare` also leaves out what copies values between objects.
 */
export type Strictness = "exact" | "lenient" | "bare";

export interface Copy {
  readonly folder: string;
  readonly gaps: readonly Unseen[];
  /** The folders of the copies that it uses, at any depth. */
  readonly parts: readonly string[];
}

/** The keys that name no file. Any key that is not known here is left out of the copy. */
const PLAIN_KEYS = [
  ...["apiversion", "kind", "namespace", "nameprefix", "namesuffix", "labels", "commonlabels", "commonannotations"],
  ...["images", "imagetags", "replicas", "generatoroptions", "sortoptions"],
];
const REMOTE = /^([a-z+:]+:\/\/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;
const SECRET_PLUGIN = /secret|sops|vault/i;

export class OfflineCopies {
  readonly #scratch: string;
  readonly #copies = new Map<string, Copy | undefined>();
  /** What each copied file or folder stands for, by its name in the scratch folder. */
  readonly #originals: string[] = [];
  readonly kustomizations: Kustomizations;
  readonly isExcluded: (path: string) => boolean;

  constructor(scratch: string, kustomizations: Kustomizations, isExcluded: (path: string) => boolean) {
    this.#scratch = scratch;
    this.kustomizations = kustomizations;
    this.isExcluded = isExcluded;
  }

  /** Undefined while the Kustomization is itself being copied, which means that it uses itself. */
  of(kustomization: Kustomization, strictness: Strictness): Copy | undefined {
    const key = `${strictness} ${kustomization.file}`;
    if (!this.#copies.has(key)) {
      this.#copies.set(key, undefined);
      this.#copies.set(key, this.make(kustomization, strictness));
    }
    return this.#copies.get(key);
  }

  make(kustomization: Omit<Kustomization, "uses">, strictness: Strictness): Copy {
    const folder = join(this.#scratch, this.nameFor(kustomization.folder));
    mkdirSync(folder);
    const copier = new Copier(this, kustomization, folder, strictness);
    writeFileSync(join(folder, "kustomization.yaml"), JSON.stringify(copier.settings()));
    return {
      folder,
      parts: [...new Set(copier.parts)],
      gaps: copier.gaps.map((gap) => withPlacement(gap, placementOf(kustomization))),
    };
  }

  /** Empties the innermost part of a copy that a complaint names, so that the rest can be built. */
  emptyPart({ parts }: Copy, complaint: string): { folder: string; original: Kustomization } | undefined {
    const names = [...complaint.matchAll(/copy-\d+/g)].map(([name]) => join(this.#scratch, name));
    const folder = names.findLast((name) => parts.includes(name));
    const original = folder && this.kustomizations.in(this.#originals[Number(folder.split("-").at(-1))] ?? "");
    if (!original) return undefined;
    const { apiversion, kind } = original.settings;
    writeFileSync(
      join(folder, "kustomization.yaml"),
      JSON.stringify({ apiversion, kind, metadata: { name: "copy" }, resources: [] }),
    );
    return { folder, original };
  }

  nameFor(original: string): string {
    return `copy-${this.#originals.push(original) - 1}`;
  }

  /** A message of Kustomize's with the user's paths in place of the copies'. */
  withOriginals(message: string): string {
    return message.replace(/[^\s'"]{0,300}copy-(\d+)/g, (_, index) => shown(this.#originals[Number(index)] ?? ""));
  }
}

/** Copies one Kustomization. */
class Copier {
  readonly gaps: Unseen[] = [];
  readonly parts: string[] = [];
  readonly #copies: OfflineCopies;
  readonly #source: Omit<Kustomization, "uses">;
  readonly #target: string;
  readonly #strictness: Strictness;

  constructor(copies: OfflineCopies, source: Omit<Kustomization, "uses">, target: string, strictness: Strictness) {
    this.#copies = copies;
    this.#source = source;
    this.#target = target;
    this.#strictness = strictness;
  }

  settings(): object {
    const { settings, fault } = this.#source;
    if (fault) this.gaps.push(unreadableGap(fault, ANYTHING));
    const each = (key: string, copy: (entry: unknown) => unknown[]) => listOf(settings[key]).flatMap(copy);
    const withFiles = (entry: unknown) => this.#withFiles(entry);
    const generators = (key: string) => each(key, (entry) => this.#dataGenerator(entry, key));
    const isBare = this.#strictness === "bare";
    const isExact = this.#strictness === "exact";
    for (const chart of [...listOf(settings.helmcharts), ...listOf(settings.helmchartinflationgenerator)]) {
      this.#leaveOutChart(kustomizeFields(chart));
    }
    const merges = each("patchesstrategicmerge", (entry) => [isInline(entry) ? { patch: entry } : { path: entry }]);
    return {
      ...Object.fromEntries(Object.entries(settings).filter(([key]) => PLAIN_KEYS.includes(key))),
      // Kustomize refuses a Kustomization that has nothing in it, but not one with an empty list of resources.
      metadata: { name: "copy" },
      resources: [...listOf(settings.resources), ...listOf(settings.bases)].flatMap((it) => this.#resource(it)),
      components: each("components", (entry) => this.#resource(entry)),
      patchesStrategicMerge: isExact ? merges.flatMap((it) => this.#mergeFile(kustomizeFields(it))) : [],
      patches: [...(isExact ? [] : merges), ...listOf(settings.patches)].flatMap((entry) => this.#patch(entry)),
      patchesJson6902: each("patchesjson6902", withFiles),
      configMapGenerator: generators("configmapgenerator"),
      secretGenerator: generators("secretgenerator"),
      generators: each("generators", (entry) => this.#plugins(entry)),
      transformers: each("transformers", (entry) => this.#plugins(entry)),
      configurations: each("configurations", (entry) => this.#file(entry)),
      crds: each("crds", (entry) => this.#file(entry)),
      openapi: settings.openapi ? withFiles(settings.openapi)[0] : undefined,
      replacements: isBare ? [] : each("replacements", withFiles),
      vars: isBare ? [] : settings.vars,
    };
  }

  #resource(entry: unknown): string[] {
    const path = this.#locate(entry);
    if (!path) return [];
    if (statSync(path).isFile()) return this.#strictness === "exact" || this.#manifests(path) ? this.#file(entry) : [];
    const inner = this.#copies.kustomizations.in(path);
    const copy = inner && this.#copies.of(inner, this.#strictness);
    if (!copy)
      return this.#leaveOut(
        `uses ${shown(path)}, which ${inner ? "uses it in turn" : "has no Kustomization"}`,
        signsAt(path),
      );
    this.gaps.push(...copy.gaps);
    this.parts.push(copy.folder, ...copy.parts);
    return [`../${basename(copy.folder)}`];
  }

  /** A patch that has a target may match nothing, where one without a target must find its object. */
  #patch(entry: unknown): unknown[] {
    // Kustomize took a bare path here before its version 5.
    if (typeof entry === "string") return this.#patch({ path: entry });
    const { path, patch, target, options } = kustomizeFields(entry);
    if (this.#strictness === "exact" || target) return this.#withFiles(entry);
    const file = path ? this.#locate(path) : undefined;
    const documents = file ? this.#documents(file) : path ? [] : this.#documents(this.#source.file, String(patch));
    return (documents ?? []).map((document) => {
      const { kind, metadata } = kustomizeFields(document);
      const { name, namespace } = kustomizeFields(metadata);
      return {
        patch: JSON.stringify(document),
        target: { kind, name: String(name).replace(/[^\w-]/g, "\\$&"), namespace },
        options,
      };
    });
  }

  #mergeFile({ path, patch }: KustomizeFields): string[] {
    return path ? this.#file(path) : [this.#write(String(patch))];
  }

  /** An empty file stands in for a Secret's, and for one that is kept out of git. Neither bears on a policy. */
  #dataGenerator(entry: unknown, kind: string): unknown[] {
    const { files, envs, env, ...rest } = kustomizeFields(entry);
    if (this.#strictness !== "exact" && ["merge", "replace"].includes(String(rest.behavior))) return [];
    const isThere = (path: string) =>
      !/secret/i.test(kind) && !REMOTE.test(path) && existsSync(resolve(this.#source.folder, path));
    const copy = (path: string) => (isThere(path) ? this.#file(path)[0] : undefined) ?? this.#write("");
    const keyed = listOf(files).map((file) => {
      const [key = "", path = key] = String(file).split("=");
      return `${basename(key)}=${copy(path)}`;
    });
    return [{ ...rest, files: keyed, envs: [...listOf(envs), ...listOf(env)].map((path) => copy(String(path))) }];
  }

  /** Keeps the generators and transformers that are a part of Kustomize itself. */
  #plugins(entry: unknown): string[] {
    const path = isInline(entry) ? this.#source.file : this.#locate(entry);
    if (!path) return [];
    if (statSync(path).isDirectory()) return this.#pluginFolder(path);
    return (this.#documents(path, isInline(entry) ? entry : undefined) ?? []).flatMap((document) => {
      const settings = kustomizeFields(document);
      const { apiversion, kind, metadata, ...rest } = settings;
      if (apiversion !== "builtin" || !/(Transformer|Generator)$/.test(String(kind)))
        return this.#leaveOutPlugin(path, String(kind), rest);
      if (/helm/i.test(String(kind))) return this.#leaveOutChart(settings);
      const copies = /^(ConfigMap|Secret)Generator$/.test(String(kind))
        ? this.#dataGenerator(rest, String(kind))
        : this.#withFiles(rest);
      const head = {
        apiVersion: "builtin",
        kind,
        metadata: { name: kustomizeFields(metadata).name, namespace: kustomizeFields(metadata).namespace },
      };
      return copies.map((copy) => this.#write(JSON.stringify({ ...(copy as object), ...head })));
    });
  }

  #pluginFolder(folder: string): string[] {
    const { apiversion: _, kind: __, resources, ...rest } = this.#copies.kustomizations.in(folder)?.settings ?? {};
    const files = listOf(resources).map((entry) => resolve(folder, String(entry)));
    const isPlain =
      Object.keys(rest).length === 0 && files.every((file) => existsSync(file) && statSync(file).isFile());
    if (!isPlain) return this.#leaveOut(`builds its plugins from ${shown(folder)}`, ANYTHING);
    return files.flatMap((file) => this.#plugins(relative(this.#source.folder, file)));
  }

  /** A plugin is taken to make what the files that it lists hold. */
  #leaveOutPlugin(file: string, kind: string, settings: KustomizeFields): [] {
    const listed = textsIn(settings)
      .filter((text) => /\w/.test(text) && !isAbsolute(text))
      .map((text) => resolve(dirname(file), text))
      .filter((path) => existsSync(path));
    const guess = SECRET_PLUGIN.test(kind) ? NOTHING : ANYTHING;
    const signs = listed.length > 0 ? together(listed.map(signsAt)) : guess;
    const cause = this.#copies.isExcluded(shown(file)) ? "excluded" : "unbuilt";
    // ACM's generator can put the policies that it lists in any namespace.
    const namespaces = kind === "PolicyGenerator" ? undefined : signs.namespaces;
    this.gaps.push({ cause, subject: shown(file), reason: `needs the plugin ${kind}`, ...signs, namespaces });
    return [];
  }

  #leaveOutChart({ name, chartname, namespace }: KustomizeFields): [] {
    const chart = String(name ?? chartname);
    const local = resolve(
      this.#source.folder,
      String(kustomizeFields(this.#source.settings.helmglobals).charthome ?? "charts"),
      chart,
    );
    const gap = this.#gap(`needs Helm for the chart ${chart}`, existsSync(local) ? chartSigns(local) : A_RELEASE);
    this.gaps.push(withPlacement(gap, { namespace: typeof namespace === "string" ? namespace : undefined }));
    return [];
  }

  /** An entry with its paths led to copies, or nothing if one of its files cannot be had. */
  #withFiles(entry: unknown): unknown[] {
    const copy: Record<string, unknown> = { ...kustomizeFields(entry) };
    for (const key of ["path", "targetfilepath"].filter((it) => copy[it])) {
      [copy[key]] = this.#file(copy[key]);
      if (!copy[key]) return [];
    }
    if (copy.paths)
      copy.paths = listOf(copy.paths).flatMap((it) => this.#mergeFile(isInline(it) ? { patch: it } : { path: it }));
    if (listOf(kustomizeFields(entry).paths).length > 0 && listOf(copy.paths).length === 0) return [];
    if (copy.replacements) copy.replacements = listOf(copy.replacements).flatMap((it) => this.#withFiles(it));
    return [copy];
  }

  #file(entry: unknown): string[] {
    const path = this.#locate(entry);
    if (!path) return [];
    if (!statSync(path).isFile()) return this.#leaveOut(`uses ${shown(path)}, which is not a file`, ANYTHING);
    const name = this.#copies.nameFor(path);
    try {
      copyFileSync(path, join(this.#target, name));
      return [name];
    } catch (error) {
      this.gaps.push(unreadableGap(faultOf(error, shown(path)), ANYTHING));
      return [];
    }
  }

  #write(text: string): string {
    const name = this.#copies.nameFor(this.#source.file);
    writeFileSync(join(this.#target, name), text);
    return name;
  }

  /** The file or folder that an entry names. A repository must not make nsjoin read the other files of a machine. */
  #locate(entry: unknown): string | undefined {
    const [reference, { folder }] = [String(entry), this.#source];
    if (REMOTE.test(reference)) {
      // A URL can hold a credential, before its host or in its query.
      const address = reference.replace(/[^/]*@(?=[\w.-]+[:/])/, "").replace(/[?#].*/s, "");
      return this.#leaveOut(`needs a download of ${address}`, signsOfRemote(address))[0];
    }
    const path = resolvedPath(resolve(folder, reference));
    if (!existsSync(path)) return this.#leaveOut(`uses ${reference}, which does not exist`, ANYTHING)[0];
    const checkout = checkoutOf(folder);
    const isNear = isInFolder(path, checkout ?? folder) || (!checkout && MANIFEST.test(path));
    const isAllowed = isNear || statSync(path).isDirectory();
    return isAllowed ? path : this.#leaveOut(`uses ${reference}, which is outside the checkout`, ANYTHING)[0];
  }

  #manifests(file: string): boolean {
    const isObject = (it: KustomizeFields) => it.kind && (kustomizeFields(it.metadata).name || it.items);
    const documents = this.#documents(file);
    if (!documents || documents.map(kustomizeFields).every(isObject)) return documents !== undefined;
    this.gaps.push(unreadableGap(`${shown(file)}\n  A document has no kind or no name.`, signsInFile(file)));
    return false;
  }

  #documents(file: string, text?: string): unknown[] | undefined {
    try {
      return [...parseDocuments(text ?? readFileText(file), shown(file))].filter(Boolean);
    } catch (error) {
      this.gaps.push(unreadableGap(faultOf(error, shown(file)), signsInFile(file)));
      return undefined;
    }
  }

  #leaveOut(reason: string, signs: Signs): never[] {
    this.gaps.push(this.#gap(reason, signs));
    return [];
  }

  /** What a Kustomization "uses" and cannot have is its own fault, and what it "needs" is what nsjoin does without. */
  #gap(reason: string, signs: Signs): Unseen {
    const subject = shown(this.#source.file);
    const cause = reason.startsWith("uses") ? "unreadable" : "unbuilt";
    return { cause: this.#copies.isExcluded(subject) ? "excluded" : cause, subject, reason, ...signs };
  }
}

function listOf(value: unknown): unknown[] {
  return [value ?? []].flat().filter((entry) => entry !== null);
}

function isInline(entry: unknown): entry is string {
  return typeof entry === "string" && /\n|^\s*\{/.test(entry);
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return value.length < 300 && !/[\n\0]/.test(value) ? [value] : [];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
