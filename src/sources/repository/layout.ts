import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Delivery } from "./deliveries.ts";
import type { Kustomization } from "./kustomize.ts";

/** Tells which files of a repository are applied as they lie, which are built, and which are never applied. */
export class Layout {
  readonly #kustomizations: readonly Kustomization[];
  readonly #loose: string[];
  readonly #tops: Set<Kustomization>;
  readonly #built: Set<string>;
  readonly #named: Set<string>;
  readonly #filled: Set<string>;
  readonly #deliveries = new Map<string, Delivery[]>();

  /** A path that is `named` on the command line is read even if no Kustomization uses it. */
  constructor(kustomizations: readonly Kustomization[], others: readonly string[], named: readonly string[]) {
    const used = new Set(kustomizations.flatMap(({ uses }) => [...uses]));
    this.#kustomizations = kustomizations;
    this.#loose = others.filter((path) => !used.has(resolve(path)));
    this.#tops = new Set(
      kustomizations.filter(({ folder, uses }) => !used.has(resolve(folder)) || uses.has(resolve(folder))),
    );
    this.#built = new Set(kustomizations.map(({ folder }) => resolve(folder)));
    this.#named = new Set(named.map((path) => resolve(path)));
    const manifests = others.filter((path) => !/^(Chart|values.*)\.yaml$/.test(basename(path)));
    this.#filled = new Set([...kustomizations.map(({ file }) => file), ...manifests].flatMap(foldersAbove));
  }

  get plain(): string[] {
    return this.#loose.filter((path) => !this.#isCovered(resolve(path)));
  }

  get builds(): Kustomization[] {
    return this.#kustomizations.filter((each) => this.#isBuilt(each));
  }

  /** The files in a Kustomization's folder that nothing uses. */
  get unused(): string[] {
    return this.#loose.filter((path) => this.#isCovered(resolve(path)));
  }

  /** The Kustomizations that nothing is seen to use. Something outside the files may still apply them. */
  get unbuilt(): string[] {
    return [...this.#tops].filter((each) => !this.#isBuilt(each)).map(({ file }) => file);
  }

  /** Takes a delivery that `file` declares. False if its folder is not among the files. */
  deliver(delivery: Delivery, file: string): boolean {
    const { path = "." } = delivery;
    // Every repository has a root, so that path does not show that this repository is meant.
    if (/^\.?\/?$/.test(path)) return false;
    const folders = foldersAbove(file);
    const root = folders.findIndex((folder) => existsSync(join(folder, ".git")));
    const folder = folders
      .slice(0, root < 0 ? undefined : root + 1)
      .map((start) => resolve(join(start, path)))
      .findLast((candidate) => this.#filled.has(candidate));
    if (folder) this.#deliveries.set(folder, [...(this.#deliveries.get(folder) ?? []), delivery]);
    return folder !== undefined;
  }

  /** The deliveries of the nearest folder that has any for this file. */
  deliveriesOf(file: string): Delivery[] {
    const byFolder = foldersAbove(file).map((folder, depth) =>
      (this.#deliveries.get(folder) ?? []).filter(
        ({ isRecursive }) => depth === 0 || (isRecursive && !this.#built.has(folder)),
      ),
    );
    return byFolder.find(({ length }) => length > 0) ?? [];
  }

  #isBuilt(kustomization: Kustomization): boolean {
    const [file, folder] = [resolve(kustomization.file), resolve(kustomization.folder)];
    if (this.#deliveries.has(folder)) return true;
    const isNamed = this.#named.has(file) || this.#named.has(folder);
    return this.#tops.has(kustomization) && (isNamed || !(kustomization.isComponent || this.#isCovered(folder)));
  }

  /** A folder with a Kustomization stands for its output, whatever else lies in it. */
  #isCovered(path: string): boolean {
    const parent = dirname(path);
    if (this.#named.has(path) || this.#deliveries.has(path) || parent === path) return false;
    return this.#built.has(parent) || this.#isCovered(parent);
  }
}

/** The full path of each folder that holds a file, the nearest first. */
function foldersAbove(file: string): string[] {
  const folder = dirname(resolve(file));
  return folder === dirname(folder) ? [folder] : [folder, ...foldersAbove(folder)];
}
