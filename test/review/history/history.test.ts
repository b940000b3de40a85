import { expect, test } from "vitest";
import { type AccessChanges, accessHistory } from "../../../src/review/history/history.ts";
import { useRepository } from "../diff/repository.ts";
import { long, stackFile } from "../diff/stacks.ts";

const { folder, git, write } = useRepository();
const day = (number: number) => `2024-03-${String(number).padStart(2, "0")}T12:00:00Z`;

function commit(date: number, author: string, subject: string, files: Record<string, string>): void {
  write(files);
  git(["add", "--all"]);
  git(["commit", "--quiet", "--message", subject, "--author", `${author} <${author}@example.invalid>`], day(date));
}

const joiners = (joins: Record<string, unknown[]>) => ({
  "infra/teams/joiners.yaml": JSON.stringify(
    Object.fromEntries(Object.entries(joins).map(([name, joins]) => [name, long({ joins })])),
  ),
});
const reports = [{ to: "pay", expires: "2024-03-15", reason: "Year end" }];

commit(1, "platform", "Start", {
  "infra/Pulumi.yaml": "name: nsjoin",
  "infra/Pulumi.dev.yaml": stackFile(
    { pay: long({ gates: { default: { ports: [80] } } }) },
    { include: ["teams/*.yaml"] },
  ),
  ...joiners({ web: ["pay"] }),
});
commit(11, "finance", "Let reports in\n\n:100644 is no file", joiners({ web: ["pay"], reports }));
commit(12, "writer", "Write a page", { "README.md": "Nothing" });
git(["checkout", "--quiet", "-b", "topic"]);
commit(17, "shop", "Drop web's join", joiners({ web: [], reports }));
git(["checkout", "--quiet", "-"]);
git(["merge", "--quiet", "--no-ff", "--message", "Merge topic", "topic"], day(18));
commit(20, "intern", "Add batch", joiners({ web: [], batch: ["pay"], typo: ["pya"] }));
commit(21, "platform", "Mend the typo", joiners({ web: [], batch: ["pay"] }));

const history = (more: object = {}) =>
  accessHistory({
    folder: `${folder}/infra`,
    stacks: ["dev"],
    to: "pay",
    since: Date.parse(day(10)),
    until: Date.parse(day(30)),
    ...more,
  });
const rows = ({ access }: AccessChanges) => access.map(({ kind, from }) => `${kind} ${from}`);

test("the history has who had access at the start, and each commit or lapse that changed that", () => {
  const { start, events, unreadable } = history();
  expect([start.commit?.subject, rows(start)]).toEqual(["Start", ["opened (joiners of pay/default)", "opened web"]]);
  expect(events.map((event) => [new Date(event.time).getUTCDate(), event.commit?.subject, rows(event)])).toEqual([
    [11, "Let reports in", ["opened reports"]],
    [16, undefined, ["closed reports"]],
    [18, "Merge topic", ["closed web"]],
    [21, "Mend the typo", ["opened batch"]],
  ]);
  const [opened, , merge, mended] = events;
  expect(opened).toMatchObject({
    commit: { author: "finance <finance@example.invalid>", body: ":100644 is no file" },
    access: [{ causes: [{ what: "join pay/default", reason: "Year end" }] }],
  });
  expect(merge?.merged).toMatchObject([{ author: expect.stringContaining("shop"), subject: "Drop web's join" }]);
  expect(mended?.invalid).toMatchObject([{ subject: "Add batch" }]);
  expect(unreadable).toMatchObject([{ reason: expect.stringContaining("pya") }]);
});

test("a period without commits has its start, and the joins that lapse in it", () => {
  const { start, events } = history({ since: Date.parse(day(13)), until: Date.parse(day(17)) });
  expect([rows(start), events.map(rows)]).toEqual([
    ["opened (joiners of pay/default)", "opened reports", "opened web"],
    [["closed reports"]],
  ]);
});

test("a period that begins before the first commit starts with nobody", () => {
  const { start, events } = history({ since: 0, until: Date.parse(day(2)) });
  expect([rows(start), events.map(({ commit }) => commit?.subject)]).toEqual([[], ["Start"]]);
});

test("a misspelt name, or a clone that is too shallow, is an error and not an empty history", () => {
  const until = Date.parse(day(10));
  expect(() => history({ to: "pya", until })).toThrow('Did you mean "pay"');
  expect(() => history({ stacks: ["prod"], until })).toThrow('stack "prod"');
  git(["clone", "--quiet", "--depth=1", `file://${folder}`, "shallow"]);
  expect(() => history({ folder: `${folder}/shallow/infra` })).toThrow("git fetch --unshallow");
});
