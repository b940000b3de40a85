import { globSync, readFileSync } from "node:fs";

export const PAGES = ["README.md", "CHANGELOG.md", ...globSync("docs/**/*.md").sort()];

/** The pages that a reader follows, each of whose commands a test runs. */
export const GUIDES = PAGES.filter((page) => /^README|^docs\/(tutorial|guides|concepts)/.test(page));

/** The pages and sections whose commands another test runs, because that test has what they need. */
export const RUN_ELSEWHERE: readonly { page: string; heading?: string; test: string }[] = [
  { page: "README.md", heading: "Run the demo and the tests", test: "test/e2e/first-steps.test.ts" },
  { page: "docs/tutorial.md", test: "test/e2e/first-steps.test.ts" },
  { page: "docs/guides/install.md", test: "test/e2e/install.test.ts" },
  { page: "docs/guides/environments.md", test: "test/docs/environments.test.ts" },
  { page: "docs/guides/pipelines.md", heading: "2. Share the state", test: "test/e2e/pipelines.test.ts" },
  { page: "docs/guides/audit.md", heading: "Verify", test: "test/packets/verify.test.ts" },
];

interface Fence {
  readonly language: string;
  readonly text: string;
  /** The nearest heading above the block. */
  readonly heading: string;
}

export function fences(page: string): Fence[] {
  let heading = "";
  const parts = readFileSync(page, "utf8").matchAll(/^#+ (.*)|^( *)```(\w*)\n([\s\S]*?)^\2```/gm);
  return [...parts].flatMap(([, title, indent, language = "", text = ""]) => {
    heading = title ?? heading;
    return title ? [] : { language, heading, text: text.replace(new RegExp(`^${indent}`, "gm"), "") };
  });
}

/** The fenced blocks of one language in a page. */
export function blocks(page: string, language: string): string[] {
  return fences(page).flatMap((fence) => (fence.language === language ? fence.text : []));
}

export interface PageCommand {
  readonly heading: string;
  readonly line: string;
  /** The status in its comment `# exits with N`, or else 0. */
  readonly status: number;
  /** What the page shows as its output, or nothing. */
  readonly shown: string;
}

/** The lines of a page's `sh` blocks, and the lines that start with `$` in its `console` blocks. */
export function commandsOf(page: string, under?: string): PageCommand[] {
  const wanted = fences(page).filter(({ heading }) => heading === (under ?? heading));
  return wanted.flatMap(({ language, heading, text }) => {
    const joined = text.replaceAll("\\\n", "");
    const entries = { sh: joined.match(/^[^#\n].*/gm), console: joined.split(/^\$ /m).slice(1) }[language] ?? [];
    return entries.map((entry) => {
      const [line = "", ...shown] = entry.split("\n");
      return { heading, line, status: Number(/# exits with (\d)/.exec(line)?.[1] ?? 0), shown: shown.join("\n") };
    });
  });
}
