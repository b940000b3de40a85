import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { Failure } from "../../failure.ts";
import { groupOf } from "../../kube/kinds.ts";
import { printable, quote } from "../../wording.ts";
import { parseDocuments } from "../documents.ts";
import { displayName, MAX_FILE_BYTES, readText } from "./text.ts";
import { shellWord } from "./unreadable.ts";

export const KUSTOMIZE_GROUP = "kustomize.config.k8s.io";
const FILE_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const BUILDERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;
const BUILD_TIMEOUT_MS = 120_000;

/** The complaints of a build that only lacks a flag, which lets it run other programs or read other folders. */
const NEEDED_FLAGS = [
  [/--enable-helm/, "--enable-helm"],
  [/external plugins disabled/, "--enable-alpha-plugins"],
  [/is not in or below/, "--load-restrictor LoadRestrictionsNone"],
] as const;

/** The keys whose entries Kustomize fetches if they are URLs. */
const FETCHED = [
  ...["resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators"],
  ...["patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "openapi"],
  ...["configMapGenerator", "secretGenerator"],
];
const REMOTE = /^(\S+=)?([a-z+:]+:\/\/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])\S+$/i;

export interface Kustomization {
  readonly file: string;
  readonly folder: string;
  /** A Component is built only as a part of another Kustomization. */
  readonly isComponent: boolean;
  /** The full paths of the files and folders that it uses, with those that they use in turn. */
  readonly uses: ReadonlySet<string>;
  /** Something that building it would download. */
  readonly remote?: string;
}

const head = z.looseObject({ apiVersion: z.string().optional(), kind: z.string().optional() });

/** Reads Kustomizations, each file once however many overlays share it. */
export class Kustomizations {
  readonly #known = new Map<string, Kustomization | undefined>();

  /** Undefined unless the file is a Kustomization. Flux has an unrelated kind that is often saved under the same name. */
  async read(file: string): Promise<Kustomization | undefined> {
    if (!FILE_NAMES.includes(basename(file))) return undefined;
    const key = resolve(file);
    if (!this.#known.has(key)) {
      // The placeholder stops the recursion if Kustomizations refer to each other. The build then reports that cycle.
      this.#known.set(key, undefined);
      this.#known.set(key, await this.#parse(file).finally(() => this.#known.delete(key)));
    }
    return this.#known.get(key);
  }

  async #parse(file: string): Promise<Kustomization | undefined> {
    const document = [...parseDocuments(await readText(file), displayName(file))].find(Boolean);
    const { data } = head.safeParse(document ?? {});
    if (!data || (data.apiVersion && groupOf(data.apiVersion) !== KUSTOMIZE_GROUP)) return undefined;
    const folder = dirname(file);
    const references = FETCHED.flatMap((key) => pathsIn(data[key]));
    let remote = references.find((reference) => REMOTE.test(reference));
    const uses = new Set<string>();
    for (const reference of references) {
      const path = resolve(folder, reference);
      uses.add(path);
      const innerName = FILE_NAMES.find((name) => existsSync(join(path, name)));
      const inner = innerName ? await this.read(join(folder, reference, innerName)) : undefined;
      for (const used of inner?.uses ?? []) uses.add(used);
      remote ??= inner?.remote;
    }
    return { file, folder, isComponent: data.kind === "Component", uses, remote };
  }
}

/** The paths in an entry, which is a path itself, or a map with paths under one of a few keys. */
function pathsIn(entry: unknown): string[] {
  if (typeof entry === "string") return entry.includes("\n") ? [] : [entry.replace(/^[\w.-]+=/, "")];
  if (Array.isArray(entry)) return entry.flatMap(pathsIn);
  if (typeof entry !== "object" || entry === null) return [];
  const { path, files, envs } = entry as Record<string, unknown>;
  return [path, files, envs].flatMap(pathsIn);
}

/** The YAML that a Kustomization stands for. Plugins and Helm stay off, and nothing is downloaded. */
export async function build({ file, folder, remote }: Kustomization): Promise<string> {
  const argument = folder.startsWith("-") ? `./${folder}` : folder;
  const refusal = (why: string) => {
    const flags = NEEDED_FLAGS.filter(([complaint]) => complaint.test(why)).map(([, flag]) => flag);
    const command = ["kubectl kustomize", ...flags, shellWord(argument)].join(" ");
    return new Failure(
      printable(`${file}\n  ${why}\n  Build it yourself, and give the output: ${command} | nsjoin … --files -`),
    );
  };
  if (remote) throw refusal(`This Kustomization uses ${quote(remote)}, and nsjoin downloads nothing.`);
  for (const [program, verb] of BUILDERS) {
    try {
      const options = { maxBuffer: MAX_FILE_BYTES, timeout: BUILD_TIMEOUT_MS };
      return (await promisify(execFile)(program, [verb, resolve(folder)], options)).stdout;
    } catch (error) {
      const { code, stderr, message } = error as { code?: unknown; stderr?: string; message: string };
      if (code === "ENOENT") continue;
      const complaint = stderr?.split("\n").filter((line) => line && !line.startsWith("#"));
      throw refusal(`${program} cannot build this Kustomization: ${(complaint?.join(" ") || message).slice(0, 600)}`);
    }
  }
  throw refusal("A Kustomization must be built before it is judged, and neither kustomize nor kubectl is on PATH.");
}
