import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { writtenStackSchema } from "../src/stack/config/schema.ts";

type Schema = z.core.JSONSchema.JSONSchema;

/** docs/reference/config-and-commands.md, from the config's schema and the commands' own help. */
export async function reference(): Promise<string> {
  const helps = (await commandSections([])).slice(1);
  return `${[
    "# Reference",
    "Generated from the source by `npm run generate`.",
    "## Config",
    "In a stack file each of the stack's keys has the prefix `nsjoin:`, and `kubernetes:context` is required.",
    ...tables("the stack", z.toJSONSchema(writtenStackSchema, { io: "input" })),
    "## Commands",
    "Results go to standard output, and progress and errors to standard error. The exit status is 0 for clean, 1 for\n" +
      "findings, and 2 for bad input or a failure.",
    ...helps,
  ].join("\n\n")}\n`;
}

/** A command's help, and then that of each command under it. */
async function commandSections(command: string[]): Promise<string[]> {
  const main = join(import.meta.dirname, "../src/cli/main.ts");
  const { stdout } = await promisify(execFile)(process.execPath, [main, ...command, "--help"]);
  const names = stdout.split("\nCommands:\n")[1]?.match(/(?<=^ {2})(?!help )[a-z-]+/gm) ?? [];
  const below = await Promise.all(names.map((name) => commandSections([...command, name])));
  return [`### ${command.join(" ")}\n\n\`\`\`\n${stdout}\`\`\``, ...below.flat()];
}

/** A table for a map whose keys are described, and then one for each such map inside it. */
function tables(path: string, schema: Schema): string[] {
  const keys = Object.entries(schema.properties ?? {}) as [string, Schema][];
  if (!keys.some(([, value]) => value.description)) {
    return inner(schema).flatMap(([suffix, child]) => tables(path + suffix, child));
  }
  if (path === "profiles.NAME")
    return ["### `profiles.NAME`", "A profile has the keys of a namespace, but for `profile`."];
  const rows = keys.map(([key, value]) => {
    const text = (value.description ?? "").replace(/[|<*]/g, "\\$&");
    return `| \`${key}\` | ${kind(value)} | ${schema.required?.includes(key) ? "Required. " : ""}${text} |`;
  });
  const isTop = path === "the stack";
  return [
    `### ${isTop ? "The stack" : `\`${path}\``}`,
    ["| key | value | meaning |", "| --- | --- | --- |", ...rows].join("\n"),
    ...keys.flatMap(([key, value]) => tables(isTop ? key : `${path}.${key}`, value)),
  ];
}

function inner({ anyOf = [], items, additionalProperties }: Schema): [string, Schema][] {
  const children: [string, unknown][] = [
    ["[]", items],
    [".NAME", additionalProperties],
    ...anyOf.map((form): [string, unknown] => ["", form]),
  ];
  return children.filter((child): child is [string, Schema] => child[1] instanceof Object);
}

function kind(schema: Schema): string {
  const forms = (one: Schema): string[] => {
    if (one.enum) return one.enum.map((word) => `\`${word}\``);
    const types = [one.type, ...(one.anyOf ?? []).map(({ type }) => type)].flat();
    if (types.includes("string") && types.includes("number")) return ["text"];
    if (one.anyOf) return one.anyOf.flatMap(forms);
    if (one.type === "boolean") return ["`true`", "`false`"];
    return [{ array: "list", object: "map", string: "text" }[String(one.type)] ?? "number"];
  };
  return [...new Set(forms(schema))].join(", ");
}
