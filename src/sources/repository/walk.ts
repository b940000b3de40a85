import { readdir, realpath, stat } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { Failure } from "../../failure.ts";
import type { Unreadable } from "./unreadable.ts";

const MANIFEST = /\.(ya?ml|json)$|^Kustomization$/i;

export interface ListedFile {
  readonly path: string;
  /** The folder of the Helm chart that has the file among its templates. */
  readonly chart?: string;
}

/** The patterns of `--exclude`, and what they have left out. */
export class Exclusions {
  readonly leftOut: string[] = [];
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
    if (matching.length > 0) this.leftOut.push(path);
    return matching.length > 0;
  }

  get unused(): string[] {
    return this.#patterns.filter(({ isUsed }) => !isUsed).map(({ glob }) => glob);
  }
}

/** The file at `root`, or the YAML and JSON files at any depth of that folder, without hidden files and node_modules. */
export async function listFiles(root: string, exclusions: Exclusions, unreadable: Unreadable): Promise<ListedFile[]> {
  const files: ListedFile[] = [];
  const visited = new Set<string>();

  async function visit(path: string, isWanted: boolean, chart?: string): Promise<void> {
    if (!(await stat(path)).isDirectory()) {
      if (isWanted) files.push({ path, chart });
      return;
    }
    // Links can lead in a circle.
    const real = await realpath(path);
    if (visited.has(real)) return;
    visited.add(real);
    const names = (await readdir(path)).filter((name) => !name.startsWith(".") && name !== "node_modules").sort();
    for (const name of names) {
      const child = join(path, name);
      if (exclusions.excludes(child, root)) continue;
      const childChart = chart ?? (name === "templates" && names.includes("Chart.yaml") ? path : undefined);
      await unreadable.attempt(child, () => visit(child, MANIFEST.test(name), childChart));
    }
  }

  // A shell's wildcard can put a file that is to be left out among the paths themselves.
  if (!exclusions.excludes(root, root)) await unreadable.attempt(root, () => visit(root, true));
  return files;
}
