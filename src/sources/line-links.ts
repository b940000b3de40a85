import { realpathSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { Failure } from "../failure.ts";
import { remembered } from "../remembered.ts";
import type { Place } from "../stack/config/problem.ts";
import { git } from "./git.ts";

/** The web address of a place in the project's files, if it has one. */
type LineLinks = (place: Place) => string | undefined;

/**
 * Links to the lines of the project in `folder`, where GitHub Actions or GitLab CI gives the repository's address.
 * They lead to the commit `ref` or, without one, to the checked-out commit for each file that is still as committed.
 */
export function lineLinks(folder: string, ref?: string, env = process.env): LineLinks {
  const blobs = blobAddress(env);
  if (!blobs) return () => undefined;
  const run = (...args: string[]) => git(folder, args, "").toString().replace(/\n$/, "");
  const root = ifPossible(() => run("rev-parse", "--show-toplevel"));
  const commit = ifPossible(() => run("rev-parse", "--verify", "--end-of-options", `${ref ?? "HEAD"}^{commit}`));
  if (!root || !commit) return () => undefined;
  const fileLink = (file: string) => {
    const written = resolve(realpathSync(folder), file);
    // A hosted repository shows a symbolic link as its one line, and not the file that it leads to.
    const real = ifPossible(() => realpathSync(written)) ?? written;
    const path = relative(root, real).split(sep);
    const blob = run("rev-parse", "--verify", `${commit}:${path.join("/")}`);
    if (!ref && blob !== run("hash-object", "--", real)) return undefined;
    return `${blobs}/${commit}/${path.map(encodeURIComponent).join("/")}`;
  };
  const known = new Map<string, string | undefined>();
  return ({ file, line }) => {
    const link = remembered(known, file, () => ifPossible(() => fileLink(file)));
    return link && line !== undefined ? `${link}#L${line}` : link;
  };
}

function blobAddress({ CI_PROJECT_URL, GITHUB_SERVER_URL, GITHUB_REPOSITORY }: NodeJS.ProcessEnv): string | undefined {
  const onGitHub = GITHUB_REPOSITORY && `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/blob`;
  const url = URL.parse((CI_PROJECT_URL ? `${CI_PROJECT_URL}/-/blob` : onGitHub) ?? "");
  // The origin leaves out a password, if the address has one.
  return url && /^https?:$/.test(url.protocol) ? url.origin + url.pathname : undefined;
}

/** A file that git or the disk does not have gets no link. */
function ifPossible<Result>(find: () => Result): Result | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof Failure || (error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
