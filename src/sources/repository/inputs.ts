import { dirname } from "node:path";
import { ANYTHING } from "../unseen/signs.ts";
import { type Unseen, withPlacement } from "../unseen/unseen.ts";
import type { Delivery } from "./deliveries.ts";
import { type Kustomization, type Kustomizations, resolvedPath } from "./kustomizations.ts";
import { STANDARD_INPUT, shown, signsInFile } from "./text.ts";
import { chartGap, excludedGap, programGaps, unreadableGap } from "./unread-parts.ts";
import type { Listing } from "./walk.ts";

/** Something that is applied to a cluster: a file as it lies, what a Kustomization builds, or a part that is not read. */
export type Input = {
  /** Its file or folder, as it is printed. */
  readonly path: string;
  /** The same in full, through any links. */
  readonly location: string;
  /** What applies it, if that is Flux or Argo CD. */
  readonly delivery?: Delivery;
} & (
  | { readonly type: "file" }
  | { readonly type: "build"; readonly kustomization: Kustomization }
  | { readonly type: "gap"; readonly gaps: () => readonly Unseen[] }
);

/** The inputs of a folder that no tool is known to apply. */
export interface FolderInputs {
  readonly inputs: Input[];
  /** The files and Kustomizations in a Kustomization's folder that nothing uses. */
  readonly spare: Input[];
}

export function fileInput(path: string): Input {
  return { type: "file", path, location: path === STANDARD_INPUT ? path : resolvedPath(path) };
}

export function buildInput(kustomization: Kustomization): Input {
  return { type: "build", path: shown(kustomization.file), location: kustomization.file, kustomization };
}

export function gapInput(path: string, gaps: () => readonly Unseen[]): Input {
  return { type: "gap", path, location: resolvedPath(path), gaps };
}

export function unreadInputs({ charts, programs, excluded, faults }: Omit<Listing, "manifests">): Input[] {
  return [
    ...charts.map((path) => gapInput(path, () => [chartGap(path)])),
    ...programs.map((path) => gapInput(path, () => programGaps(path))),
    ...excluded.map((path) => gapInput(path, () => [excludedGap(path)])),
    ...faults.map(({ path, message }) => gapInput(path, () => [unreadableGap(message, ANYTHING)])),
  ];
}

/** Each Kustomization that no other uses, and whatever lies outside the Kustomizations' folders. */
export function folderInputs(
  listings: readonly Listing[],
  named: readonly string[],
  kustomizations: Kustomizations,
): FolderInputs {
  const isNamed = new Set(named.map(resolvedPath));
  const all = listings.flatMap((listing) => [
    ...listing.manifests.map((path) => {
      const kustomization = kustomizations.read(path);
      return kustomization ? buildInput(kustomization) : fileInput(path);
    }),
    ...unreadInputs(listing),
  ]);
  const builds = all.flatMap((input) => (input.type === "build" ? [input.kustomization] : []));
  const built = new Set(builds.map(({ folder }) => folder));
  const used = new Set(builds.flatMap(({ folder, uses }) => [...uses].filter(() => !uses.has(folder))));
  const isCovered = (path: string): boolean =>
    !isNamed.has(path) && path !== dirname(path) && (built.has(dirname(path)) || isCovered(dirname(path)));
  const { inputs = [], spare = [] } = Object.groupBy(all, (input) => {
    const place = input.type === "build" ? input.kustomization.folder : input.location;
    if (used.has(place)) return "used";
    if (isNamed.has(input.location) || isNamed.has(place)) return "inputs";
    return isCovered(place) || (input.type === "build" && input.kustomization.settings.kind === "Component")
      ? "spare"
      : "inputs";
  });
  return { inputs: inputs.toSorted((a, b) => Number(b.type === "build") - Number(a.type === "build")), spare };
}

/** Whether it may hold an object that bears on the network. */
export function mayMatter(input: Input): boolean {
  if (input.type === "build") return true;
  return (input.type === "gap" ? input.gaps() : [signsInFile(input.path)]).some(({ kinds }) => kinds.length > 0);
}

export function gapsOf(input: Input & { type: "gap" }): Unseen[] {
  return input.gaps().map((gap) => withPlacement(gap, input.delivery));
}
