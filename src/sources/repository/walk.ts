import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { Failure } from "../../failure.ts";
import { faultOf } from "./text.ts";

export const MANIFEST = /\.(ya?ml|json)$|^Kustomization$/i;
/** Files of the languages that make manifests, or the objects themselves. */
const PROGRAM = /\.(tf|tftpl|jsonnet|libsonnet|cue|j2|gotmpl|tmpl|tpl)$/i;

/** What a folder holds at any depth. */
export interface Listing {
  readonly manifests: string[];
  readonly programs: string[];
  /** The folders of Helm charts. Nothing in them is listed. */
  readonly charts: string[];
  readonly excluded: string[];
  readonly faults: { readonly path: string; readonly message: string }[];
}

/** The patterns of `--exclude`. */
export class Exclusions {
  readonly #patterns: { glob: string; matches: (path: string) => boolean; isUsed: boolean }[];

  constructor(globs: readonly string[]) {
    this.#patterns = globs.map((glob) => {
      const pattern = glob.replace(/(?<=.)\/+$/, "");
      if (pattern === "") throw new Failure("--exclude needs a pattern, such as charts or '**/values.yaml'.");
      // As in .gitignore, a pattern without a slash matches a name at any depth.
      const matches = picomatch(pattern.includes("/") ? pattern : `**/${pattern}`, { dot: true, nonegate: true });
      return { glob, matches, isUsed: false };
    });
  }

  /** Whether to leave out a path, as it is printed, as seen from the `root` that --files names, or in full. */
  excludes(path: string, root: string): boolean {
    const spellings = [path, relative(root, path)].filter(Boolean);
    const matching = this.#patterns.filter(({ glob, matches }) =>
      glob.startsWith("/") ? matches(resolve(path)) : spellings.some((spelling) => matches(spelling)),
    );
    for (const pattern of matching) pattern.isUsed = true;
    return matching.length > 0;
  }

  get unused(): string[] {
    return this.#patterns.filter(({ isUsed }) => !isUsed).map(({ glob }) => glob);
  }
}

/** Lists a file, or a folder without its hidden files and node_modules. */
export function listFiles(
  root: string,
  isExcluded: (path: string) => boolean = () => false,
  intoCharts = false,
): Listing {
  const listing: Listing = { manifests: [], programs: [], charts: [], excluded: [], faults: [] };
  const visited = new Set<string>();

  function visit(path: string, list: string[] | undefined): void {
    if (isExcluded(path)) return void listing.excluded.push(path);
    try {
      if (statSync(path).isDirectory()) visitFolder(path);
      else list?.push(path);
    } catch (error) {
      const message = faultOf(error, path);
      // A link that leads nowhere matters only if it is named as a manifest is.
      if (list || (error as { code?: string }).code !== "ENOENT") listing.faults.push({ path, message });
    }
  }

  function visitFolder(path: string): void {
    // Links can lead in a circle.
    const real = realpathSync(path);
    if (visited.has(real)) return;
    visited.add(real);
    const names = readdirSync(path).filter((name) => !name.startsWith(".") && name !== "node_modules");
    if (!intoCharts && names.includes("Chart.yaml") && !names.some((name) => /^kustomization\.ya?ml$/.test(name))) {
      if (isExcluded(join(path, "templates"))) listing.excluded.push(path);
      else listing.charts.push(path);
      return;
    }
    for (const name of names.sort()) {
      visit(
        join(path, name),
        MANIFEST.test(name) ? listing.manifests : PROGRAM.test(name) ? listing.programs : undefined,
      );
    }
  }

  visit(root, listing.manifests);
  return listing;
}
