import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { Failure } from "../failure.ts";

/** Runs git in a folder, and returns what it prints. If git fails, `fault` leads the error. */
export function git(folder: string, args: readonly string[], fault: string, input = ""): Buffer {
  const { status, stdout, stderr, error } = spawnSync("git", ["-C", resolve(folder), ...args], {
    input,
    maxBuffer: 2 ** 30,
  });
  if (status !== 0) throw new Failure(`${fault}\n${error?.message ?? stderr}`.trimEnd());
  return stdout;
}
