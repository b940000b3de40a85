import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { afterEach, expect, test } from "vitest";
import { useRepository } from "../review/diff/repository.ts";
import { PROJECT } from "../stack/config/project.ts";
import { blocks, commandsOf } from "./pages.ts";

/** Follows the guide to three environments, in a repository of its files. */

const GUIDE = "docs/guides/environments.md";
const examples = blocks(GUIDE, "yaml");
const files = Object.fromEntries(
  examples.flatMap(
    (text) =>
      /^# ([\w./]+)/
        .exec(text)
        ?.slice(1)
        .map((path) => [path, text]) ?? [],
  ),
);
const [SHOP, STAGING] = ["stacks/shop.yaml", "stacks/Pulumi.staging.yaml"];

const repository = useRepository();
repository.write({ ...files, "Pulumi.yaml": PROJECT + files["Pulumi.yaml"] });
repository.commit("main");
afterEach(() => void repository.git(["reset", "--quiet", "--hard", "main"]));

function run(line: string): string {
  const env = { ...process.env, CI_PROJECT_URL: "", GITHUB_REPOSITORY: "" };
  const { status, stdout, stderr } = spawnSync("sh", ["-c", line], { cwd: repository.folder, env, encoding: "utf8" });
  expect([status, stderr], `${line}\n${stdout}`).toEqual([0, ""]);
  return stdout;
}

const commands = commandsOf("docs/guides/environments.md");
const [check = "", review = "", compare = ""] = commands.map(({ line }) => line);

test("the guide has only the commands that are run here", () => {
  expect(commands).toHaveLength(3);
});

test("the files break no rule, and the pull request gets the comment that the guide shows", () => {
  repository.write({ [SHOP]: files[SHOP].replace(/^billing:\n( .*\n)*/m, examples.at(-1)) });
  expect(run(check).match(/0 errors, 0 warnings|no (problems|findings)|ok/gi)).toHaveLength(3);
  const quoted = readFileSync(GUIDE, "utf8").match(/^>.*\n/gm) ?? [];
  expect(run(`${review} --format markdown`)).toBe(quoted.map((line) => line.replace(/^> ?/, "")).join(""));
});

test("two environments differ as the guide shows", () => {
  const withoutLines = (text: string) => text.replace(/(?<= Pulumi.yaml):\d+/g, "");
  expect(withoutLines(run(compare))).toBe(withoutLines(commands[2]?.shown ?? ""));
});

test("a change that is promoted from staging's overlay is no change there, and fits a short comment", () => {
  repository.write({ [STAGING]: `${files[STAGING]}    billing: { overlay: true, joins: [payments] }\n` });
  expect(run(compare)).toMatch(
    /Only in staging:.*billing can reach payments on TCP\/8443[^\n]*\n.*?Pulumi.staging.yaml:7/s,
  );
  repository.commit("tried");
  const reports = "reports: { profile: service, joins: [payments] }\n";
  const promoted = files[SHOP].replace("joins: [payments/postgres]", "joins: [payments/postgres, payments]");
  repository.write({ [STAGING]: files[STAGING], [SHOP]: promoted });
  expect(run(review.replace("main", "tried"))).toMatch(
    /\[only in dev and prod\] billing can now.*No change in staging\.\n$/s,
  );

  repository.write({ [SHOP]: promoted + reports });
  expect(run(`${review} --format markdown`).split("\n").length).toBeLessThanOrEqual(25);
});
