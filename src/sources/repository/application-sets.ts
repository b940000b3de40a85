import { globSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import { parseDocuments } from "../documents.ts";
import { type Address, type Checkout, repositoryName } from "./checkout.ts";
import { application, type Delivery, EVERY_CLUSTER, type Head, optional, titleOf } from "./deliveries.ts";
import { faultOf, readFileText } from "./text.ts";

/**
 * Turns an ApplicationSet into its Applications, where the checkout alone decides them. Only plain placeholders are
 * filled in. The generator `clusters` stands for every cluster, since its clusters are registered outside the files.
 */

/** Keys have dots, as in `values.stage`. */
type Parameters = Readonly<Record<string, string>>;

/** A generator whose result only Argo CD can know. */
class Unknowable extends Error {}

const MOST_APPLICATIONS = 10_000;
const CLUSTER_KEYS = ["name", "nameNormalized", "server"];
const PLACEHOLDER = /\{\{-? *\.?([\w.[\]-]+) *-?\}\}|\{\{ *index \.path\.segments (\d+) *\}\}/g;
/** Parameters of nsjoin's own. No placeholder can name them. */
const [CLUSTER, EXCEPT] = [" cluster", " except"];

const list = z.array(z.looseObject({}));
const patterns = optional(z.array(z.object({ path: z.string(), exclude: optional(z.boolean()) })));
const generatorSchema = z.strictObject({
  list: z.strictObject({ elements: list.nullish() }).optional(),
  clusters: z.object({ values: z.unknown().optional() }).nullish(),
  git: z
    .object({ repoURL: z.string(), directories: patterns, files: patterns, values: z.unknown().optional() })
    .optional(),
  matrix: z.strictObject({ generators: list }).optional(),
  merge: z.strictObject({ generators: list, mergeKeys: z.array(z.string()) }).optional(),
  selector: z.unknown().optional(),
});
const setSchema = z.object({ generators: list, template: z.object({ spec: z.looseObject({}) }) });

/** `file` declares the set. */
export function applicationSet(object: Head, checkout: Checkout, file: string): Delivery[] {
  const title = titleOf(object);
  const { data } = setSchema.safeParse(object.spec);
  const blocked = (obstacle: string, spec: unknown): Delivery[] => {
    const { namespace, release } = application(title, spec)[0] ?? {};
    return [{ tool: "Argo CD", title, namespace, release, destination: EVERY_CLUSTER, obstacle }];
  };
  if (!data || object.spec.templatePatch)
    return blocked("has a template that only Argo CD can fill in", data?.template.spec);
  try {
    const root = (url: string) => checkout.rootOf(repositoryName(url), file);
    const all = data.generators.flatMap((generator) => generate(generator, root));
    const deliveries = all
      .flatMap((parameters) => byClusterFolder(parameters, data.template.spec, root))
      .flatMap((parameters) => {
        const spec = fill(data.template.spec, parameters);
        const made = application(title, spec);
        const { destination } = spec as { destination?: { namespace?: unknown } };
        if (`${made.map(({ path }) => path)}${destination?.namespace}`.includes("{{")) {
          return blocked("has a template that only Argo CD can fill in", spec);
        }
        return made.map((delivery) => ({
          ...delivery,
          destination: delivery.destination?.includes("{{")
            ? (parameters[CLUSTER] ?? EVERY_CLUSTER)
            : delivery.destination,
          except: parameters[EXCEPT]?.split(" "),
          isConditional: CLUSTER in parameters,
        }));
      });
    const skipped = data.generators.flatMap((generator) => excludedFolders(generator, root));
    return [...deliveries, ...skipped.map((it): Delivery => ({ tool: "Argo CD", title, ...it, isSkipped: true }))];
  } catch (error) {
    if (!(error instanceof Unknowable)) faultOf(error);
    return blocked("has a generator that only Argo CD can run", data.template.spec);
  }
}

type RootFinder = (url: string) => string | undefined;

function generate(generator: unknown, rootOf: RootFinder): Parameters[] {
  const { data } = generatorSchema.safeParse(generator);
  const { list, clusters, git, matrix, merge, selector } = data ?? {};
  if (selector && (list || git)) throw new Unknowable();
  if (list) return (list.elements ?? []).map((element) => flat(element));
  if (clusters !== undefined) return [{ ...flat({ values: clusters?.values }), [CLUSTER]: EVERY_CLUSTER }];
  if (git) return fromGit(git, rootOf(git.repoURL)).map((it) => ({ ...it, ...flat({ values: fill(git.values, it) }) }));
  if (matrix) {
    const [first, second] = matrix.generators;
    let count = 0;
    return generate(first, rootOf).flatMap((outer) => {
      const inner = generate(fill(second, outer), rootOf);
      count += inner.length;
      if (count > MOST_APPLICATIONS) throw new Unknowable();
      return inner.map((it) => ({ ...it, ...outer }));
    });
  }
  if (!merge) throw new Unknowable();
  const [bases = [], ...others] = merge.generators.map((it) => generate(it, rootOf));
  const overrides = others.flat();
  return bases.flatMap((base) => {
    if (base[CLUSTER] !== EVERY_CLUSTER) {
      return [
        Object.assign({}, base, ...overrides.filter((it) => merge.mergeKeys.every((key) => it[key] === base[key]))),
      ];
    }
    const [key = ""] = merge.mergeKeys;
    if (!CLUSTER_KEYS.includes(key) || overrides.some((it) => !it[key])) throw new Unknowable();
    const own = overrides.map((it) => ({ ...base, ...it, [CLUSTER]: it[key] ?? "" }));
    return [{ ...base, [EXCEPT]: own.map((it) => it[CLUSTER]).join(" ") }, ...own];
  });
}

function fromGit(
  { directories, files }: NonNullable<z.infer<typeof generatorSchema>["git"]>,
  root: string | undefined,
): Parameters[] {
  const { wanted = [], unwanted = [] } = Object.groupBy(directories ?? files ?? [], (it) =>
    it.exclude ? "unwanted" : "wanted",
  );
  if (!root || wanted.some(({ path }) => /\.\.|\{\{|^\//.test(path))) throw new Unknowable();
  return globSync(
    wanted.map(({ path }) => path),
    { cwd: root },
  )
    .sort()
    .filter((path) => statSync(join(root, path)).isDirectory() === Boolean(directories))
    .filter((path) => !unwanted.some((it) => picomatch.isMatch(path, it.path)))
    .flatMap((path) => {
      const folder = directories ? path : dirname(path);
      const contents = directories ? [{}] : [...parseDocuments(readFileText(join(root, path)), path)].flat();
      return contents.map((it) => ({ ...flat(it), ...pathParameters(folder) }));
    });
}

function excludedFolders(generator: unknown, rootOf: RootFinder): Address[] {
  const { git, matrix, merge } = generatorSchema.safeParse(generator).data ?? {};
  const root = git && rootOf(git.repoURL);
  if (!root) return (matrix ?? merge)?.generators.flatMap((inner) => excludedFolders(inner, rootOf)) ?? [];
  const patterns = git.directories
    ?.filter(({ exclude, path }) => exclude && !/\.\.|^\//.test(path))
    .map(({ path }) => path);
  return globSync(patterns ?? [], { cwd: root })
    .filter((path) => statSync(join(root, path)).isDirectory())
    .map((path) => ({ repository: repositoryName(git.repoURL), path }));
}

function pathParameters(path: string): Parameters {
  return {
    path,
    "path.path": path,
    "path.basename": basename(path),
    "path.basenameNormalized": basename(path)
      .toLowerCase()
      .replace(/[^a-z0-9.-]/g, "-"),
    ...Object.fromEntries(path.split("/").map((segment, index) => [`path[${index}]`, segment])),
  };
}

/** Where the path has the cluster's name in it, the folders that are there name the clusters. */
function byClusterFolder(parameters: Parameters, spec: unknown, rootOf: RootFinder): Parameters[] {
  if (parameters[CLUSTER] !== EVERY_CLUSTER) return [parameters];
  const { source } = fill(spec, { ...parameters, name: "*", nameNormalized: "*" }) as { source?: Parameters };
  const [pattern, root] = [String(source?.path), rootOf(String(source?.repoURL))];
  const depth = pattern.split("/").indexOf("*");
  if (depth < 0 || !root || /\.\.|\{\{|^\//.test(pattern)) return [parameters];
  const names = globSync(pattern, { cwd: root }).map((path) => path.split(/[\\/]/)[depth] ?? "");
  return names.sort().map((name) => ({ ...parameters, name, nameNormalized: name, [CLUSTER]: name }));
}

function flat(value: unknown, prefix = ""): Parameters {
  if (typeof value !== "object" || value === null) return value === undefined ? {} : { [prefix]: String(value) };
  return Object.assign({}, ...Object.entries(value).map(([key, it]) => flat(it, prefix ? `${prefix}.${key}` : key)));
}

function fill(value: unknown, parameters: Parameters): unknown {
  if (typeof value === "string") {
    return value.replace(PLACEHOLDER, (whole, name?: string, index?: string) => {
      const key = name ?? `path[${index}]`;
      return Object.hasOwn(parameters, key) ? (parameters[key] as string) : whole;
    });
  }
  if (Array.isArray(value)) return value.map((item) => fill(item, parameters));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, fill(inner, parameters)]));
}
