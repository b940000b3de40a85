import { loadStack } from "../../../src/stack/config/load.ts";
import type { Stack } from "../../../src/stack/model/stack.ts";

export const long = (rest: object = {}) => ({ lifetime: "long-lived", ...rest });
export const short = (rest: object = {}) => ({ lifetime: "short-lived", ...rest });

export function stackFile(namespaces: object, more: object = {}): string {
  const entries = Object.entries({ namespaces, ...more }).map(([key, value]) => [`nsjoin:${key}`, value]);
  return JSON.stringify({ config: { "kubernetes:context": "test", ...Object.fromEntries(entries) } });
}

/** The stack `nsjoin/dev`, read and checked as from a file. */
export function stack(namespaces: object, more: object = {}): Stack {
  const files: Record<string, string> = {
    "Pulumi.yaml": "name: nsjoin",
    "Pulumi.dev.yaml": stackFile(namespaces, more),
  };
  return loadStack({ where: "memory", read: (path) => files[path], glob: () => [] }, "dev").stack;
}
