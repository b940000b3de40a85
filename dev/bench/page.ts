import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../sandbox.ts";
import type { Figure } from "./section.ts";

const PAGE = join(ROOT, "docs/reference/benchmarks.md");

/** A section's figures as the manual holds them. */
export function table(figures: readonly Figure[]): string {
  const rows = figures.map(({ name, value, target }) => {
    const verdict = target ? `${target.text}${target.met ? "" : ", **missed**"} ` : "";
    return `| ${name} | ${value} | ${verdict}|`;
  });
  return ["| what | result | target |", "| --- | --- | --- |", ...rows].join("\n");
}

/** Replaces what stands between a section's two marks in the manual. */
export function publish(section: string, text: string): void {
  const marked = new RegExp(`(<!-- ${section} -->\n)[^]*?(<!-- end -->)`);
  const page = readFileSync(PAGE, "utf8");
  if (!marked.test(page)) throw new Error(`${PAGE} has no <!-- ${section} --> with an <!-- end --> after it.`);
  writeFileSync(
    PAGE,
    page.replace(marked, (_, start, end) => `${start}${text}\n${end}`),
  );
}
