import { existsSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { z } from "zod";
import type { Labels } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import { parseDocuments } from "../documents.ts";
import { A_RELEASE } from "../unseen/signs.ts";
import { type Placement, type Unseen, withPlacement } from "../unseen/unseen.ts";
import { optional } from "./deliveries.ts";
import { readFileText, shown } from "./text.ts";
import { listFiles } from "./walk.ts";

/** What the folders around a file say about the namespace of its objects. */
export type Home =
  | (Placement & {
      readonly tool: "Fleet";
      readonly namespaceLabels?: Labels;
      /** Fleet applies the folder `overlays` only to the clusters that ask for it. */
      readonly folder: string;
      readonly gaps: readonly Unseen[];
    })
  /** In a hierarchy, an object goes to every namespace that is declared in its own folder or below. */
  | { readonly tool: "Config Sync" };

const name = optional(z.string());
const fleetSchema = z
  .object({
    namespace: name,
    defaultNamespace: name,
    namespaceLabels: optional(z.record(z.string(), z.coerce.string())),
    helm: optional(z.object({ chart: name })),
    targetCustomizations: optional(z.array(z.looseObject({}))),
  })
  .catch({});

export class Homes {
  readonly #known = new Map<string, Home | undefined>();

  /** `location` is the full path of a file, or of a chart's folder. */
  of(location: string): Home | undefined {
    return remembered(this.#known, location, () => {
      const isTop = location === dirname(location) || existsSync(join(location, ".git"));
      return homeIn(location) ?? (isTop ? undefined : this.of(dirname(location)));
    });
  }
}

export function isFleetOverlay(location: string, home: Home | undefined): boolean {
  return home?.tool === "Fleet" && relative(home.folder, location).split(sep)[0] === "overlays";
}

function homeIn(folder: string): Home | undefined {
  const fleetFile = ["fleet.yaml", "fleet.yml"].map((it) => join(folder, it)).find((it) => existsSync(it));
  if (fleetFile) return fleetHome(fleetFile);
  const system = join(dirname(folder), "system");
  if (basename(folder) !== "namespaces" || !existsSync(system)) return undefined;
  const isHierarchy = listFiles(system).manifests.some((file) =>
    readFileText(file, false).includes("configmanagement.gke.io/"),
  );
  return isHierarchy ? { tool: "Config Sync" } : undefined;
}

function fleetHome(file: string): Home | undefined {
  const [document] = [...parseDocuments(readFileText(file), shown(file))].filter(Boolean);
  // Manifests about Fleet are often saved under the same name.
  if ((document as { kind?: unknown } | undefined)?.kind) return undefined;
  const { namespace, defaultNamespace, namespaceLabels, helm, targetCustomizations = [] } = fleetSchema.parse(document);
  const placement = { namespace: namespace ?? defaultNamespace, overrides: namespace !== undefined };
  const varies = targetCustomizations.some((it) => it.namespace || it.defaultNamespace || it.yaml || it.kustomize);
  const reasons = [
    ...(helm?.chart ? ["installs a Helm chart"] : []),
    ...(varies ? ["changes its objects for some clusters"] : []),
  ];
  const gaps = reasons.map((reason) =>
    withPlacement({ cause: "elsewhere", subject: shown(file), reason, ...A_RELEASE }, placement),
  );
  return { tool: "Fleet", ...placement, namespaceLabels, folder: dirname(file), gaps };
}
