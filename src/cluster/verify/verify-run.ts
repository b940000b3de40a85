import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import type { KubeObject, Labels, NamespaceObject } from "../../kube/objects.ts";
import { collectionPath, NAMESPACES, namespacePath, objectPath } from "../../kube/paths.ts";
import { someOf } from "../../wording.ts";
import { type Client, hasStatus } from "../client/client.ts";

/** The label of a run's namespaces and pods. Its value is the run's id. */
export const RUN_LABEL = "nsjoin/verify";
/** A run keeps changing this annotation, by which another run tells it from one that was killed. */
const PULSE = "nsjoin/verify-pulse";
const PULSE_MS = 2000;
const SILENT_MS = 12_000;
const POLL_MS = 500;

export interface VerifyRunOptions {
  readonly timeoutMs: number;
  /** Ends the run early. It still removes what it has made. */
  readonly interrupt: AbortSignal;
  readonly say: (progress: string) => void;
}

/** One run of `verify`: the time that it has, and the objects that it must remove. */
export class VerifyRun {
  readonly id = randomBytes(4).toString("hex");
  readonly client: Client;
  readonly say: VerifyRunOptions["say"];
  /** When the command must have ended, in epoch milliseconds. */
  readonly deadline: number;
  /** How long the network plugin gets to follow a change. */
  readonly patienceMs: number;
  readonly #interrupt: AbortSignal;
  readonly #stop: AbortSignal;
  readonly #stopped: Promise<unknown>;
  /** The namespaces and pods that it has asked for. One whose answer was lost may exist too. */
  readonly #made: { readonly path: string; readonly answered: Promise<unknown> }[] = [];
  #first?: NamespaceObject;
  #pulse?: NodeJS.Timeout;

  constructor(client: Client, { timeoutMs, interrupt, say }: VerifyRunOptions) {
    this.client = client;
    this.say = say;
    this.deadline = Date.now() + timeoutMs;
    this.patienceMs = Math.max(timeoutMs / 6, 10_000);
    this.#interrupt = interrupt;
    const outOfTime = new AbortController();
    setTimeout(() => outOfTime.abort(), timeoutMs - Math.min(timeoutMs / 4, 15_000)).unref();
    this.#stop = AbortSignal.any([interrupt, outOfTime.signal]);
    this.#stopped = once(this.#stop, "abort");
  }

  /** Sends a request, unless the run has stopped, and gives up on the answer when it does. */
  async ask<T>(request: (client: Client) => Promise<T>, waitingFor = () => "the API server"): Promise<T> {
    const answer = !this.#stop.aborted && (await Promise.race([request(this.client), this.#stopped]));
    if (!this.#stop.aborted) return answer as T;
    const cause = this.#interrupt.aborted ? "The run was interrupted" : "The time ran out";
    throw new Failure(`${cause} while waiting for ${waitingFor()}.`);
  }

  /** Looks again and again until it finds something. */
  async until<T>(waitingFor: () => string, look: (client: Client) => Promise<T | undefined>): Promise<T> {
    for (;;) {
      const found = await this.ask(look, waitingFor);
      if (found !== undefined) return found;
      await this.ask(() => sleep(POLL_MS), waitingFor);
    }
  }

  namespaceName(role: string): string {
    return `${namePrefix(this.id)}${role}`;
  }

  async createNamespace(name: string, labels: Labels): Promise<NamespaceObject> {
    const metadata = { name, labels: { ...labels, [RUN_LABEL]: this.id } };
    const created = await this.create<NamespaceObject>({ apiVersion: "v1", kind: "Namespace", metadata });
    if (!this.#first) {
      this.#first = created;
      const beat = () =>
        this.client.patch(namespacePath(name), { metadata: { annotations: { [PULSE]: String(Date.now()) } } });
      this.#pulse = setInterval(() => beat().catch(() => {}), PULSE_MS);
    }
    return created;
  }

  /**
   * The owner of every probe pod. No controller adopts a pod that has a controller already, and the garbage collector
   * deletes the pod when the run's first namespace goes.
   */
  get owner() {
    const { name = "", uid = "" } = this.#first?.metadata ?? {};
    return { apiVersion: "v1", kind: "Namespace", name, uid, controller: true };
  }

  /** Creates a namespace or a pod, which the end of the run removes. Its name must hold the run's id. */
  create<T extends KubeObject>(object: T): Promise<T> {
    const path = objectPath(object);
    return this.ask((client) => {
      const creating = client
        .create(collectionPath(object, object.metadata.namespace), object)
        .catch((error) => (hasStatus(error, 409) ? client.request<T>("GET", path) : Promise.reject(error)));
      this.#made.push({ path, answered: creating.catch(() => {}) });
      return creating;
    });
  }

  /** Deletes the namespaces of runs that were killed, and with them their pods elsewhere. Gives their names. */
  async removeLeftovers(): Promise<string[]> {
    const others = async () =>
      (await this.ask((client) => client.list<NamespaceObject>(NAMESPACES, { labelSelector: RUN_LABEL }))).filter(
        ({ metadata }) =>
          idOf(metadata) !== this.id &&
          metadata.name.startsWith(namePrefix(idOf(metadata))) &&
          !metadata.deletionTimestamp,
      );
    const pulses = (namespaces: NamespaceObject[], id: string) =>
      namespaces.flatMap(({ metadata }) => (idOf(metadata) === id ? [metadata.annotations?.[PULSE]] : [])).join();
    const before = await others();
    if (before.length === 0) return [];
    await this.ask(() => sleep(SILENT_MS));
    const after = await others();
    const wasThere = new Set(before.map(({ metadata }) => metadata.uid));
    const dead = after
      .map(({ metadata }) => metadata)
      .filter((it) => wasThere.has(it.uid) && pulses(before, idOf(it)) === pulses(after, idOf(it)));
    for (const { name, uid } of dead) await this.ask((client) => client.delete(namespacePath(name), { uid }));
    return dead.map(({ name }) => name);
  }

  /** Removes what the run has made, and waits for that until the deadline. Says what is left, if anything. */
  async end(): Promise<string | undefined> {
    clearInterval(this.#pulse);
    const left = new Map(this.#made.map(({ path }) => [path, "not deleted yet"]));
    const remove = async (path: string, answered: Promise<unknown>) => {
      await answered;
      // A login that could not create it may not read or delete it either.
      if (await this.client.get(path).catch((error) => !hasStatus(error, 403))) {
        await this.client.delete(path);
        left.set(path, "terminating");
        while (Date.now() < this.deadline && (await this.client.get(path))) await sleep(POLL_MS);
        if (Date.now() >= this.deadline) return;
      }
      left.delete(path);
    };
    const removals = this.#made.map(({ path, answered }) =>
      remove(path, answered).catch((error: Error) => left.set(path, error.message)),
    );
    await Promise.race([Promise.all(removals), sleep(Math.max(this.deadline - Date.now(), 0), 0, { ref: false })]);
    const lines = [...left].map(([path, state]) => `${path.replace(`${NAMESPACES}/`, "")} (${state})`);
    return left.size > 0 ? `Still in the cluster: ${someOf(lines, 4)}. The next run removes what stays` : undefined;
  }
}

function namePrefix(id: string): string {
  return `nsjoin-verify-${id}-`;
}

function idOf({ labels }: KubeObject["metadata"]): string {
  return labels?.[RUN_LABEL] ?? "";
}
