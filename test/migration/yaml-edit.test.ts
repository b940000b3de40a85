import { expect, test } from "vitest";
import { withEntries } from "../../src/migration/yaml-edit.ts";

const ENTRIES = new Map([
  ["a", "a:\n  b: 1 # mine\n"],
  ["gone", undefined],
]);
const A = "  a:\n    b: 1 # mine";
const BIG = "other:id: 12345678901234567890";

test.each([
  ["no file", "", `config:\n${A}\n`],
  ["only a comment", "# top", `# top\nconfig:\n${A}\n`],
  ["an empty map", "{}\n", `\nconfig:\n${A}\n`],
  ["no config", "salt: 010 # odd\n...\n", `salt: 010 # odd\nconfig:\n${A}\n...\n`],
  ["an empty config", "config:\nsalt: x\n", `config:\n${A}\nsalt: x\n`],
  ["an empty config with a comment", "config: # none\n", `config: # none\n${A}\n`],
  ["a config in braces", `config: { ${BIG}, gone: 1 } # c\n`, `config: # c\n  ${BIG}\n${A}\n`],
  ["an alias", "x: &x { k: 1 }\nconfig: *x\n", `x: &x { k: 1 }\nconfig: \n  <<: *x\n${A}\n`],
  [
    "other programs' keys",
    `config:\n  ${BIG}  # exact\n  # why\n  a: [1,\n    2]\n  gone:\n    - x\n  t: |\n    text\n\n# end\n`,
    `config:\n  ${BIG}  # exact\n  # why\n${A}\n  t: |\n    text\n\n# end\n`,
  ],
  ["a wider indent", "config:\n    k: 1e3\n", "config:\n    k: 1e3\n    a:\n      b: 1 # mine\n"],
])("setting entries changes no other byte of a file with %s", (_, before, after) => {
  expect(withEntries(before, ["config"], ENTRIES)).toBe(after);
  if (!before.includes("\n")) return;
  for (const end of ["\r\n", "\r"]) {
    expect(withEntries(before.replaceAll("\n", end), ["config"], ENTRIES)).toBe(after.replaceAll("\n", end));
  }
});
