import { posix, resolve } from "node:path";
import { Failure } from "../../failure.ts";
import { remembered } from "../../remembered.ts";
import { git } from "../../sources/git.ts";
import type { Commit, FileChange } from "../../sources/git-log.ts";
import { projectAtRef, readBlobs } from "../../sources/project-at-ref.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { type ProjectFiles, projectIn } from "../../stack/config/project.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import { didYouMean, quote } from "../../wording.ts";

/** How many later versions of a file are read together with the one that is wanted. */
const READ_AHEAD = 50;

/** Reads the stacks of one commit after another, and remembers enough to tell which later commits concern them. */
export class StackReader {
  readonly unreadable: { commit: Commit; reason: string }[] = [];
  readonly #files: ReplayedFiles;
  readonly #names: readonly string[];
  readonly #seenStacks = new Set<string>();
  readonly #seenNamespaces = new Set<string>();

  constructor(folder: string, names: readonly string[], commits: readonly Commit[]) {
    this.#files = new ReplayedFiles(folder, commits);
    this.#names = names;
  }

  /** The stacks that exist in a commit. Undefined if one of them is not valid. */
  read(commit: Commit): Map<string, LoadedStack> | undefined {
    const files = this.#files.at(commit);
    try {
      const project = projectIn(files);
      const names = this.#names.filter((name) => project && files.read(project.stackPath(name)) !== undefined);
      const stacks = new Map(names.map((name) => [name, loadStack(files, name)]));
      for (const [name, { stack }] of stacks) {
        this.#seenStacks.add(name);
        for (const each of [...stack.namespaces.map(({ name }) => name), ...stack.external])
          this.#seenNamespaces.add(each);
      }
      return stacks;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.unreadable.push({ commit, reason: error.message.split("\n").slice(0, 2).join(" ").replace(/ +/g, " ") });
      return undefined;
    }
  }

  /** The files of a commit that can change the stacks: those that were read last, and any that is new or a link. */
  pathsConcerning({ changes }: Commit): string[] {
    return changes
      .filter(({ oldBlob, isLink }) => !oldBlob || isLink || this.#files.blobsRead.has(oldBlob))
      .map(({ path }) => path);
  }

  /** An empty history of a misspelt name must not pass for proof that nobody had access. */
  refuseUnknownNames(to: string): void {
    const missing = this.#names.find((name) => !this.#seenStacks.has(name));
    if (missing) {
      const fault = this.unreadable.at(-1)?.reason ?? "";
      throw new Failure(`No commit of the period has a valid stack ${quote(missing)}.\n${fault}`.trim());
    }
    const known = [...this.#seenNamespaces];
    if (!known.some(nameFilter([to]))) {
      throw new Failure(
        `In the period, the stacks have no namespace that matches ${quote(to)}.${didYouMean(to, known)}`,
      );
    }
  }
}

/**
 * A project's files at one commit after another. Starting git takes longer than judging a commit, so a file is kept
 * until a commit changes it, and the versions of a file that keeps changing are read many at a time.
 */
class ReplayedFiles {
  /** The ids of the contents that have been read of the latest commit. */
  blobsRead = new Set<string>();
  readonly #folder: string;
  readonly #prefix: string;
  readonly #commits: readonly Commit[];
  #applied = 0;
  /** By their path from the repository's root, the files' changes in order, and the texts that have been read ahead. */
  readonly #changes: Map<string, FileChange[]>;
  readonly #ahead = new Map<string, Map<string, string>>();
  /** By the path that was asked for. A file that does not exist has no id. */
  readonly #known = new Map<string, { blob?: string; text?: string }>();
  readonly #globs = new Map<string, string[]>();

  constructor(folder: string, commits: readonly Commit[]) {
    this.#folder = resolve(folder);
    this.#commits = commits;
    this.#prefix = git(folder, ["rev-parse", "--show-prefix"], `Cannot read ${folder} with git.`)
      .toString()
      .slice(0, -1);
    this.#changes = Map.groupBy(
      commits.flatMap(({ changes }) => changes),
      ({ path }) => path,
    );
  }

  /** The commits must be asked for in their order, after the one that comes before them all. */
  at(commit: Commit): ProjectFiles {
    const { id } = commit;
    const end = this.#commits.indexOf(commit, this.#applied) + 1;
    for (; this.#applied < end; this.#applied++) this.#apply(this.#commits[this.#applied]?.changes ?? []);
    this.blobsRead = new Set();
    let [inGit, lastBlob]: [ProjectFiles?, string?] = [];
    const fromGit = () => {
      inGit ??= projectAtRef(this.#folder, id, (blob) => {
        lastBlob = blob;
      });
      return inGit;
    };
    return {
      where: `${this.#folder} at ${id}`,
      isPast: true,
      read: (path) => {
        const { blob, text } = remembered(this.#known, path, () => {
          const text = fromGit().read(path);
          return text === undefined ? {} : { blob: lastBlob, text };
        });
        if (blob) this.blobsRead.add(blob);
        return text;
      },
      glob: (pattern) => [...remembered(this.#globs, pattern, () => fromGit().glob(pattern))],
    };
  }

  #apply(changes: readonly FileChange[]): void {
    // A file that comes or goes can change what a pattern finds, and a link can change where any path leads.
    const hasNewOrGone = changes.some(({ oldBlob, newBlob }) => !oldBlob || !newBlob);
    const hasLink = changes.some(({ isLink }) => isLink);
    if (hasLink) this.#known.clear();
    if (hasLink || hasNewOrGone) this.#globs.clear();
    const edits = Map.groupBy(changes, ({ oldBlob }) => oldBlob);
    for (const [path, { blob }] of this.#known) {
      if (blob ? !edits.has(blob) : !hasNewOrGone) continue;
      const edit = edits.get(blob)?.find((it) => it.path === posix.join(this.#prefix, path));
      const text = edit?.newBlob && this.#textAfter(edit);
      if (text === undefined) this.#known.delete(path);
      else this.#known.set(path, { blob: edit?.newBlob, text });
    }
  }

  #textAfter(edit: FileChange): string | undefined {
    const { path, newBlob = "" } = edit;
    if (!this.#ahead.get(path)?.has(newBlob)) {
      const changes = this.#changes.get(path) ?? [];
      const next = changes.slice(changes.indexOf(edit)).slice(0, READ_AHEAD);
      this.#ahead.set(path, readBlobs(this.#folder, [newBlob, ...next.flatMap(({ newBlob }) => newBlob ?? [])]));
    }
    return this.#ahead.get(path)?.get(newBlob);
  }
}
