import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

/** A git repository for the tests of one file, cut off from the user's git settings and from any repository around. */
export function useRepository() {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-git-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  for (const key of Object.keys(process.env).filter((key) => key.startsWith("GIT_"))) delete process.env[key];
  const env = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const git = (args: string[], date = new Date().toISOString()) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
      cwd: folder,
      env: { ...env, GIT_COMMITTER_DATE: date, GIT_AUTHOR_DATE: date },
    });
  git(["init", "--quiet"]);
  return {
    folder,
    git,
    /** Writes files, and removes those given as null. */
    write(files: Record<string, string | null>): void {
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        if (text === null) rmSync(join(folder, path));
        else writeFileSync(join(folder, path), text);
      }
    },
    commit(tag: string): void {
      git(["add", "--all"]);
      git(["commit", "--quiet", "--allow-empty", "--message", tag]);
      git(["tag", tag]);
    },
  };
}
