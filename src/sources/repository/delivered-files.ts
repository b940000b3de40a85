import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import picomatch from "picomatch";
import { remembered } from "../../remembered.ts";
import { A_RELEASE, ANYTHING, powersOf, signsOfRemote, together } from "../unseen/signs.ts";
import type { Unseen } from "../unseen/unseen.ts";
import { checkoutOf, foldersUpFrom } from "./checkout.ts";
import type { Delivery } from "./deliveries.ts";
import { buildInput, fileInput, gapInput, type Input, unreadInputs } from "./inputs.ts";
import { type Kustomization, type Kustomizations, resolvedPath } from "./kustomizations.ts";
import { faultOf, isInFolder, readFileText, shown, signsInFile } from "./text.ts";
import { chartGap, excludedGap, signsAt } from "./unread-parts.ts";
import { type Listing, listFiles } from "./walk.ts";

/** Tells what Flux or Argo CD applies of a folder. */
export function deliveredInputs(
  delivery: Delivery,
  folder: string | undefined,
  kustomizations: Kustomizations,
  isExcluded: (path: string) => boolean,
): Input[] {
  const found = () => {
    if (delivery.isSkipped) return [];
    if (!folder || delivery.obstacle) return [gapInput(folder ?? ".", () => [elsewhereGap(delivery, folder)])];
    const path = shown(folder);
    const excluded = foldersUpFrom(folder)
      .map(shown)
      .find((it) => it !== "." && isExcluded(it));
    if (excluded) return [gapInput(path, () => [excludedGap(path)])];
    const own = kustomizations.in(folder);
    if (delivery.release || (!own && existsSync(join(folder, "Chart.yaml"))))
      return [gapInput(path, () => [chartGap(path)])];
    const listing = own ? undefined : listFiles(path, isExcluded, true);
    const parts = listing ? plainInputs(delivery, folder, listing, kustomizations) : [buildInput(own as Kustomization)];
    const reason = "has a plugin, and its files are read as they lie";
    const plugin = gapInput(path, () => [{ cause: "elsewhere", subject: delivery.title, reason, ...A_RELEASE }]);
    return [
      ...(delivery.settings ? withSettings(delivery, folder, parts, own) : parts),
      ...(delivery.hasPlugin ? [plugin] : []),
    ];
  };
  const inputs = found();
  // A delivery that takes no file still decides what becomes of its folder, and makes its namespace.
  return (inputs.length > 0 ? inputs : [gapInput(folder ?? ".", () => [])]).map((input) => ({ ...input, delivery }));
}

/** A delivery of a folder that its own repository lacks fails, and leaves whatever it applied before. */
export function lostInput(delivery: Delivery): Input {
  const reason = `deploys ${delivery.path}, which does not exist`;
  // An ApplicationSet often leaves a cluster out in this way.
  const cause = delivery.isConditional ? "elsewhere" : "unreadable";
  return { ...gapInput(".", () => [{ cause, subject: delivery.title, reason, ...A_RELEASE }]), delivery };
}

export function elsewhereGap(
  { title, obstacle, release, path = "something", repository }: Delivery,
  folder?: string,
): Unseen {
  const reason =
    obstacle ?? (release ? "installs a Helm chart" : `deploys ${path} from ${repository ?? "another repository"}`);
  const policy = release?.hasPolicies ? powersOf("") : folder ? signsAt(folder).policy : undefined;
  return { cause: "elsewhere", subject: title, reason, ...(release ? A_RELEASE : signsOfRemote(path)), policy };
}

function plainInputs(delivery: Delivery, folder: string, listing: Listing, kustomizations: Kustomizations): Input[] {
  const inner = listing.manifests.flatMap((file) => kustomizations.read(file) ?? []);
  const takes = delivery.tool === "Flux" ? fluxTakes(folder) : argoTakes(delivery, folder);
  const unread = unreadInputs({
    ...listing,
    programs: [],
    excluded: listing.excluded.filter((path) => takes(path) || !basename(path).includes(".")),
  });
  // A jsonnet file may import its objects from the others.
  const programs = listing.programs.filter(takes).map((path) =>
    gapInput(path, () => [
      {
        cause: "generated",
        subject: path,
        reason: "is jsonnet, which nsjoin does not run",
        ...ANYTHING,
        policy: together(listing.programs.map(signsInFile)).policy,
      },
    ]),
  );
  // Flux builds a folder that has a Kustomization, and looks no further into it.
  const isBuilt = (path: string) => inner.some((it) => isInFolder(resolvedPath(path), it.folder));
  const tops = delivery.tool === "Flux" ? inner.filter((it) => !isBuilt(dirname(it.folder)) && takes(it.file)) : [];
  const files = listing.manifests.filter(
    (file) => takes(file) && !(delivery.tool === "Flux" ? isBuilt(file) : kustomizations.read(file)),
  );
  return [...tops.map(buildInput), ...files.map(fileInput), ...unread, ...programs];
}

/** Flux takes YAML files at any depth, less those that a .sourceignore names. */
function fluxTakes(folder: string): (path: string) => boolean {
  const rulesIn = new Map<string, ReturnType<typeof ignoreRules>>();
  const rulesOf = (base: string) => remembered(rulesIn, base, () => ignoreRules(join(base, ".sourceignore")));
  const top = checkoutOf(folder);
  return (path) => {
    const bases = foldersUpFrom(dirname(resolvedPath(path))).filter((it) => !top || isInFolder(it, top));
    const verdicts = bases
      .reverse()
      .flatMap((base) => rulesOf(base).filter((it) => it.matches(relative(base, resolvedPath(path)))));
    return /(\.ya?ml|Kustomization)$/.test(path) && (verdicts.at(-1)?.isKept ?? true);
  };
}

function ignoreRules(file: string): { isKept: boolean; matches: (path: string) => boolean }[] {
  const lines = existsSync(file) ? readFileText(file, false).split("\n") : [];
  return lines
    .map((line) => line.trim())
    .filter((line) => /^[^#]/.test(line) && !/^!?\/*$/.test(line))
    .map((line) => {
      const pattern = line.replace(/^!|\/$/g, "");
      const glob = pattern.includes("/") ? pattern.replace(/^\//, "") : `**/${pattern}`;
      return { isKept: line.startsWith("!"), matches: picomatch([glob, `${glob}/**`], { dot: true }) };
    });
}

function argoTakes({ directory = {} }: Delivery, folder: string): (path: string) => boolean {
  // In Argo CD's patterns, a star also matches a slash.
  const [isIncluded, isLeftOut] = [directory.include, directory.exclude].map((glob) =>
    glob ? picomatch(glob, { dot: true, bash: true }) : undefined,
  );
  return (path) => {
    const name = relative(folder, path);
    if (!/\.(ya?ml|json|jsonnet)$/.test(name) || (!directory.recurse && dirname(name) !== ".")) return false;
    return !isLeftOut?.(name) && (isIncluded?.(name) ?? true) && !isMarkedAsSkipped(path);
  };
}

function isMarkedAsSkipped(path: string): boolean {
  try {
    return statSync(path).isFile() && readFileText(path, false).includes("+argocd:skip-file-rendering");
  } catch (error) {
    faultOf(error);
    return false;
  }
}

/** The tools write their patches and components into the folder's Kustomization, or into one that they make. */
function withSettings(
  { settings: added = {} }: Delivery,
  folder: string,
  parts: Input[],
  own?: Kustomization,
): Input[] {
  const { gap = [], read = [] } = Object.groupBy(parts, ({ type }) => (type === "gap" ? "gap" : "read"));
  const places = read.map((it) => (it.type === "build" ? it.kustomization.folder : it.location));
  const base: Kustomization = own ?? {
    file: join(folder, "kustomization.yaml"),
    folder,
    settings: { resources: places },
    uses: new Set([...places, ...read.flatMap((it) => (it.type === "build" ? [...it.kustomization.uses] : []))]),
  };
  const settings = { ...base.settings };
  for (const [key, value] of Object.entries(added)) {
    settings[key] = Array.isArray(value)
      ? [settings[key] ?? [], value].flat()
      : typeof value === "object"
        ? { ...(settings[key] as object), ...value }
        : value;
  }
  const input = buildInput({ ...base, settings });
  return [own ? input : { ...input, path: shown(folder) }, ...gap];
}
