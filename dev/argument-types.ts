import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { z } from "zod";
import { subject } from "../src/stack/config/guard-schema.ts";
import { direction } from "../src/stack/config/network-schema.ts";
import { labelSelector, pods, policySpec } from "../src/stack/config/policy-schema.ts";
import { stackSchema } from "../src/stack/config/schema.ts";
import { flag } from "../src/stack/config/shapes.ts";
import { strategy } from "../src/stack/config/tower-schema.ts";
import { numberedPort, port } from "../src/stack/config/values.ts";
import { ROOT } from "./sandbox.ts";

/**
 * Writes the components' argument types from the config's schema. Inferred types would have no doc comments, and users'
 * programs would have to compile zod's declarations.
 */

type Schema = z.core.$ZodType;

export const ARGUMENT_TYPES_FILE = join(ROOT, "src/pulumi/components/args.generated.ts");

const HEAD = `// Generated from src/stack/config/schema.ts by npm run generate. Do not edit.
import type { LabelSelector, PolicySpec } from "../../kube/objects.ts";
import type { Subject } from "../../kube/rbac.ts";
import type { Direction, Strategy } from "../../stack/model/stack.ts";

/** The labels that pick some pods. It must not be empty: leave the argument out to mean every pod. */
export type Pods = Readonly<Record<string, string>>;

/** Those labels, or a whole selector. */
export type PodSelector = Pods | LabelSelector;

/** \`80\`, \`"8000-8010"\`, \`"53/UDP"\` or the name of a container's port. */
export type Port = number | string;

/** Amounts by resource, such as \`{ cpu: "500m", pods: 50 }\`. */
export type Quantities = Readonly<Record<string, string | number>>;`;

/** The interfaces that users can import: a name, the map's path in the config, and the keys that are given elsewhere. */
const INTERFACES: [name: string, path: string, without?: string[]][] = [
  ["ClusterSettings", "", ["namespaces", "include", "external", "hub"]],
  ["NamespaceSettings", "profiles", ["labels", "annotations", "gates", "joins"]],
  ["ProfileArgs", "profiles"],
  ["GateSettings", "profiles.gates"],
  ["JoinSettings", "profiles.joins", ["to"]],
  ["AdmissionArgs", "profiles.admit"],
  ["ExposureArgs", "profiles.expose"],
  ["EgressArgs", "profiles.egress"],
  ["LimitsArgs", "profiles.limits"],
  ["DefaultsArgs", "defaults"],
  ["SystemPeerArgs", "systemPeers"],
  ["ExpectationArgs", "expect"],
  ["GuardArgs", "guard"],
  ["ProjectArgs", "projects"],
];

/** An overlay adds to an entry in another file, and a program has no such files. */
const ONLY_IN_FILES = ["overlay"];

/** A copy that `describe` makes shares its definition with the original, so the definition identifies a schema. */
const NAMES = new Map<object, string>(
  (
    [
      [flag, "boolean"],
      [pods, "PodSelector"],
      [labelSelector, "LabelSelector"],
      [port, "Port"],
      [numberedPort, "Port"],
      [direction, "Direction"],
      [strategy, "Strategy"],
      [subject, "Subject"],
      [policySpec, "PolicySpec"],
      [mapAt("profiles").shape.quota.unwrap(), "Quantities"],
      [mapAt("profiles.limits").shape.min.unwrap(), "Quantities"],
    ] as [Schema, string][]
  ).map(([schema, name]) => [schema._zod.def, name]),
);

export function argumentTypesModule(): string {
  const interfaces = INTERFACES.map(([name, path, without = []]) => {
    const map = mapAt(path);
    const base = INTERFACES.find(([other, at, lacking]) => other !== name && at === path && lacking);
    const keys = base?.[2] ?? Object.keys(map.shape).filter((key) => ![...without, ...ONLY_IN_FILES].includes(key));
    return `export interface ${name} ${base ? `extends ${base[0]} ` : ""}${members(map, keys)}`;
  });
  const input = [HEAD, ...interfaces].join("\n\n");
  const biome = join(ROOT, "node_modules/.bin/biome");
  return execFileSync(biome, ["format", "--stdin-file-path", ARGUMENT_TYPES_FILE], { input, cwd: ROOT }).toString();
}

/** The map with fixed keys at a path, whatever lists, user's maps and other forms lie around it. */
function mapAt(path: string): z.ZodObject {
  const keys = path.split(".").filter(Boolean);
  return keys.reduce<z.ZodObject>((map, key) => mapsIn(map.shape[key])[0] as z.ZodObject, stackSchema);
}

function mapsIn(schema: Schema): z.ZodObject[] {
  if (schema instanceof z.ZodObject) return [schema];
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodArray) return mapsIn(schema.unwrap());
  if (schema instanceof z.ZodPipe) return mapsIn(schema.in);
  if (schema instanceof z.ZodRecord) return mapsIn(schema.valueType);
  return schema instanceof z.ZodUnion ? schema.options.flatMap(mapsIn) : [];
}

function members({ shape }: z.ZodObject, keys = Object.keys(shape)): string {
  const lines = keys.map((key) => {
    const field: z.ZodType = shape[key];
    const isOptional = field instanceof z.ZodOptional;
    // A profile's keys are made optional once more, and that hides their descriptions.
    const description = field.description ?? (isOptional ? (field.unwrap() as z.ZodType).description : undefined);
    const comment = description ? `/** ${description.replace(/<|(?<=\*)\//g, "\\$&")} */\n` : "";
    return `${comment}readonly ${key}${isOptional ? "?" : ""}: ${typeOf(field)};`;
  });
  return `{\n${lines.join("\n")}\n}`;
}

/** A file may write a number for text, or "true" for a flag. Code gives each value in its proper type. */
function typeOf(schema: Schema): string {
  const name = NAMES.get(schema._zod.def);
  if (name) return name;
  if (schema instanceof z.ZodOptional) return typeOf(schema.unwrap());
  if (schema instanceof z.ZodPipe) return typeOf(schema.in);
  if (schema instanceof z.ZodArray) return `readonly (${typeOf(schema.element)})[]`;
  if (schema instanceof z.ZodRecord) return `Readonly<Record<string, ${typeOf(schema.valueType)}>>`;
  if (schema instanceof z.ZodString) {
    const words = schema.meta()?.enum as string[] | undefined;
    return words?.map((word) => JSON.stringify(word)).join(" | ") ?? "string";
  }
  if (schema instanceof z.ZodUnion) {
    return schema.options[0] instanceof z.ZodString ? "string" : schema.options.map(typeOf).join(" | ");
  }
  if (schema instanceof z.ZodObject) {
    const [named, , without] = INTERFACES.findLast(([, path]) => mapAt(path) === schema) ?? [];
    if (!named) return members(schema);
    return without ? `${named} & ${members(schema, without)}` : named;
  }
  throw new Error(`The schema has a ${schema._zod.def.type}, for which there is no argument type yet.`);
}
