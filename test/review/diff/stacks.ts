import { posix } from "node:path";
import { type LoadedStack, loadStack } from "../../../src/stack/config/load.ts";
import type { ProjectFiles } from "../../../src/stack/config/project.ts";
import type { Stack } from "../../../src/stack/model/stack.ts";

export const long = (rest: object = {}) => ({ lifetime: "long-lived", ...rest });
export const short = (rest: object = {}) => ({ lifetime: "short-lived", ...rest });

export function stackFile(namespaces: object, more: object = {}): string {
  const entries = Object.entries({ namespaces, ...more }).map(([key, value]) => [`nsjoin:${key}`, value]);
  return JSON.stringify({ config: { "kubernetes:context": "test", ...Object.fromEntries(entries) } });
}

export function inMemory(files: Record<string, string>): ProjectFiles {
  const all: Record<string, string> = { "Pulumi.yaml": "name: nsjoin", ...files };
  const glob = (pattern: string) => Object.keys(all).filter((path) => posix.matchesGlob(path, pattern));
  return { where: "memory", read: (path) => all[path], glob };
}

/** The stack `nsjoin/dev`, read and checked as from a file. */
export function loaded(namespaces: object, more: object = {}): LoadedStack {
  return loadStack(inMemory({ "Pulumi.dev.yaml": stackFile(namespaces, more) }), "dev");
}

export function stack(namespaces: object, more: object = {}): Stack {
  return loaded(namespaces, more).stack;
}
