import { dirname, resolve } from "node:path";
import { printable } from "../../wording.ts";
import { type Kustomization, Kustomizations } from "./kustomize.ts";
import { shellWord, type Unreadable } from "./unreadable.ts";
import type { ListedFile } from "./walk.ts";

/** What a set of files comes to once it is known which of them Kustomize and Helm would rewrite. */
export interface Inputs {
  /** The files that are applied as they are. */
  readonly plain: string[];
  /** The Kustomizations that no other uses. */
  readonly builds: Kustomization[];
  /** The files in a Kustomization's folder that no Kustomization uses, and that are therefore never applied. */
  readonly unused: string[];
}

/** Sorts the files. One that is `named` on the command line is read even if no Kustomization uses it. */
export async function sortInputs(
  files: readonly ListedFile[],
  named: readonly string[],
  unreadable: Unreadable,
): Promise<Inputs> {
  refuseCharts(files, unreadable);
  const reader = new Kustomizations();
  const kustomizations: Kustomization[] = [];
  const others: string[] = [];
  for (const { path } of files.filter(({ chart }) => !chart)) {
    await unreadable.attempt(path, async () => {
      const kustomization = await reader.read(path);
      if (kustomization) kustomizations.push(kustomization);
      else others.push(path);
    });
  }
  const used = new Set(kustomizations.flatMap(({ uses }) => [...uses]));
  const tops = kustomizations.filter(({ folder, uses }) => !used.has(resolve(folder)) || uses.has(resolve(folder)));
  const folders = new Set(kustomizations.map(({ folder }) => resolve(folder)));
  const roots = new Set(named.map((path) => resolve(path)));
  // A folder with a Kustomization stands for its output, whatever else lies in it.
  const isCovered = (path: string): boolean =>
    !roots.has(path) && dirname(path) !== path && (folders.has(dirname(path)) || isCovered(dirname(path)));
  const isBuilt = ({ file, folder, isComponent }: Kustomization) =>
    roots.has(resolve(file)) || roots.has(resolve(folder)) || !(isComponent || isCovered(resolve(folder)));
  const loose = others.filter((path) => !used.has(resolve(path)));
  return {
    plain: loose.filter((path) => !isCovered(resolve(path))),
    builds: tops.filter(isBuilt),
    unused: [
      ...loose.filter((path) => isCovered(resolve(path))),
      ...tops.filter((top) => !isBuilt(top)).map(({ file }) => file),
    ],
  };
}

/** A template can be valid YAML by chance, and even then its namespace and values are Helm's to fill in. */
function refuseCharts(files: readonly ListedFile[], unreadable: Unreadable): void {
  for (const [chart, templates] of Map.groupBy(files, ({ chart }) => chart)) {
    if (chart === undefined) continue;
    const what = templates.length === 1 ? "This is a template" : "These are templates";
    const command = `helm template RELEASE ${shellWord(chart)} --namespace NAMESPACE | nsjoin … --files -`;
    const names = templates.map(({ path }) => path).join("\n");
    const folder = `${chart === "." ? "" : `${chart.replace(/\/+$/, "")}/`}templates`;
    unreadable.add(folder, printable(`${names}\n  ${what} of a Helm chart. To judge the chart: ${command}`));
  }
}
