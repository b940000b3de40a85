import { z } from "zod";
import { didYouMean, quote } from "../../wording.ts";
import type { KeyPath, Problem } from "./problem.ts";

/** The building blocks of the schema, and the wording of what zod finds wrong with them. */

/** A map with fixed keys. Its "unknown key" message is the list of known keys, from which `problems` suggests one. */
export function object<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? Object.keys(shape).join(", ") : undefined),
  });
}

/** A map with the user's keys. Unlike z.record, it still checks the value of a key that is wrong. */
export function mapOf<Value extends z.ZodType>(key: z.ZodType, value: Value) {
  return z.record(z.string(), value).superRefine(
    (map, context) => {
      for (const name of Object.keys(map)) {
        for (const { message } of key.safeParse(name).error?.issues ?? []) {
          context.addIssue({ code: "custom", path: [name], message });
        }
      }
    },
    { when: ({ value }) => isMap(value) },
  );
}

/** A list that, were it empty, Kubernetes would read as "all". */
export function filledList<Item extends z.ZodType>(item: Item, advice: string) {
  return z.array(item).min(1, `This list is empty. ${advice}`);
}

/** Text, however YAML typed it. `101` and `true` are names and label values too. */
export const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

/** Text that `fault` has nothing to say about. */
export function textWhere(fault: (value: string) => string | false | undefined) {
  return text.superRefine((value, context) => {
    const message = fault(value);
    if (message) context.addIssue({ code: "custom", message: `${quote(value)} ${message}` });
  });
}

/** One of some words, in any letter case. */
export function oneOf<const Word extends string>(...words: Word[]) {
  const find = (value: unknown) => words.find((word) => word.toLowerCase() === String(value).toLowerCase());
  return z
    .string()
    .meta({ enum: words })
    .superRefine((value, context) => {
      if (find(value)) return;
      const message = `${quote(value)} is not one of: ${words.join(", ")}.${didYouMean(value, words)}`;
      context.addIssue({ code: "custom", message });
    })
    .transform((value) => find(value) as Word);
}

export const flag = z.union([z.boolean(), oneOf("true", "false").transform((word) => word === "true")]);

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** What a config holds at a key path. A name such as `constructor` is found only if the config has it. */
export function valueAt(config: unknown, path: KeyPath): unknown {
  const inside = (outer: unknown, key: KeyPath[number]) =>
    typeof outer === "object" && outer && Object.hasOwn(outer, key) ? Reflect.get(outer, key) : undefined;
  return path.reduce(inside, config);
}

const KINDS: Record<string, string> = {
  object: "a map",
  record: "a map",
  array: "a list",
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
};

/** Needs issues from a parse with `reportInput`. */
export function problems(issues: readonly z.core.$ZodIssue[], parent: KeyPath = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...parent, ...(issue.path as KeyPath)];
    switch (issue.code) {
      case "unrecognized_keys":
        return issue.keys.map((key) => ({
          path: [...path, key],
          message: `Unknown key ${quote(key)}.${didYouMean(key, issue.message.split(", "))} Known keys: ${issue.message}.`,
        }));
      case "invalid_union": {
        // The form that the user meant is the one that accepts the value's kind.
        const forms = issue.errors.filter((form) => wantedKinds(form).length === 0);
        // Only `pods` has two forms that are both maps, and its second form is the one with these keys.
        const isSelector = isMap(issue.input) && ("matchLabels" in issue.input || "matchExpressions" in issue.input);
        const meant = forms.at(isSelector ? -1 : 0);
        if (meant) return problems(meant, path);
        return [{ path, message: wrongKind(issue.errors.flatMap(wantedKinds), issue.input) }];
      }
      case "invalid_type":
        return [{ path, message: wrongKind(wantedKinds([{ ...issue, path: [] }]), issue.input) }];
      default:
        return [{ path, message: issue.message }];
    }
  });
}

/** The kinds of value that a form wanted, if it refused the value for its kind alone. */
function wantedKinds([issue]: readonly z.core.$ZodIssue[]): string[] {
  if (!issue || issue.path.length > 0) return [];
  if (issue.code === "invalid_type") return [KINDS[issue.expected] ?? issue.expected];
  if (issue.code !== "invalid_union") return [];
  const forms = issue.errors.map(wantedKinds);
  return forms.every((kinds) => kinds.length > 0) ? forms.flat() : [];
}

function wrongKind(kinds: string[], value: unknown): string {
  if (value === undefined) return "This key is required.";
  const countsAsText = kinds.includes("a number") && kinds.includes("text") ? ["a number", "true or false"] : [];
  const wanted = [...new Set(kinds)].filter((kind) => !countsAsText.includes(kind)).join(", or ");
  if (value === null) return `This key has no value. Give it ${wanted}, or remove it.`;
  return `Expected ${wanted}, found ${quote(value)}.`;
}
