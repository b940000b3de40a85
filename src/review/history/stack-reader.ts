import { Failure } from "../../failure.ts";
import type { Commit } from "../../sources/git-log.ts";
import { projectAtRef } from "../../sources/project-at-ref.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import { didYouMean, quote } from "../../wording.ts";
import { projectIn } from "../diff/revisions.ts";

/** Reads the stacks of one commit after another, and remembers enough to tell which later commits concern them. */
export class StackReader {
  readonly unreadable: { commit: Commit; reason: string }[] = [];
  readonly #folder: string;
  readonly #names: readonly string[];
  readonly #seenStacks = new Set<string>();
  readonly #seenNamespaces = new Set<string>();
  #blobsRead = new Set<string>();

  constructor(folder: string, names: readonly string[]) {
    this.#folder = folder;
    this.#names = names;
  }

  /** The stacks that exist in a commit. Undefined if one of them is not valid. */
  read(commit: Commit): Map<string, LoadedStack> | undefined {
    this.#blobsRead = new Set();
    const files = projectAtRef(this.#folder, commit.id, (blob) => this.#blobsRead.add(blob));
    try {
      const project = projectIn(files);
      const names = this.#names.filter((name) => project?.stackFile(name));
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
      .filter(({ oldBlob, isLink }) => !oldBlob || isLink || this.#blobsRead.has(oldBlob))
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
