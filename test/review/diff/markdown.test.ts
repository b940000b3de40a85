import { expect, test } from "vitest";
import { reviewAgainstBase } from "../../../src/review/diff/against-base.ts";
import { markdown } from "../../../src/review/diff/markdown.ts";
import { report } from "../../../src/review/diff/report.ts";
import { loaded, long, short } from "./stacks.ts";

const GITHUB_LIMIT = 65_536;

test("a change too large for a comment keeps its totals and some of every table, and says what it leaves out", () => {
  const previews = (prefix: string) =>
    loaded({
      pay: long({ gates: { default: {} } }),
      ...Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`${prefix}-${i}`, short({ joins: ["pay"] })])),
    });
  const review = reviewAgainstBase([{ before: previews("old"), after: previews("new") }]);
  const comment = markdown(report(review, { fold: false }), { stacks: ["dev"], against: "main" }, []);
  expect(Buffer.byteLength(comment)).toBeLessThan(GITHUB_LIMIT);
  expect(Buffer.byteLength(comment)).toBeGreaterThan(GITHUB_LIMIT * 0.9);
  expect(comment).toContain("Access: 1000 opened, 1000 closed. Namespaces: 1000 deleted, 1000 created.");
  expect(comment).toContain("| `deleted` | `old-0` |");
  expect(comment).toContain("| `new-0` | `pay` | `none` | `all ports` |");
  const shown = comment.match(/^\| `/gm)?.length ?? 0;
  const left = [...comment.matchAll(/(\d+) more are not shown/g)].reduce((sum, [, count]) => sum + Number(count), 0);
  expect(shown + left).toBe(4000);
});

test("a user's text cannot leave its code span, its cell or its line", () => {
  const text = "a`|\n@team <img>\u202e";
  const tables = [{ title: "Opened", header: ["From"], rows: [[text], ["é".repeat(100_000)]] }];
  const caveats = [{ kind: "input" as const, message: "Note", subjects: [text] }];
  const comment = markdown({ summary: "Summary.", tables }, { stacks: ["dev"], against: text }, caveats);
  expect(comment.split("`a\\u{60}\\u{7c}\\u{a}@team <img>\\u{202e}`")).toHaveLength(4);
  expect(comment).toContain(`| \`${"é".repeat(400)}…\` |`);
});
