import { statSync } from "node:fs";
import { dirname } from "node:path";
import type { Labels } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import { parseDocuments } from "../documents.ts";
import { applicationSet } from "./application-sets.ts";
import { Checkout } from "./checkout.ts";
import { deliveredInputs, lostInput } from "./delivered-files.ts";
import { application, type Delivery, deployerOf, fluxKustomization, MENTIONS_TOOL, titleOf } from "./deliveries.ts";
import type { FluxVariables } from "./flux-variables.ts";
import type { Input } from "./inputs.ts";
import { Kustomizations, resolvedPath } from "./kustomizations.ts";
import { Builder, type Built } from "./kustomize.ts";
import { faultOf, isInFolder, readFileText, readText, STANDARD_INPUT } from "./text.ts";
import { Exclusions, MANIFEST } from "./walk.ts";

/** A larger file with a uid in it is a dump, and not worth a second reading in search of deliveries. */
const MOST_BYTES_FOR_DELIVERIES = 4 * 2 ** 20;

/** What an input tells Flux or Argo CD to apply. */
interface Declared {
  readonly deliveries: readonly Delivery[];
  /** Whether it holds nothing else. */
  readonly isOnlyDeliveries: boolean;
}

const NO_DELIVERIES: Declared = { deliveries: [], isOnlyDeliveries: false };

/** Reads and builds the inputs that `--files` leads to, each once however many clusters share it. */
export class Repository {
  readonly kustomizations = new Kustomizations();
  readonly exclusions: Exclusions;
  readonly #checkouts: readonly { readonly folder: string; readonly checkout: Checkout }[];
  readonly #builder: Builder;
  readonly #pipes = new Map<string, Promise<string>>();
  readonly #parsed = new Map<Built, unknown[]>();
  readonly #mentions = new Map<string, boolean>();
  readonly #deployers = new Map<unknown, Promise<{ objects: unknown[]; count: number }>>();
  readonly #delivered = new Map<string, Input[]>();

  constructor(named: readonly string[], exclude: readonly string[]) {
    this.exclusions = new Exclusions(exclude);
    const folders = named.map((path) =>
      statSync(path, { throwIfNoEntry: false })?.isDirectory() ? path : dirname(path),
    );
    this.#checkouts = [...new Set(folders.map(resolvedPath))].map((folder) => ({
      folder,
      checkout: new Checkout(folder),
    }));
    this.#builder = new Builder(this.kustomizations, (path) => this.#isExcluded(path));
  }

  close(): void {
    this.#builder.close();
  }

  /** The YAML or JSON of a file or a Kustomization. */
  async contents(input: Input): Promise<Built> {
    if (input.type === "build") return this.#builder.build(input.kustomization);
    const { path } = input;
    if (isRegularFile(path)) return { text: readFileText(path), gaps: [] };
    // A pipe can be read only once.
    return { text: await remembered(this.#pipes, path, () => readText(path)), gaps: [] };
  }

  /** The documents of those contents. Many clusters can share a build, while a file can be too large to keep. */
  documentsOf(input: Input, contents: Built, name: string): Iterable<unknown> {
    if (input.type !== "build") return parseDocuments(contents.text, name);
    return remembered(this.#parsed, contents, () => [...parseDocuments(contents.text, name)]);
  }

  /** Lets the deliveries in these files, as they are written, show which repository this is. */
  async survey(files: readonly Input[]): Promise<void> {
    for (const input of files) {
      const { objects } = await this.#deployersIn(input);
      if (objects.length === 0) continue;
      for (const { kind, metadata, spec } of objects as { kind: string; metadata?: Labels; spec?: Labels }[]) {
        if (kind === "GitRepository") this.#checkoutOf(input).noteSource(String(metadata?.name), String(spec?.url));
      }
      const plain = objects.filter((object) => (object as { kind: string }).kind !== "ApplicationSet");
      this.#checkoutOf(input).survey(
        plain.flatMap((object) => this.#deliveriesOf(object, input)),
        input.location,
      );
    }
  }

  async declaredBy(input: Input, variables: FluxVariables): Promise<Declared> {
    const { objects, count } = await this.#deployersIn(input);
    if (objects.length === 0) return NO_DELIVERIES;
    for (const object of objects) variables.learn(object);
    const filled = (object: unknown) => {
      try {
        return variables.fill(object, input.delivery);
      } catch (error) {
        faultOf(error);
        return object;
      }
    };
    const deployers = objects.filter(deployerOf);
    const deliveries = deployers.flatMap((object) => this.#deliveriesOf(filled(object), input));
    return { deliveries, isOnlyDeliveries: deployers.length === count };
  }

  /** The folder of this checkout that a delivery names. */
  folderOf(delivery: Delivery, declarer: Input): string | undefined {
    return this.#checkoutOf(declarer).folderOf(delivery, declarer.location);
  }

  inputsOf(delivery: Delivery, folder: string | undefined, declarer: Input): Input[] {
    const { path = "$", repository, obstacle } = delivery;
    const checkout = this.#checkoutOf(declarer);
    if (!folder && !obstacle && !path.includes("$") && checkout.isWhole && checkout.isNamed(repository))
      return [lostInput(delivery)];
    return remembered(this.#delivered, JSON.stringify([delivery, folder]), () =>
      deliveredInputs(delivery, folder, this.kustomizations, (path) => this.#isExcluded(path)),
    );
  }

  #isExcluded(path: string): boolean {
    return this.#checkouts.some(({ folder }) => this.exclusions.excludes(path, folder));
  }

  #checkoutOf({ location }: Input): Checkout {
    const all = this.#checkouts;
    const holds = ({ roots: [root] }: Checkout) => root !== undefined && isInFolder(location, root);
    return (
      all.find(({ folder }) => isInFolder(location, folder)) ??
      all.find(({ checkout }) => holds(checkout)) ??
      all[0]
    )?.checkout as Checkout;
  }

  #deliveriesOf(object: unknown, input: Input): Delivery[] {
    const deployer = deployerOf(object);
    switch (deployer?.type) {
      case "kustomize Kustomization":
        return [fluxKustomization(deployer)];
      case "argoproj Application":
        return application(titleOf(deployer), deployer.spec);
      case "argoproj ApplicationSet":
        return applicationSet(deployer, this.#checkoutOf(input), input.location);
      default:
        return [];
    }
  }

  /** The objects of an input that deploy something, and what they refer to. A fault is reported when it is collected. */
  #deployersIn(input: Input) {
    const key = input.type === "build" ? input.kustomization : input.location;
    const read = async () => {
      const found = { objects: [] as unknown[], count: 0 };
      try {
        if (!this.#mayDeploy(input)) return found;
        const { text } = await this.contents(input);
        if (!MENTIONS_TOOL.test(text) || (text.length > MOST_BYTES_FOR_DELIVERIES && /\buid"?:/.test(text)))
          return found;
        for (const document of parseDocuments(text, input.path)) {
          for (const object of itemsOf(document)) {
            found.count++;
            if (deployerOf(object) || /^(ConfigMap|GitRepository)$/.test(String((object as Labels).kind)))
              found.objects.push(object);
          }
        }
      } catch (error) {
        faultOf(error);
      }
      return found;
    };
    if (input.type === "gap") return Promise.resolve({ objects: [], count: 0 });
    return remembered(this.#deployers, key, read);
  }

  /** Most Kustomizations need not be built to see that they deploy nothing further. */
  #mayDeploy(input: Input): boolean {
    if (input.type !== "build") return true;
    const mentions = (file: string) =>
      MANIFEST.test(file) && isRegularFile(file) && DEPLOYER.test(readFileText(file, false));
    return input.kustomization.uses.values().some((file) => remembered(this.#mentions, file, () => mentions(file)));
  }
}

const DEPLOYER =
  /apiVersion["']?:\s*["']?kustomize\.toolkit\.fluxcd\.io\/|^(\s{0,2}|\{.{0,200})["']?kind["']?:\s*["']?Application(Set)?\b/m;

function isRegularFile(path: string): boolean {
  return path !== STANDARD_INPUT && (statSync(path, { throwIfNoEntry: false })?.isFile() ?? false);
}

/** The objects in a document, which may be a list of them. */
export function itemsOf(document: unknown): unknown[] {
  if (Array.isArray(document)) return document.flatMap(itemsOf);
  const { kind, items } = (document ?? {}) as { kind?: unknown; items?: unknown };
  return kind === "List" ? itemsOf(items) : document ? [document] : [];
}
