import { availableParallelism } from "node:os";
import pMap from "p-map";
import { Failure } from "../failure.ts";
import type { SnapshotParts } from "../reach/snapshot.ts";
import { Inventory, type ReadOptions } from "./inventory.ts";
import { Collector } from "./repository/collector.ts";
import { sortInputs } from "./repository/inputs.ts";
import { build } from "./repository/kustomize.ts";
import { displayName, readText, STANDARD_INPUT } from "./repository/text.ts";
import { Unreadable } from "./repository/unreadable.ts";
import { Exclusions, type ListedFile, listFiles } from "./repository/walk.ts";

export { MAX_FILE_BYTES } from "./repository/text.ts";

const NO_OBJECTS = "Holds no Kubernetes objects.";

type FileOptions = ReadOptions & { readonly exclude?: readonly string[] };

export interface FileContents extends SnapshotParts {
  /** The file of each Namespace, by name, and of each NetworkPolicy, by `namespace/name`. */
  readonly origins: ReadonlyMap<string, string>;
}

/** Reads manifests and dumps from files, from folders at any depth, and from standard input for `-`. */
export async function readFiles(paths: readonly string[], options: FileOptions): Promise<FileContents> {
  const inventory = new Inventory(options);
  const collector = new Collector(inventory);
  const exclusions = new Exclusions(options.exclude ?? []);
  const unreadable = new Unreadable();

  const listings = new Map<string, ListedFile[]>();
  for (const path of new Set(paths)) {
    listings.set(path, path === STANDARD_INPUT ? [{ path }] : await listFiles(path, exclusions, unreadable));
  }
  const { plain, builds, unused } = await sortInputs([...listings.values()].flat(), paths, unreadable);
  const outputs = await pMap(builds, (each) => build(each).catch((error: unknown) => ({ error })), {
    concurrency: availableParallelism(),
  });

  const empty = new Set<string>();
  const read = (file: string, excludable: string, add: () => Promise<void>) =>
    unreadable.attempt(excludable, async () => {
      const before = inventory.seen;
      await add();
      if (inventory.seen === before) empty.add(file);
    });
  for (const [index, { file, folder }] of builds.entries()) {
    await read(file, paths.includes(file) ? file : folder, async () => {
      const output = outputs[index] ?? "";
      if (typeof output !== "string") throw output.error;
      collector.add(output, file, true);
    });
  }
  for (const file of plain) await read(file, file, async () => collector.add(await readText(file), file));
  unreadable.refuseIfAny(paths);

  // This is what a failed `kubectl get` leaves in a pipe or a file, and it must not pass for an empty cluster.
  for (const [path, files] of listings) {
    if (exclusions.leftOut.includes(path) && listings.size > 1) continue;
    if (files.every((file) => empty.has(file.path))) unreadable.add(path, `${displayName(path)}\n  ${NO_OBJECTS}`);
  }
  unreadable.refuseIfAny(paths);
  if (inventory.objects === 0) {
    const hint =
      "Holds nothing but an empty list. kubectl prints one when it is forbidden to list, so look at its errors.";
    throw new Failure(`${paths.map(displayName).join(", ")}\n  ${inventory.seen > 0 ? hint : NO_OBJECTS}`);
  }

  collector.note("unused", unused);
  collector.note("excluded", exclusions.leftOut);
  collector.note("idleExclude", exclusions.unused);
  const parts = inventory.parts();
  return {
    ...parts,
    inhabited: [...(parts.inhabited ?? []), ...collector.destinations],
    unjudged: [...(parts.unjudged ?? []), ...collector.caveats],
    origins: collector.origins,
  };
}
