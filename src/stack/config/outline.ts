import { z } from "zod";
import { splitGate } from "../model/names.ts";
import { DEFAULT_GATE, type Join } from "../model/stack.ts";
import type { JoinConfig } from "./network-schema.ts";
import { type NamespaceConfig, type StackConfig, stackSchema } from "./schema.ts";
import { isMap } from "./shapes.ts";

/**
 * The checks that span keys read an outline of the config, so that they can run although the schema has refused a part
 * of it, and one pass reports everything. In an outline a malformed value is null, and a missing one is undefined.
 */
type Lenient<T> = T extends readonly (infer Item)[]
  ? readonly (Lenient<Item> | null)[]
  : T extends object
    ? { readonly [Key in keyof T]?: Lenient<T[Key]> | null }
    : T;

export type NamespaceOutline = Lenient<NamespaceConfig>;
export type ProjectOutline = Lenient<NonNullable<StackConfig["projects"]>[string]>;

export interface ConfigOutline extends Omit<Lenient<StackConfig>, "namespaces" | "projects"> {
  readonly namespaces: ReadonlyMap<string, NamespaceOutline>;
  readonly projects: ReadonlyMap<string, ProjectOutline>;
}

/** `checked` is what the schema made of the config, if it accepted it. That is an outline already. */
export function configOutline(config: Record<string, unknown>, checked: StackConfig | undefined): ConfigOutline {
  const { namespaces, projects, ...settings } = checked ?? (validParts(stackSchema, config) as Lenient<StackConfig>);
  return {
    ...settings,
    namespaces: entriesOf<NamespaceOutline>(namespaces, { gates: null, profile: null }),
    projects: entriesOf<ProjectOutline>(projects, { role: null }),
  };
}

/** A join with its defaults filled in. */
export type JoinOutline = Lenient<JoinConfig> &
  Required<Pick<Join, "to" | "gate" | "direction" | "strategy" | "index">>;

/** The joins of a namespace, but for those that do not say clearly where they lead, and how. */
export function joinsOf({ joins }: NamespaceOutline, { defaults }: ConfigOutline): JoinOutline[] {
  const { direction: usualDirection = "outbound", strategy: usualStrategy = "native" } = defaults ?? {};
  return (joins ?? []).flatMap((join, index) => {
    const { to, gate = DEFAULT_GATE, direction = usualDirection, strategy = usualStrategy } = join ?? {};
    return to && gate && direction && strategy ? { ...join, gate, ...splitGate(to), direction, strategy, index } : [];
  });
}

/** An entry that is malformed as a whole is still declared, so whatever names it is not at fault. */
function entriesOf<Entry>(map: Record<string, Entry | null | undefined> | null | undefined, malformed: Entry) {
  return new Map(Object.entries(map ?? {}).map(([name, entry]) => [name, entry ?? malformed]));
}

function lenient(schema: z.core.$ZodType, value: unknown): unknown {
  if (value === undefined) return undefined;
  const { success, data } = z.safeParse(schema, value);
  return success ? data : validParts(schema, value);
}

/** A map or list that its schema refuses, with each of its parts judged alone. Null for anything else. */
function validParts(schema: z.core.$ZodType, value: unknown): unknown {
  if (schema instanceof z.ZodOptional) return validParts(schema.unwrap(), value);
  if (schema instanceof z.ZodPipe) return validParts(schema.in, value);
  if (schema instanceof z.ZodUnion) return schema.options.map((form) => validParts(form, value)).find(Boolean) ?? null;
  if (schema instanceof z.ZodArray && Array.isArray(value)) return value.map((item) => lenient(schema.element, item));
  if (schema instanceof z.ZodRecord && isMap(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, lenient(schema.valueType, entry)]));
  }
  if (schema instanceof z.ZodObject && isMap(value)) {
    return Object.fromEntries(Object.entries(schema.shape).map(([key, field]) => [key, lenient(field, value[key])]));
  }
  return null;
}
