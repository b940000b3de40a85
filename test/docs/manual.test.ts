import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { referencePages } from "../../dev/reference.ts";
import { program } from "../../src/cli/program.ts";
import { expectationFindings, stackFindings } from "../../src/rules/stack-findings.ts";
import { loadStack } from "../../src/stack/config/load.ts";
import { isError } from "../../src/stack/model/finding.ts";
import { load, PROJECT, projectInMemory } from "../stack/config/project.ts";
import { blocks, commandsOf, fences, GUIDES, PAGES, RUN_ELSEWHERE } from "./pages.ts";

const everywhere = (language: string) =>
  PAGES.flatMap((page) => blocks(page, language).map((text) => ({ page, text })));

test.each(Object.entries(referencePages()))("%s is what the source generates", (page, text) => {
  expect(readFileSync(page, "utf8"), "run npm run generate").toBe(text);
});

test("every link leads to a file, and to a heading in it, and an index lists every page", () => {
  const anchors = (page: string) =>
    [...readFileSync(page, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title = ""]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = PAGES.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
      page,
      anchor,
      file: path ? join(dirname(page), path) : page,
    })),
  );
  expect(links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchors(file).includes(anchor)))).toEqual(
    [],
  );
  const listed = links.filter(({ page }) => /README|development/.test(page)).map(({ file }) => file);
  expect(listed).toEqual(expect.arrayContaining(PAGES.slice(1)));
});

const ENVIRONMENTS = "docs/guides/environments.md";

test("the files of the three environments are valid together, and break no rule", () => {
  const named = blocks(ENVIRONMENTS, "yaml").map((text) => [/^# ([\w./]+)/.exec(text)?.[1], text]);
  const texts = Object.fromEntries(named);
  const files = projectInMemory({ ...texts, "Pulumi.yaml": PROJECT + texts["Pulumi.yaml"] });
  const stacks = ["dev", "staging", "prod"].map((name) => loadStack(files, name).stack);
  expect(stacks.flatMap((stack) => [...stackFindings(stack, 0), ...expectationFindings(stack)])).toEqual([]);
  const storefronts = stacks.map(({ namespaces }) => namespaces.find(({ name }) => name === "storefront"));
  expect(storefronts.map((it) => [it?.quota?.pods, it?.admit.length])).toEqual([
    ["20", 1],
    ["20", 0],
    ["200", 1],
  ]);
});

test.each(everywhere("yaml").filter(({ page, text }) => page !== ENVIRONMENTS && /^(config|nsjoin):/m.test(text)))(
  "an example of config in $page is valid, and breaks no rule",
  ({ text }) => {
    const example = parse(text.replaceAll("{{name}}", "pr-1"));
    const config = example.config ?? example;
    const isShared = Object.values(config).some((value) => value instanceof Object && "value" in value);
    const { stack } = isShared
      ? load({ namespaces: {} }, { "Pulumi.yaml": PROJECT + stringify({ config }) })
      : load(
          stringify({
            config: {
              "kubernetes:context": "test",
              ...(!("nsjoin:include" in config) && { "nsjoin:namespaces": {} }),
              ...config,
            },
          }),
        );
    expect(stackFindings(stack, Date.parse("2026-01-01")).filter(isError)).toEqual([]);
  },
);

test("the README, tutorial, guides and concepts have at most 20,000 words", () => {
  const words = GUIDES.flatMap((page) => readFileSync(page, "utf8").match(/\S+/g) ?? []);
  expect(words.length).toBeLessThanOrEqual(20_000);
});

test("a guide has no command in a kind of block that no test runs", () => {
  const looksLikeCommand = /^\s*(\$ |([A-Z_]+=\S* )*(nsjoin|pulumi|kubectl|helm|npm|npx|git|dev\/\w+) )/m;
  const unrun = GUIDES.flatMap((page) =>
    fences(page)
      .filter(({ language, text }) => language !== "sh" && !(language === "console" && text.startsWith("$ ")))
      .filter(({ language, text }) => !/^(yaml|ts|js|python|)$/.test(language) || looksLikeCommand.test(text))
      .map(({ text }) => `${page}: ${text}`),
  );
  expect(unrun).toEqual([]);
});

test.each(RUN_ELSEWHERE)("$test takes its commands from $page", ({ page, heading, test }) => {
  expect(commandsOf(page, heading)).not.toEqual([]);
  const args = [page, heading].flatMap((text) => (text ? JSON.stringify(text) : []));
  const call = `commandsOf(${args.join(", ")})`;
  expect(readFileSync(test, "utf8").includes(call), `${test} must run ${call}`).toBe(true);
});

test("every nsjoin command that the manual mentions exists, with its options", () => {
  const mentions = PAGES.filter((page) => page !== "CHANGELOG.md").flatMap((page) => {
    const prose = readFileSync(page, "utf8").replace(/```[\s\S]*?```/g, "");
    const texts = [...commandsOf(page).map(({ line }) => line), ...(prose.match(/(?<=`)nsjoin [^`]+(?=`)/g) ?? [])];
    return texts
      .flatMap((text) => text.match(/(?<=^|[ (])nsjoin [a-z][^#|>)]*/g) ?? [])
      .map((line) => ({ page, line }));
  });
  expect(mentions.length).toBeGreaterThan(50);
  const wrong = mentions.filter(({ line }) => {
    const [, name, subname] = line.split(/\s+/);
    const top = program.commands.find((it) => it.name() === name);
    const command = top?.commands.find((it) => it.name() === subname) ?? top;
    const known = ["--help", ...(command?.options.map(({ long }) => long) ?? [])];
    return !command || line.match(/(?<= )--[a-z-]+/g)?.some((option) => !known.includes(option));
  });
  expect(wrong).toEqual([]);
});
