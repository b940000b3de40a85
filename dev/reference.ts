import { z } from "zod";
import { program } from "../src/cli/program.ts";
import { RULE_GROUPS } from "../src/rules/catalogue.ts";
import { writtenStackSchema } from "../src/stack/config/schema.ts";

type Schema = z.core.JSONSchema.JSONSchema;

const GENERATED = "Generated from the source by `npm run generate`.";

/** The pages of the reference that are made from the source, by path. */
export function referencePages(): Record<string, string> {
  const page = (parts: string[]) => `${parts.join("\n\n")}\n`;
  return {
    "docs/reference/config-and-commands.md": page([
      "# Config and commands",
      GENERATED,
      "## Config",
      "In a stack file each of the stack's keys has the prefix `nsjoin:`, and `kubernetes:context` is required.",
      ...tables("the stack", z.toJSONSchema(writtenStackSchema, { io: "input" })),
      "## Commands",
      "`--help` after a command lists its options. Results go to standard output, and progress and errors to standard error.\n" +
        "The exit status is 0 for clean, 1 for findings, and 2 for bad input or a failure.",
      ...commandTables(),
    ]),
    "docs/reference/rules.md": page([
      "# Rules",
      `${GENERATED} [Audit in detail](audit.md#how-the-rules-judge) has the corner cases.`,
      ...ruleTables(),
    ]),
  };
}

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

const escaped = (text = "") => text.replace(/[|<*]/g, "\\$&");

function commandTables(): string[] {
  const groups = Map.groupBy(program.commands, (command) => command.helpGroup().replace(/:$/, ""));
  return [...groups].flatMap(([title, commands]) => {
    const rows = commands.flatMap((command) =>
      command.commands.length > 0
        ? command.commands.map((below) => [`\`${command.name()} ${below.name()}\``, escaped(below.description())])
        : [[`\`${command.name()}\``, escaped(command.description())]],
    );
    return [`### ${title}`, table(["command", "job"], rows)];
  });
}

const RULE_SECTIONS: Record<keyof typeof RULE_GROUPS, [title: string, lead: string]> = {
  pack: ["The rules of the policy pack", "`check`, `up`, `audit` and [the pack](policy-pack.md) all apply these."],
  config: ["Rules for a stack's config", "`check` and `up` apply these."],
  joins: ["Names, joins and lifetimes", "`audit` applies these."],
  mistakes: ["Mistakes in a policy", "`audit` applies these, and `explain` shows them for its two namespaces."],
  drift: ["Differences from a stack", "`audit` applies these to a cluster or files, with `--stack`."],
  unused: ["Access that no traffic used", "`audit` applies these with [`--flows`](flows.md)."],
};

function ruleTables(): string[] {
  return Object.entries(RULE_GROUPS).flatMap(([group, rules]) => {
    const [title, lead] = RULE_SECTIONS[group as keyof typeof RULE_GROUPS];
    const rows = Object.entries(rules).map(([name, { severity, description, fix }]) => [
      `\`${name}\``,
      ...[severity, description, fix].map(escaped),
    ]);
    return [`## ${title}`, lead, table(["rule", "severity", "meaning", "fix"], rows)];
  });
}

/** A table for a map whose keys are described, and then one for each such map inside it. */
function tables(path: string, schema: Schema): string[] {
  const keys = Object.entries(schema.properties ?? {}) as [string, Schema][];
  if (!keys.some(([, value]) => value.description)) {
    return inner(schema).flatMap(([suffix, child]) => tables(path + suffix, child));
  }
  if (path === "profiles.NAME")
    return ["### `profiles.NAME`", "A profile has the keys of a namespace, but for `profile`."];
  const rows = keys.map(([key, value]) => [
    `\`${key}\``,
    kind(value),
    (schema.required?.includes(key) ? "Required. " : "") + escaped(value.description),
  ]);
  const isTop = path === "the stack";
  return [
    `### ${isTop ? "The stack" : `\`${path}\``}`,
    table(["key", "value", "meaning"], rows),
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
