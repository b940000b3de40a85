import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { reference } from "../../dev/reference.ts";
import { stackFindings } from "../../src/rules/stack-findings.ts";
import { isError } from "../../src/stack/model/finding.ts";
import { load, PROJECT } from "../stack/config/project.ts";
import { blocks, PAGES } from "./pages.ts";

const everywhere = (language: string) =>
  PAGES.flatMap((page) => blocks(page, language).map((text) => ({ page, text })));

test("the reference is the one that the source generates", async () => {
  expect(readFileSync("docs/reference/config-and-commands.md", "utf8"), "run npm run generate").toBe(await reference());
});

test("every link leads to a file, and to a heading in it, and the README lists every page", () => {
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
  const listed = links.filter(({ page }) => page === "README.md").map(({ file }) => file);
  expect(listed).toEqual(expect.arrayContaining(PAGES.slice(1)));
});

test.each(everywhere("yaml").filter(({ text }) => /^(config|nsjoin):/m.test(text)))(
  "an example of config in $page is valid, and breaks no rule",
  ({ text }) => {
    const example = parse(text.replaceAll("{{name}}", "pr-1"));
    const config = example.config ?? example;
    const isShared = Object.values(config).some((value) => value instanceof Object && "value" in value);
    const { stack } = isShared
      ? load({ namespaces: {} }, { "Pulumi.yaml": PROJECT + stringify({ config }) })
      : load(stringify({ config: { "kubernetes:context": "test", ...config } }));
    expect(stackFindings(stack, Date.parse("2026-01-01")).filter(isError)).toEqual([]);
  },
);

const commands = everywhere("sh").flatMap(({ page, text }) =>
  [...text.matchAll(/(?:^|^dev\/run |^npx --no |\$\()nsjoin ([^#|>)\n]*)/gm)].map(([, line = ""]) => ({
    page,
    line: line.trim(),
  })),
);

test("every nsjoin command in the manual exists, with its options", () => {
  const helps = new Map(
    blocks("docs/reference/config-and-commands.md", "").map((help) => [
      /^Usage: nsjoin ([a-z- ]+?) \[/.exec(help)?.[1],
      help,
    ]),
  );
  expect(commands.length).toBeGreaterThan(10);
  for (const { page, line } of commands) {
    const help = helps.get(line.split(" ", 2).join(" ")) ?? helps.get(line.split(" ")[0]) ?? "";
    for (const word of ["Usage:", ...(line.match(/--[a-z-]+/g) ?? [])])
      expect(help, `${page}: ${line}`).toContain(word);
  }
});

test("the manual's commands that need only the shipped stacks run without a failure", () => {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-manual-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of ["Pulumi.yaml", "stacks"]) cpSync(path, join(folder, path), { recursive: true });
  // The README's commands build on a cluster, and have an end-to-end test of their own.
  const offline = commands.filter(
    ({ page, line }) =>
      page !== "README.md" &&
      /^new-stack|--stack (dev|staging|prod|pr-101)\b/.test(line) &&
      !/--(cluster|base|files|live)|^(import|kubeconfig|pipeline)/.test(line),
  );
  expect(offline.length).toBeGreaterThan(3);
  for (const { page, line } of offline) {
    const { status, stderr } = spawnSync("sh", ["-c", `nsjoin ${line}`], { cwd: folder, encoding: "utf8" });
    expect([0, 1], `${page}: ${line}\n${stderr}`).toContain(status);
  }
});
