import { z } from "zod";
import { subject } from "./guard-schema.ts";
import { lifetime } from "./schema.ts";
import { flag, isMap, text } from "./shapes.ts";

/** What the checks of projects read of a config. Whatever is malformed is absent here, and is the schema's to report. */

const ifValid = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const listOf = <Schema extends z.ZodType>(item: Schema) => z.array(ifValid(item)).catch([]);
const mapOf = <Schema extends z.ZodType>(value: Schema) =>
  z
    .record(z.string(), ifValid(value))
    .catch({})
    .transform((map) => new Map(Object.entries(map).flatMap(([key, item]) => (item ? [[key, item] as const] : []))));
const keys = z.record(z.string(), z.unknown()).catch({}).transform(Object.keys);

function roleKind(role: unknown): string {
  if (typeof role === "string") return role.toLowerCase();
  return isMap(role) && flag.safeParse(role.external).data ? "external" : "rules";
}

const oneOrMore = z.preprocess((names) => [names ?? []].flat(), listOf(text));

const projectOutline = z.object({
  role: z.unknown().optional().transform(roleKind),
  profile: ifValid(text),
  enforceJoins: ifValid(flag),
  explain: ifValid(flag),
  subjects: listOf(subject),
  namespaces: listOf(text.refine((glob) => /^[a-z0-9].{0,62}$/.test(glob))),
  joins: listOf(text),
  labels: listOf(text),
  annotations: listOf(text),
});

const callers = listOf(z.union([text, subject]));

export const outline = z.object({
  guard: ifValid(z.object({ admins: callers, exempt: callers })),
  projects: mapOf(projectOutline),
  namespaces: mapOf(
    z.object({
      lifetime: ifValid(lifetime),
      project: oneOrMore,
      profile: oneOrMore,
      gates: keys,
      annotations: keys,
    }),
  ),
  profiles: keys,
  external: listOf(text),
  systemPeers: listOf(z.object({ namespace: text })),
  rancher: z.unknown().optional(),
});

export type Outline = z.output<typeof outline>;
export type ProjectOutline = z.output<typeof projectOutline>;
