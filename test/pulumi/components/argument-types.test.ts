import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ARGUMENT_TYPES_FILE, argumentTypesModule } from "../../../dev/argument-types.ts";

test("the components' argument types are those of today's schema", () => {
  expect(readFileSync(ARGUMENT_TYPES_FILE, "utf8"), "run npm run generate").toBe(argumentTypesModule());
});

test("an editor has a comment to show for each argument", () => {
  const lines = argumentTypesModule().split("\n");
  const isKey = (line: string) => /^ *readonly \w+\??:/.test(line);
  expect(lines.filter(isKey).length).toBeGreaterThan(100);
  expect(lines.filter((line, index) => isKey(line) && !lines[index - 1]?.endsWith("*/"))).toEqual([]);
});
