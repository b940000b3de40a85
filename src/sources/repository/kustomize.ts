import { type ExecFileException, execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { remembered } from "../../remembered.ts";
import { ANYTHING, together } from "../unseen/signs.ts";
import { type Unseen, withPlacement } from "../unseen/unseen.ts";
import { type Kustomization, type Kustomizations, placementOf } from "./kustomizations.ts";
import { type Copy, OfflineCopies, type Strictness } from "./offline-copy.ts";
import { MAX_FILE_BYTES, shown, signsInFile } from "./text.ts";
import { MANIFEST } from "./walk.ts";

const BUILDERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;
const BUILD_TIMEOUT_MS = 300_000;
const MOST_BROKEN_PARTS = 10;

/** The YAML of what could be built, and the gaps that the rest leaves. */
export interface Built {
  readonly text: string;
  readonly gaps: readonly Unseen[];
}

type Outcome = { readonly text: string } | { readonly complaint: string; readonly isFinal?: boolean };

/** Builds as much of each Kustomization as needs no download, no plugin and no Helm. */
export class Builder {
  readonly #kustomizations: Kustomizations;
  readonly #isExcluded: (path: string) => boolean;
  readonly #built = new Map<string, Promise<Built>>();
  /** The gap that each emptied copy leaves, by its folder. */
  readonly #broken = new Map<string, Unseen>();
  readonly #limit = pLimit(availableParallelism());
  #scratch: { readonly folder: string; readonly copies: OfflineCopies } | undefined;
  #builders: readonly (typeof BUILDERS)[number][] = BUILDERS;

  constructor(kustomizations: Kustomizations, isExcluded: (path: string) => boolean) {
    this.#kustomizations = kustomizations;
    this.#isExcluded = isExcluded;
  }

  build(kustomization: Kustomization): Promise<Built> {
    const key = JSON.stringify([kustomization.file, kustomization.settings]);
    return remembered(this.#built, key, () => this.#limit(() => this.#build(kustomization)));
  }

  /** Removes the copies. */
  close(): void {
    if (this.#scratch) rmSync(this.#scratch.folder, { recursive: true, force: true });
  }

  async #build(kustomization: Kustomization): Promise<Built> {
    let complaint = "";
    for (const strictness of ["exact", "lenient", "bare"] satisfies Strictness[]) {
      const copy = this.#copies.make(kustomization, strictness);
      const outcome = strictness === "bare" ? await this.#runWithoutBrokenParts(copy) : await this.#run(copy.folder);
      if ("text" in outcome) {
        const broken = copy.parts
          .flatMap((part) => this.#broken.get(part) ?? [])
          .map((gap) => withPlacement(gap, placementOf(kustomization)));
        const gaps = [...copy.gaps, ...broken];
        // A patch that misses its target is no news where a part is known to be left out.
        const isExplained =
          strictness === "exact" || broken.length > 0 || (strictness === "lenient" && gaps.length > 0);
        return {
          text: outcome.text,
          gaps: isExplained ? gaps : [...gaps, this.#gap(kustomization, "builds only in part", complaint)],
        };
      }
      complaint = outcome.complaint;
      if (outcome.isFinal) break;
    }
    return { text: "", gaps: [this.#failure(kustomization, complaint)] };
  }

  async #runWithoutBrokenParts(copy: Copy): Promise<Outcome> {
    for (let count = 0; ; count++) {
      const outcome = await this.#run(copy.folder);
      if ("text" in outcome || count === MOST_BROKEN_PARTS) return outcome;
      const part = this.#copies.emptyPart(copy, outcome.complaint);
      if (!part) return outcome;
      if (!this.#broken.has(part.folder))
        this.#broken.set(part.folder, this.#failure(part.original, outcome.complaint));
    }
  }

  #failure(kustomization: Kustomization, complaint: string): Unseen {
    const { policy } = together([...kustomization.uses].filter((path) => MANIFEST.test(path)).map(signsInFile));
    return this.#gap(kustomization, "does not build", complaint, policy);
  }

  #gap(kustomization: Kustomization, what: string, complaint: string, policy?: Unseen["policy"]): Unseen {
    // Kustomize tells the whole way down to a fault before it tells the fault.
    const cause = this.#copies.withOriginals(complaint).replace(/^(.*(of path|from) '[^']*': |Error: )/, "");
    const subject = shown(kustomization.file);
    const gap = { subject, reason: `${what} (${cause.slice(0, 200)})`, ...ANYTHING, policy };
    return withPlacement(
      { ...gap, cause: this.#isExcluded(subject) ? "excluded" : "unreadable" },
      placementOf(kustomization),
    );
  }

  get #copies(): OfflineCopies {
    if (!this.#scratch) {
      const folder = mkdtempSync(join(tmpdir(), "nsjoin-build-"));
      this.#scratch = { folder, copies: new OfflineCopies(folder, this.#kustomizations, this.#isExcluded) };
    }
    return this.#scratch.copies;
  }

  async #run(folder: string): Promise<Outcome> {
    for (const builder of this.#builders) {
      const [program, verb] = builder;
      try {
        const options = { maxBuffer: MAX_FILE_BYTES, timeout: BUILD_TIMEOUT_MS };
        return { text: (await promisify(execFile)(program, [verb, folder], options)).stdout };
      } catch (error) {
        const { code, killed, stderr, message } = error as ExecFileException;
        if (code === "ENOENT") {
          this.#builders = this.#builders.filter((other) => other !== builder);
          continue;
        }
        if (killed && !code)
          return { complaint: `it takes longer than ${BUILD_TIMEOUT_MS / 60_000} minutes`, isFinal: true };
        const lines = stderr?.split("\n").filter((line) => line && !line.startsWith("#"));
        return { complaint: lines?.join(" ") || message, isFinal: killed };
      }
    }
    return { complaint: "neither kustomize nor kubectl is on PATH", isFinal: true };
  }
}
