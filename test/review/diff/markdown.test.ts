import * as fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { reviewAgainstBase } from "../../../src/review/diff/against-base.ts";
import { markdown } from "../../../src/review/diff/format/markdown.ts";
import { outline } from "../../../src/review/diff/format/outline.ts";
import { at, prose, say } from "../../../src/review/diff/format/sentences.ts";
import { Where } from "../../../src/review/diff/review.ts";
import { alone } from "./shown.ts";
import { loaded, long, short } from "./stacks.ts";

const GITHUB_LIMIT = 65_536;

test("a change too large for a comment keeps its totals and some of every section, and says what it leaves out", () => {
  const previews = (prefix: string) =>
    loaded({
      pay: long({ gates: { default: {} } }),
      ...Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`${prefix}-${i}`, short({ joins: ["pay"] })])),
    });
  const review = reviewAgainstBase([{ before: previews("old"), after: previews("new") }]);
  const comment = markdown(outline(alone(review), { fold: false }), { stacks: ["dev"], against: "main" });
  expect(Buffer.byteLength(comment)).toBeLessThan(GITHUB_LIMIT);
  expect(Buffer.byteLength(comment)).toBeGreaterThan(GITHUB_LIMIT * 0.9);
  expect(comment).toContain("Access: 1000 opened, 1000 closed. Namespaces: 1000 deleted, 1000 created.");
  expect(comment).toContain("- `old-0` is deleted");
  expect(comment).toContain("- `new-0` can now reach `pay` on all ports");
  const shown = comment.match(/^- `/gm)?.length ?? 0;
  const left = [...comment.matchAll(/(\d+) more are not shown/g)].reduce((sum, [, count]) => sum + Number(count), 0);
  expect(shown + left).toBe(4000);
});

/** A comment that has the text wherever users' text can stand. */
function commentWith(text: string): string {
  const sentence = say`${prose(text)} and ${text}${at([new Where({ file: text, line: 1 })])}`;
  const rows = [{ sentence }, { sentence, onlyIn: [text] }];
  return markdown(
    { summary: say`Summary.`, sections: [{ title: say`Opened`, rows }], caveats: rows },
    { stacks: [text], against: text },
  );
}

test("whatever a user writes is rendered as text, and makes no markup, link, mention or reference", () => {
  const tricks = [
    ..."`*_~[]()<>|\\#@!&:;$\"'-+=.\n\r\t \u202e",
    "``",
    "<img>",
    "</details>",
    "www.",
    "http://",
    "a.io",
    "1",
    "word",
    "GH-1",
    "&amp;",
    "\n\n",
    "/close",
  ];
  const tags = (html: string) => html.replace(/<code>.*?<\/code>/g, "").match(/<[^>]*>/g);
  const plain = tags(marked.parse(commentWith("word"), { async: false }));
  const staysText = (parts: string[]) => {
    const html = marked.parse(commentWith(parts.join("")), { async: false });
    expect(tags(html)).toEqual(plain);
    expect(html.replace(/<code>.*?<\/code>|<[^>]*>|&#39;|&quot;/g, "")).not.toMatch(
      /[@#$&/`*\u202e]|:[a-z]|www\.\w|GH-\d/,
    );
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...tricks), { maxLength: 8 }), staysText), { seed: 1, numRuns: 2000 });
});

test("plain words stay plain, and a long text is cut", () => {
  expect(commentWith("Year-end (really), see #12.")).toContain("- Year-end (really), see `#12`. and");
  expect(commentWith("é".repeat(100_000))).toContain(`\`${"é".repeat(600)}…\``);
});
