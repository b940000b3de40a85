import { expect } from "vitest";
import type { Result } from "../../dev/sandbox.ts";
import type { PageCommand } from "./pages.ts";

/** What a reader does between a page's commands. Each step is taken once, before the first command that holds its key. */
export type ReaderSteps = Record<string, () => unknown>;

/** Runs a page's commands in order, holds each to the status and output that the page gives, and returns all that they print. */
export async function follow(
  commands: readonly PageCommand[],
  shell: (line: string) => Result | Promise<Result>,
  before: ReaderSteps = {},
): Promise<string> {
  expect(commands).not.toEqual([]);
  const waiting = new Map(Object.entries(before));
  let printed = "";
  for (const { line, status, shown } of commands) {
    for (const [key, step] of waiting) if (line.includes(key) && waiting.delete(key)) await step();
    const result = await shell(line);
    const transcript = `$ ${line}\n${result.output}`;
    expect(result.status, transcript).toBe(status);
    if (shown) expect(comparable(result.stdout), transcript).toMatch(patternOf(shown));
    printed += result.output;
  }
  expect([...waiting.keys()], "steps for commands that the page no longer has").toEqual([]);
  return printed;
}

/** Without what differs from one reader's files to another's: the widths of columns, commit ids and line numbers. */
function comparable(output: string): string {
  return output
    .replace(/\b[0-9a-f]{10}\b/g, "COMMIT")
    .replace(/(?<=\.yaml):\d+/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

/** In the output that a page shows, `…` stands for any text. */
function patternOf(shown: string): RegExp {
  const parts = comparable(shown).split(/ ?… ?/);
  return new RegExp(`^${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join(".*")}$`);
}
