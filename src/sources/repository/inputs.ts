import { stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import pMap from "p-map";
import { printable } from "../../wording.ts";
import { type Delivery, deliveriesIn } from "./deliveries.ts";
import { build, type Kustomization, Kustomizations } from "./kustomize.ts";
import { Layout } from "./layout.ts";
import { readText, STANDARD_INPUT } from "./text.ts";
import { shellWord, Unreadable } from "./unreadable.ts";
import type { ListedFile } from "./walk.ts";

/** A larger file is a dump, and not worth a second reading in search of deliveries. */
const MOST_BYTES_FOR_DELIVERIES = 4 * 2 ** 20;

/** A file that is applied as it lies, or a Kustomization that is built. */
export interface Input {
  readonly file: string;
  readonly kustomization?: Kustomization;
  readonly text: () => Promise<string>;
}

/** What a set of files comes to once it is known what Kustomize, Helm, Flux and Argo CD do with them. */
export interface Inputs {
  readonly inputs: readonly Input[];
  readonly layout: Layout;
  /** The deliveries of charts, and of folders that are not among the files. */
  readonly unread: readonly Delivery[];
}

export async function findInputs(
  files: readonly ListedFile[],
  named: readonly string[],
  unreadable: Unreadable,
): Promise<Inputs> {
  refuseCharts(files, unreadable);
  const layout = await layoutOf(files, named, unreadable);
  const inputs = new Map<string, Input>();
  const unread: Delivery[] = [];
  // What one round reads can tell Flux or Argo CD to apply further folders, which the next round reads.
  for (;;) {
    const fresh = inputsOf(layout).filter(({ file }) => !inputs.has(file));
    if (fresh.length === 0) return { inputs: [...inputs.values()], layout, unread };
    const found = await pMap(fresh, declaredDeliveries, { concurrency: availableParallelism() });
    for (const [index, input] of fresh.entries()) {
      inputs.set(input.file, input);
      unread.push(...(found[index] ?? []).filter((delivery) => !layout.deliver(delivery, input.file)));
    }
  }
}

async function layoutOf(files: readonly ListedFile[], named: readonly string[], unreadable: Unreadable) {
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
  return new Layout(kustomizations, others, named);
}

function inputsOf({ builds, plain }: Layout): Input[] {
  const built = builds.map((kustomization): Input => {
    let output: Promise<string> | undefined;
    return { file: kustomization.file, kustomization, text: () => (output ??= build(kustomization)) };
  });
  return [...built, ...plain.map((file) => ({ file, text: () => readText(file) }))];
}

/** An input that cannot be read gives none here, and is reported when its objects are collected. */
function declaredDeliveries({ file, text }: Input): Promise<Delivery[] | undefined> {
  return new Unreadable().attempt(file, async () => {
    // A pipe can be read only once.
    const stats = file === STANDARD_INPUT ? undefined : await stat(file);
    return stats?.isFile() && stats.size <= MOST_BYTES_FOR_DELIVERIES ? deliveriesIn(await text(), file) : [];
  });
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
