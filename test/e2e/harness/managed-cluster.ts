import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { afterAll } from "vitest";
import { ROOT } from "../../../dev/sandbox.ts";
import { hasStatus } from "../../../src/cluster/client/client.ts";
import type { ConfigurationPolicy, ObjectTemplate, Policy } from "../../../src/hub/objects.ts";
import { violationsIn } from "../../../src/hub/reporting.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { collectionPath, NAMESPACES, objectPath } from "../../../src/kube/paths.ts";
import { matches } from "../../../src/kube/selector.ts";
import { eventually, type World } from "./world.ts";

type Engine = <T>(request: object) => Promise<T>;

/** The policy controller's own template library, in one process for the tests of a file. */
export function useTemplateEngine(world: World): Engine {
  const waiting: PromiseWithResolvers<string>[] = [];
  const start = () => {
    const env = { ...process.env, KUBECONFIG: world.cluster.kubeconfig };
    const started = spawn(join(ROOT, "dev/go-template"), { env, stdio: ["pipe", "pipe", "inherit"] });
    createInterface(started.stdout).on("line", (line) => waiting.shift()?.resolve(line));
    started.on("exit", () => {
      for (const { reject } of waiting) reject(new Error("The template engine has stopped."));
    });
    return started;
  };
  let child: ReturnType<typeof start> | undefined;
  afterAll(() => void child?.stdin.end());
  return async (request) => {
    child ??= start();
    const answer = Promise.withResolvers<string>();
    waiting.push(answer);
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { result, error } = JSON.parse(await answer.promise);
    if (error) throw new Error(error.slice(-1000));
    return result;
  };
}

interface Delivered {
  readonly objectDefinition: ConfigurationPolicy;
  readonly extraDependencies?: readonly { readonly name: string }[];
}

interface Outcome {
  readonly isCompliant: boolean;
  readonly message: string;
  /** What was wrong before a creation or an update. */
  readonly mended?: string;
}

/** One evaluation of a ConfigurationPolicy. Its items were worked out when it began, and it has written nothing yet. */
export interface Pass {
  readonly items: readonly ObjectTemplate[];
  finish(): Promise<void>;
}

/**
 * Stands in for a managed cluster's policy addon and controller, on a real API server, and does what the real ones do:
 * - A pass works from the copies that it read when it began, and writes with no precondition.
 * - The passes of different ConfigurationPolicies overlap. Those of one name do not.
 * - A pass runs to its end, though its ConfigurationPolicy has been changed or withdrawn, or its dependency has failed.
 * - An item with no namespace goes to those that the newest spec selects, even in a pass of an older one.
 * - A status stays until another pass replaces it, whatever has become of the spec.
 */
export class ManagedCluster {
  mode: "inform" | "enforce" = "enforce";
  /** How many objects it has created, changed or deleted. */
  writes = 0;
  /** How often it has rewritten a status in the middle of a pass, which is most of the real controller's time. */
  reports = 0;
  /** Runs after each write. */
  afterWrite = async () => {};
  readonly #world: World;
  readonly #engine: Engine;
  readonly #statuses = new Map<string, Outcome>();
  /** What each status says of each item. */
  readonly #details = new Map<string, string[]>();
  readonly #busy = new Set<string>();
  #delivered: readonly Delivered[] = [];

  constructor(world: World, engine: Engine) {
    this.#world = world;
    this.#engine = engine;
  }

  receive(policies: readonly Policy[]): this {
    this.#delivered = policies.flatMap(({ spec }) => spec["policy-templates"]);
    return this;
  }

  /** Begins a pass of each ConfigurationPolicy that can have one, and whose name matches. */
  async begin(names = /./): Promise<Pass[]> {
    const passes: Pass[] = [];
    for (const { objectDefinition, extraDependencies = [] } of this.#delivered) {
      const { name } = objectDefinition.metadata;
      const isWaiting = extraDependencies.some((dependency) => !this.#statuses.get(dependency.name)?.isCompliant);
      if (names.test(name) && !isWaiting && !this.#busy.has(name)) passes.push(await this.#begin(objectDefinition));
    }
    return passes;
  }

  /** Runs passes until they change nothing more, and returns the messages of violations. */
  async settle(names = /./): Promise<string[]> {
    const state = () => [this.writes, [...this.#statuses]];
    await eventually("the passes change nothing", async () => {
      const before = state();
      await finish(await this.begin(names));
      return isDeepStrictEqual(before, state());
    });
    return this.status().details.flatMap(({ compliant, history }) =>
      compliant === "NonCompliant" ? history.map(({ message }) => violationsIn(message)) : [],
    );
  }

  /** What the hub holds as the status of this cluster's copy of the Policy. */
  status() {
    const details = this.#delivered.map(({ objectDefinition: { metadata } }) => {
      const outcome = this.#statuses.get(metadata.name);
      const compliant = outcome && (outcome.isCompliant ? "Compliant" : "NonCompliant");
      const history = outcome ? [{ message: `${compliant}; ${outcome.message}` }] : [];
      return { templateMeta: { name: metadata.name }, compliant, history };
    });
    return { details };
  }

  async #begin({ metadata: { name }, spec }: ConfigurationPolicy): Promise<Pass> {
    this.#busy.add(name);
    const template = spec["object-templates-raw"];
    const items = (template ? await this.#engine<ObjectTemplate[]>({ template }) : spec["object-templates"]) ?? [];
    const finish = async () => {
      const outcomes: Outcome[] = [];
      const details: string[] = [];
      for (const [index, item] of items.entries()) {
        const results = await pMap(await this.#placed(item, name), (one) => this.#evaluate(one), { concurrency: 1 });
        if (results.some(({ mended }) => mended && mended !== this.#details.get(name)?.[index])) this.reports++;
        details.push(results.map(({ message }) => message).join());
        outcomes.push(...results);
      }
      this.#details.set(name, details);
      const isCompliant = outcomes.every((outcome) => outcome.isCompliant);
      const compliancyDetails = outcomes.map(({ isCompliant, message }) => ({
        Compliant: isCompliant ? "Compliant" : "NonCompliant",
        conditions: [{ message }],
      }));
      const custom = isCompliant && spec.customMessage?.compliant;
      const message = custom
        ? await this.#engine<string>({ message: custom, policy: { status: { compliancyDetails } } })
        : outcomes
            .map(({ isCompliant, message }) => `${isCompliant ? "notification" : "violation"} - ${message}`)
            .join("; ");
      this.#statuses.set(name, { isCompliant, message });
      this.#busy.delete(name);
    };
    return { items, finish };
  }

  /** An item once for each namespace that it applies to. */
  async #placed(item: ObjectTemplate, configuration: string): Promise<ObjectTemplate[]> {
    const { kind, metadata } = item.objectDefinition;
    if (metadata.namespace || !/^(NetworkPolicy|ResourceQuota|LimitRange)$/.test(kind)) return [item];
    const newest = this.#delivered.find(({ objectDefinition }) => objectDefinition.metadata.name === configuration);
    const selector = newest?.objectDefinition.spec.namespaceSelector;
    const namespaces = await this.#world.client.list(NAMESPACES);
    return namespaces
      .filter((namespace) => selector && matches(selector, namespace.metadata.labels ?? {}))
      .map(({ metadata: { name } }) => ({
        ...item,
        objectDefinition: { ...item.objectDefinition, metadata: { ...metadata, namespace: name } },
      }));
  }

  async #evaluate(item: ObjectTemplate): Promise<Outcome> {
    const { metadata } = item.objectDefinition;
    if (!metadata.name)
      return { isCompliant: false, message: `configmaps not found in namespace ${metadata.namespace}` };
    try {
      const live = await this.#world.client.get<KubeObject>(objectPath(item.objectDefinition));
      const write = await this.#writeFor(item, live);
      const fault = `[${metadata.name}] ${live ? "differs" : "not found"}`;
      if (write && this.mode === "inform") return { isCompliant: false, message: fault };
      if (write) {
        await write();
        this.writes++;
        await this.afterWrite();
      }
      const mended = write && item.complianceType !== "mustnothave" ? fault : undefined;
      // No item here asks for a status that its object can have.
      const isCompliant = !("status" in item.objectDefinition);
      return { isCompliant, message: isCompliant ? `[${metadata.name}] as expected` : fault, mended };
    } catch (error) {
      // The controller reads the object again, and writes the same item over what it finds.
      if (hasStatus(error, 409)) return this.#evaluate(item);
      if (!hasStatus(error, 403, 404, 422, 500)) throw error;
      return { isCompliant: false, message: error.message };
    }
  }

  /** The request that an item needs, if any. Like the controller, it asks a dry run whether an update changes anything. */
  async #writeFor(item: ObjectTemplate, live?: KubeObject): Promise<(() => Promise<unknown>) | undefined> {
    const { client } = this.#world;
    const { complianceType, metadataComplianceType = complianceType, objectDefinition: wanted } = item;
    const path = objectPath(wanted);
    if (complianceType === "mustnothave") {
      return live && !live.metadata.deletionTimestamp ? () => client.delete(path) : undefined;
    }
    const collection = collectionPath(wanted, wanted.metadata.namespace);
    if (!live) return () => client.request("POST", collection, { body: wanted, retry: false });
    const merged = (field: "labels" | "annotations") => ({
      ...(metadataComplianceType === "musthave" && live.metadata[field]),
      ...wanted.metadata[field],
    });
    const metadata = { ...live.metadata, labels: merged("labels"), annotations: merged("annotations") };
    const body = { ...live, ...wanted, metadata };
    const tried = await client.request<KubeObject>("PUT", `${path}?dryRun=All`, { body });
    const content = ({ metadata: { labels, annotations }, ...rest }: KubeObject) => [labels, annotations, rest];
    return isDeepStrictEqual(content(tried), content(live)) ? undefined : () => client.request("PUT", path, { body });
  }
}

export async function finish(passes: readonly Pass[]): Promise<void> {
  for (const pass of passes) await pass.finish();
}
