import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { append } from "../../multimap.ts";
import { remembered } from "../../remembered.ts";
import { resolvedPath } from "./kustomizations.ts";
import { isInFolder, readFileText } from "./text.ts";

/** How far above a named folder the root may be, where there is no .git to show it, as in `kube/clusters/live/flux`. */
const MOST_LEVELS_WITHOUT_GIT = 4;

/** The source that `flux bootstrap` makes for the repository itself. */
const BOOTSTRAPPED = "GitRepository flux-system";

/** Where a delivery takes its files from. */
export interface Address {
  /** The repository's name, or the kind and name of a source of Flux. */
  readonly repository?: string;
  /** A folder, from the root of the repository. Absent for a chart of a registry. */
  readonly path?: string;
}

/** The root of the git checkout that holds a folder. */
export function checkoutOf(folder: string): string | undefined {
  return foldersUpFrom(folder).find((it) => existsSync(join(it, ".git")));
}

/** The full path of a folder and of each one above it, the nearest first. */
export function foldersUpFrom(folder: string): string[] {
  const path = resolve(folder);
  return path === dirname(path) ? [path] : [path, ...foldersUpFrom(dirname(path))];
}

/**
 * Finds the folders that Flux and Argo CD name from the root of a repository. A fork or a copy has another URL or none,
 * so the paths that the deliveries name also count in telling which repository this is, and where its root lies.
 */
export class Checkout {
  /** The folders that may be that root, the likeliest first. */
  readonly roots: readonly string[];
  /** False outside git, where the files may be a copy of just one folder. */
  readonly isWhole: boolean;
  readonly #remotes: readonly string[];
  /** The name of the repository behind each of Flux's sources. */
  readonly #sources = new Map<string, string>();
  readonly #paths = new Map<string, { path: string; file: string }[]>();
  /** How many of the deliveries' paths lead to a folder from each possible root. */
  readonly #hits = new Map<string, number>();
  readonly #verdicts = new Map<string, boolean>();

  /** `named` is a folder that --files names, or that holds a file which it names. */
  constructor(named: string) {
    const root = checkoutOf(named);
    const above = foldersUpFrom(named);
    this.roots = root
      ? above.slice(0, above.indexOf(root) + 1).reverse()
      : above.slice(0, -1).slice(0, MOST_LEVELS_WITHOUT_GIT + 1);
    this.isWhole = root !== undefined;
    const config = join(root ?? named, ".git/config");
    const urls = existsSync(config) ? readFileText(config, false).matchAll(/^[ \t]*url = (.*)$/gm) : [];
    const remotes = [...urls].map(([, url = ""]) => repositoryName(url));
    this.#remotes = remotes.length === 0 && root ? [repositoryName(root)] : remotes;
  }

  /** Takes note of the deliveries that a file declares, before any is followed. */
  survey(deliveries: readonly Address[], file: string): void {
    for (const { repository = "", path } of deliveries) {
      if (!path || isRoot(path)) continue;
      append(this.#paths, repository, { path, file });
      for (const root of this.#rootsFor(file)) {
        if (folderAt(root, path)) this.#hits.set(root, (this.#hits.get(root) ?? 0) + 1);
      }
    }
  }

  noteSource(name: string, url: string): void {
    this.#sources.set(`GitRepository ${name}`, repositoryName(url));
  }

  /** The folder that a delivery applies, if it is in this checkout. `file` declares the delivery. */
  folderOf({ repository = "", path }: Address, file: string): string | undefined {
    if (path === undefined) return undefined;
    // Every repository has a root, so that path does not show that this one is meant.
    return (this.#isOurs(repository) ?? !isRoot(path)) ? this.#find(path, file) : undefined;
  }

  /** Whether a repository is this one by its name, and not only by its paths. */
  isNamed(repository = ""): boolean {
    const nameOf = (it: string) => this.#sources.get(it) ?? it;
    return [...this.#remotes, nameOf(BOOTSTRAPPED)].includes(nameOf(repository));
  }

  /** The root of the checkout, if the repository may be this one. */
  rootOf(repository: string, file: string): string | undefined {
    return this.#isOurs(repository) === false ? undefined : this.#find(".", file);
  }

  /** Undefined if nothing shows it. */
  #isOurs(repository: string): boolean | undefined {
    if (this.isNamed(repository)) return true;
    // A source of Flux's whose URL is not among the files may be a second name for this repository.
    const hasUrl = (it: string) => it !== "" && (this.#sources.has(it) || !it.includes(" "));
    if (hasUrl(repository) && this.#paths.keys().some((it) => hasUrl(it) && this.isNamed(it))) return false;
    const paths = this.#paths.get(repository) ?? [];
    // A base often has a path that only its overlays make real.
    const isTooFew = paths.length < 3 && !paths.some(({ path, file }) => this.#find(path, file));
    if (isTooFew || repository === "") return undefined;
    // Many repositories have a folder such as deploy, so a few paths that fit show little.
    const fitting = () => paths.filter(({ path, file }) => this.#find(path, file));
    return remembered(this.#verdicts, repository, () => fitting().length * 3 >= paths.length);
  }

  #find(path: string, file: string): string | undefined {
    const roots = this.#rootsFor(file);
    const most = Math.max(...roots.map((root) => this.#hits.get(root) ?? 0));
    return roots
      .filter((root) => (this.#hits.get(root) ?? 0) === most)
      .map((root) => folderAt(root, path))
      .find(Boolean);
  }

  /** The folder that is named may also hold several repositories, or one in a folder of its own. */
  #rootsFor(file: string): string[] {
    const [first] = this.roots;
    const below = foldersUpFrom(dirname(file)).filter((it) => first && isInFolder(it, first));
    return [...new Set([...below.reverse(), ...this.roots])];
  }
}

function folderAt(root: string, path: string): string | undefined {
  // To Flux, a path that climbs above the root stays at the root.
  const folder = resolvedPath(join(root, join("/", path)));
  return isInFolder(folder, root) && existsSync(folder) && statSync(folder).isDirectory() ? folder : undefined;
}

/** The last part of a repository's URL, which its forks and mirrors share. */
export function repositoryName(url: string): string {
  return (url.trim().split(/[/:]/).findLast(Boolean) ?? "").replace(/\.git$/, "").toLowerCase();
}

export function isRoot(path: string): boolean {
  return /^\.?\/?$/.test(path);
}
