import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { groupOf } from "../../kube/kinds.ts";
import { parseDocuments } from "../documents.ts";
import type { Placement } from "../unseen/unseen.ts";
import { displayName, faultOf, readFileText, shown } from "./text.ts";

export const KUSTOMIZE_GROUP = "kustomize.config.k8s.io";
const FILE_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** The keys whose entries name other files or folders. */
const NAMING_KEYS = [
  ...["resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators"],
  ...["patches", "patchesstrategicmerge", "patchesjson6902", "replacements", "openapi"],
  ...["configmapgenerator", "secretgenerator"],
];

/** A map whose keys are in lower case, since Kustomize reads keys in any case. */
export type KustomizeFields = Readonly<Record<string, unknown>>;

export interface Kustomization {
  /** Its full path, through any links. */
  readonly file: string;
  readonly folder: string;
  readonly settings: KustomizeFields;
  /** Why its file cannot be read. */
  readonly fault?: string;
  /** The full paths of the files and folders that it uses, with those that they use in turn. */
  readonly uses: ReadonlySet<string>;
}

/** Reads Kustomizations, each file once however many overlays share it. */
export class Kustomizations {
  readonly #known = new Map<string, Kustomization | undefined>();

  in(folder: string): Kustomization | undefined {
    const file = FILE_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
    return file === undefined ? undefined : this.read(file);
  }

  /** Undefined unless the file is a Kustomization. Flux has an unrelated kind that is often saved under the same name. */
  read(path: string): Kustomization | undefined {
    if (!FILE_NAMES.includes(basename(path))) return undefined;
    const folder = resolvedPath(dirname(path));
    const file = join(folder, basename(path));
    if (this.#known.has(file)) return this.#known.get(file);
    const uses = new Set<string>();
    const contents = contentsOf(file);
    const kustomization = contents && { file, folder, uses, ...contents };
    // It is known before its parts are, which ends the recursion if Kustomizations refer to each other.
    this.#known.set(file, kustomization);
    for (const reference of NAMING_KEYS.flatMap((key) => pathsIn(contents?.settings[key]))) {
      const used = resolvedPath(resolve(folder, reference));
      uses.add(used);
      for (const inner of this.in(used)?.uses ?? []) uses.add(inner);
    }
    return kustomization;
  }
}

function contentsOf(file: string): Pick<Kustomization, "settings" | "fault"> | undefined {
  try {
    const document = [...parseDocuments(readFileText(file), displayName(shown(file)))].find(Boolean) ?? {};
    const settings = kustomizeFields(document);
    const { apiversion } = settings;
    return apiversion && groupOf(String(apiversion)) !== KUSTOMIZE_GROUP ? undefined : { settings };
  } catch (error) {
    return { settings: {}, fault: faultOf(error, shown(file)) };
  }
}

export function placementOf({ settings: { namespace } }: Pick<Kustomization, "settings">): Placement {
  return { namespace: typeof namespace === "string" ? namespace : undefined, overrides: true };
}

export function kustomizeFields(value: unknown): KustomizeFields {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, inner]) => [key.normalize("NFKC").toLowerCase(), inner]));
}

export function resolvedPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : resolve(path);
}

/** The paths in an entry, which is a path itself, or a map with paths under one of a few keys. */
function pathsIn(entry: unknown): string[] {
  if (typeof entry === "string") return /[\n\0]/.test(entry) ? [] : [entry.replace(/^[\w.-]+=/, "")];
  if (Array.isArray(entry)) return entry.flatMap(pathsIn);
  if (typeof entry !== "object" || entry === null) return [];
  const { path, files, envs } = kustomizeFields(entry);
  return [path, files, envs].flatMap(pathsIn);
}
