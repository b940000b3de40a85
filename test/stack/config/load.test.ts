import { expect, test } from "vitest";
import { loadStack } from "../../../src/stack/config/load.ts";
import { LIMITS } from "../../../src/stack/config/yaml-file.ts";
import { HEAD, load, PROJECT, problemsOf, projectInMemory } from "./project.ts";

const withLabel = (value: string) =>
  `${HEAD}  nsjoin:namespaces:\n    a:\n      lifetime: long-lived\n      labels:\n        k: ${value}\n`;
const labelOf = (...args: Parameters<typeof load>) => load(...args).stack.namespaces[0]?.labels.k;
const messages = (...args: Parameters<typeof load>) =>
  problemsOf(...args).map(({ file, line, message }) => `${file}:${line} ${message}`);

test.each(["2027-01-31", "true", "True", "yes", "101", "4.1", "1.2.3", "v010"])(
  "the unquoted %s is read as written",
  (value) => {
    expect(labelOf(withLabel(value))).toBe(value);
  },
);

test.each(["4.10", "010", "1e3", "0x1F", "1_000", "12345678901234567890", "1.0"])(
  "the unquoted %s needs quotes",
  (value) => {
    expect(messages(withLabel(value))).toEqual([expect.stringMatching(/dev.yaml:7 .*Put it in quotes/)]);
    expect(labelOf(withLabel(`"${value}"`))).toBe(value);
  },
);

test("a numeric name that has lost something needs quotes too", () => {
  expect(messages(`${HEAD}  nsjoin:namespaces:\n    007: { lifetime: long-lived }\n`)).toEqual([
    expect.stringContaining('"007"'),
  ]);
});

test("a date that pulumi config set has rewritten is still that date", () => {
  expect(labelOf(withLabel("2027-01-31 00:00:00 +0000 UTC"))).toBe("2027-01-31");
});

test.each<[string, (text: string) => string]>([
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["comments and document marks", (text) => `# top\n---\n${text.replaceAll("\n", " # note\n")}---\n`],
  ["no prefix on the project's own keys", (text) => text.replace("nsjoin:namespaces", "namespaces")],
  ["another letter case", (text) => text.replace("long-lived", "LONG-LIVED")],
])("a file with %s gives the clean file's result", (_, change) => {
  expect(load(change(withLabel("v"))).stack).toEqual(load(withLabel("v")).stack);
});

test("anchors and merge keys work, and a map's own keys win", () => {
  const text = `${HEAD}  nsjoin:namespaces:\n    a: &base { lifetime: long-lived, ttl: 1h }\n    b: { ttl: 2h, <<: *base }\n`;
  expect(load(text).config.namespaces?.b).toEqual({ lifetime: "long-lived", ttl: "2h" });
});

test.each([
  [
    "a key written twice",
    `${withLabel("v")}    a: { lifetime: short-lived }\n`,
    ':8 "a" is written twice. The first is on line 4.',
  ],
  ["a second document", `${withLabel("v")}---\nconfig: {}\n`, ":8 Only the first YAML document"],
  ["a key that has slipped out of config", `${HEAD}nsjoin:namespaces: {}\n`, ":3 A stack file has no key"],
  ["a mistyped prefix", `${HEAD}  nsjion:namespaces: {}\n`, 'Did you mean "nsjoin:namespaces"?'],
  ["no config", "encryptionsalt: x\n", "has no namespaces"],
  ["a key with and without its prefix", `${HEAD}  namespaces: {}\n  nsjoin:namespaces: {}\n`, "is written twice"],
  ["no context", "config: { nsjoin:namespaces: {} }\n", "Name the stack's kubeconfig context"],
  ["a kubeconfig of its own", `${HEAD}  kubernetes:kubeconfig: x\n`, "Remove this key"],
  ["a tab", `${HEAD}\tnsjoin:namespaces: {}\n`, ":3 Tabs"],
  ["UTF-16", Buffer.from(HEAD, "utf16le").toString(), "Save it as UTF-8"],
  ["a secret", withLabel("{ secure: AAAB }"), "This holds a secret"],
  ["too many bytes", `#${"x".repeat(LIMITS.bytes)}`, "over 8 MiB"],
  ["too much depth", `a: ${"[".repeat(100)}${"]".repeat(100)}`, "more than 40 levels"],
  [
    "a bomb of aliases",
    `a0: &a0 [x, x]\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`,
    "over 2000000 values",
  ],
])("a file with %s is refused", (_, text, message) => {
  expect(messages(text).join("\n")).toContain(message);
});

test("included files add namespaces, and an error in one names that file", () => {
  const stack = { include: ["dev/*.yaml"], namespaces: { a: { lifetime: "long-lived", gates: { default: {} } } } };
  const b = "b: { lifetime: short-lived, joins: [a] }\n";
  const files = { "stacks/dev/b.yaml": b, "stacks/dev/empty.yaml": "{} # nothing yet\n" };
  expect(load(stack, files).stack.namespaces.map(({ name }) => name)).toEqual(["a", "b"]);
  expect(messages(stack, { ...files, "stacks/dev/c.yaml": `c: {}\n${b}` })).toEqual([
    "stacks/dev/c.yaml:1 This key is required.",
    'stacks/dev/c.yaml:2 "b" is declared twice. The first is at stacks/dev/b.yaml:1. To add to it, write overlay: true.',
  ]);
});

test.each([
  ["dve/*.yaml", "matches no file"],
  ["../../etc/*.yaml", "is outside the project"],
])("the include %s is refused", (pattern, message) => {
  expect(messages({ include: [pattern] })).toEqual([expect.stringContaining(message)]);
});

test("the project's config is shared, a stack overrides it, and its expectations bind all the same", () => {
  const shared = `${PROJECT}config:\n  nsjoin:platform: openshift\n  nsjoin:defaults: { value: { egress: restricted } }\n  expect:\n    value: [{ from: a, to: b, reach: never }]\n`;
  const { config, locate } = load(
    { defaults: { egress: "open" }, expect: [{ from: "c", to: "d", reach: "never" }] },
    { "Pulumi.yaml": shared },
  );
  expect([config.platform, config.defaults, config.expect?.map(({ from }) => from)]).toEqual([
    "openshift",
    { egress: "open" },
    ["c", "a"],
  ]);
  expect(locate(["expect", 1])).toEqual({ file: "Pulumi.yaml", line: 7, column: 13 });
});

test("the program uses the file where Pulumi delivered the same, and Pulumi's value where it came from elsewhere", () => {
  const delivered = (k: unknown) => ({
    values: {
      "kubernetes:context": "test",
      "nsjoin:namespaces": JSON.stringify({ a: { lifetime: "long-lived", labels: { k } } }),
    },
    secretKeys: [],
  });
  expect(labelOf(withLabel("True"), {}, delivered(true))).toBe("True");
  expect(labelOf(withLabel("2027-01-31"), {}, delivered("2027-01-31 00:00:00 +0000 UTC"))).toBe("2027-01-31");
  expect(labelOf(withLabel("file"), {}, delivered("environment"))).toBe("environment");
  expect(messages(withLabel("4.10"), {}, delivered(4.1))).toEqual([expect.stringContaining("Put it in quotes")]);
});

test("a stack without a file is refused with the names of those that have one", () => {
  const files = projectInMemory({ "stacks/Pulumi.prod.yaml": HEAD });
  expect(() => loadStack(files, "prd")).toThrow('no stacks/Pulumi.prd.yaml. Did you mean "prod"? Its stacks: prod.');
});

test("nothing is read as an empty stack by accident", () => {
  expect(messages({ include: ["a.yaml"] }, { "stacks/a.yaml": "" })).toEqual([
    expect.stringContaining("For none, write {}"),
  ]);
  const renamed = { "Pulumi.yaml": PROJECT.replace("nsjoin", "platform") };
  expect(messages(`${HEAD}  namespaces: {}\n`, renamed)).toEqual([
    expect.stringContaining('Did you mean "nsjoin:namespaces"?'),
  ]);
});
