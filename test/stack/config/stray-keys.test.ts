import { expect, test } from "vitest";
import { HEAD, load, PROJECT, problemsOf } from "./project.ts";

const OTHER_NAME = { "Pulumi.yaml": PROJECT.replace("nsjoin", "platform") };
const PAY = "pay: { lifetime: long-lived }";

test.each(["# only a comment\n", "null\n", "---\n", ""])("an included file that holds only %j is refused", (text) => {
  expect(problemsOf({ include: ["more.yaml"] }, { "stacks/more.yaml": text })).toMatchObject([
    { file: "stacks/more.yaml", message: expect.stringContaining("For none, write {}.") },
  ]);
});

test.each([
  [
    "a namespace indented too little",
    `  nsjoin:namespaces:\n    ${PAY}\n  pr: { lifetime: short-lived }\n`,
    5,
    "Indent it",
  ],
  [
    "a profile's user indented too little",
    `  nsjoin:namespaces:\n    ${PAY}\n  pr: { profile: web }\n`,
    5,
    "Indent it",
  ],
  ["capitals in the key", `  Nsjoin:Namespaces:\n    ${PAY}\n`, 3, 'Did you mean "nsjoin:namespaces"?'],
  ["keys nested under the prefix", `  nsjoin:\n    namespaces:\n      ${PAY}\n`, 3, "Write each key whole"],
  ["namespaces under another key", `  teams:\n    ${PAY}\n`, 3, "These look like namespaces"],
  ["nothing after the context", "", 1, "cut off"],
  ["a merge without its *", "  nsjoin:namespaces:\n    <<: common\n", 4, "Write an alias with its *"],
  ["a merge without its * among the keys", "  nsjoin:namespaces: {}\n  <<: common\n", 4, "Write an alias with its *"],
  ["a dot for the colon", "  nsjoin:namespaces: {}\n  nsjoin.include: [a.yaml]\n", 4, 'Did you mean "nsjoin:include"?'],
  [
    "a no-break space",
    "  nsjoin:namespaces:\n    pay:\n      lifetime:\u00a0long-lived\n      global: true\n",
    5,
    "no-break",
  ],
  ["a code fence", `  nsjoin:namespaces:\n    ${PAY}\n\`\`\`\n`, 5, "code fence"],
  ["endless dashes", `  nsjoin:namespaces: ${"- ".repeat(2_000_000)}`, 3, "more than 40 levels"],
  ["bytes that are not UTF-8", "  nsjoin:namespaces: {} # caf\uFFFD\n", 3, "Save it as UTF-8"],
  ["endless nesting", `  nsjoin:namespaces: ${"[".repeat(4_000_000)}`, 3, "more than 40 levels"],
])("a stack file with %s is refused", (_, text, line, message) => {
  expect(problemsOf(HEAD + text, OTHER_NAME)).toMatchObject([{ line, message: expect.stringContaining(message) }]);
});

test.each([
  ["a namespace indented too little", "    pr: { lifetime: short-lived }\n", 'Put "pr" under value.'],
  ["a merge without its *", "  <<: common\n", "Write an alias with its *"],
])("a Pulumi project's file with %s is refused", (_, text, message) => {
  const project = `${PROJECT}config:\n  nsjoin:namespaces:\n    value:\n      ${PAY}\n${text}`;
  expect(problemsOf(HEAD, { "Pulumi.yaml": project })).toMatchObject([
    { file: "Pulumi.yaml", line: 7, message: expect.stringContaining(message) },
  ]);
});

test("a Pulumi project's own keys are left alone", () => {
  const text = `${HEAD}  dns: example.com\n  aws: { profile: prod, region: eu }\n  nsjoin:namespaces:\n    ${PAY}\n`;
  expect(load(text, OTHER_NAME).stack.namespaces).toHaveLength(1);
});

test("annotations over Kubernetes' limit are refused", () => {
  const annotations = { a: "x".repeat(200_000), b: "é".repeat(40_000) };
  expect(problemsOf({ namespaces: { pay: { lifetime: "long-lived", annotations } } })).toMatchObject([
    { path: "namespaces.pay.annotations", message: expect.stringContaining("256 KiB") },
  ]);
});
