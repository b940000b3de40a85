import { isDeepStrictEqual } from "node:util";
import { afterUp, type Entry, type Held } from "../harness/oracle.ts";
import type { Form } from "./sequence.ts";

/** What the manual promises about a stack, whatever is done to it. It is written without nsjoin's own code. */

/** What the promises need to know of a live namespace. One that is being deleted counts as gone. */
export interface Seen {
  readonly uid: string;
  readonly isIsolated: boolean;
  readonly isOwned: boolean;
  /** Its `nsjoin/reclaim` annotation. */
  readonly reclaim: string | undefined;
}

export type Cluster = ReadonlyMap<string, Seen>;

export interface RunFacts {
  readonly verb: "up" | "destroy";
  /** The namespaces in the stack file. */
  readonly declared: Record<string, Entry>;
  readonly form: Form;
  /** What the run's preview printed. */
  readonly preview: string;
  /** Namespaces whose Namespace resource was excluded from the run, or is protected. */
  readonly spared: readonly string[];
  /** False with `--refresh=false`. A destroy then asks the provider nothing before its preview. */
  readonly hasRefreshed: boolean;
  /** Whether the run was killed or could not write, and so had no chance to finish what it had begun. */
  readonly wasCutShort: boolean;
}

const reclaimOf = ({ reclaim, lifetime }: Entry) => reclaim ?? (lifetime === "long-lived" ? "retain" : "delete");

/** Whether a preview tells its reader, in one of the ways that the manual shows, that a namespace will be deleted. */
export function announcesDeletion(preview: string, name: string): boolean {
  const ways = [
    `(- .*Notice|An earlier run stopped half way).*deletes ${name} and everything in it`,
    `${name}(, [\\w-]+)*: Everything in it is deleted`,
    `- namespace ${name}: deleted`,
    // A destroy of the compact form names the rule. The model checks by itself that the namespace falls under it.
    "- .*Namespaces .*deletes each namespace with reclaim: delete",
  ];
  return new RegExp(ways.join("|")).test(preview);
}

export class Model {
  /** For each namespace, every entry that may be the last one applied. A run that stops half way leaves several. */
  readonly #applied = new Map<string, Entry[]>();
  /** Namespaces that a plain `up` has applied, and of which the state has lost nothing since. */
  readonly #tracked = new Set<string>();
  /** Namespaces whose Namespace resource was taken out of the state, which is how people keep an object. */
  readonly #forgotten = new Set<string>();
  /** Namespaces that someone may have asked to keep, by an annotation or by sparing them from a run. */
  readonly #maybeKept = new Set<string>();
  /** Namespaces whose deletion a preview has announced, in a run that then stopped half way. */
  readonly #announced = new Set<string>();
  /** Namespaces that a run has begun to create or to remove since the last plain `up`, and has not finished with. */
  readonly #begun = new Set<string>();
  /** The form of the last plain `up`. */
  #form: Form | undefined;

  /** Whether a run could rightly delete anything. If not, its preview need not be asked for. */
  mayDelete(verb: RunFacts["verb"], declared: Record<string, Entry>): boolean {
    return [...this.#applied.keys()].some(
      (name) => (verb === "destroy" || !(name in declared)) && this.#reclaims(name).has("delete"),
    );
  }

  stateDeleted(touched: readonly string[], forgotten: readonly string[]): void {
    for (const name of touched) this.#tracked.delete(name);
    // Once a deletion has begun, only an annotation or a declaration calls it off.
    for (const name of forgotten) if (!this.#begun.has(name)) this.#forgotten.add(name);
  }

  /** The promises that a run broke, given the cluster before it and after it. */
  judgeRun(run: RunFacts, before: Cluster, after: Cluster): string[] {
    const broken: string[] = [];
    for (const [name, was] of before) {
      const now = after.get(name);
      const fault = now?.uid === was.uid ? undefined : this.#whyNotDeletable(name, was, run);
      if (fault) broken.push(`${name} was deleted, although ${fault}.`);
      if (now?.uid === was.uid && was.isIsolated && !now.isIsolated) broken.push(`${name} was isolated, and is open.`);
      if (was.reclaim !== "delete" || run.spared.includes(name)) this.#maybeKept.add(name);
      if (run.verb === "destroy" || !(name in run.declared)) this.#begun.add(name);
      if (now && announcesDeletion(run.preview, name)) this.#announced.add(name);
    }
    for (const [name, now] of after) {
      if (now.uid === before.get(name)?.uid || now.isIsolated || run.wasCutShort) continue;
      broken.push(`${name} was created, and left without its policies.`);
    }
    for (const [name, entry] of Object.entries(run.verb === "up" ? run.declared : {})) {
      this.#applied.set(name, [...(this.#applied.get(name) ?? []), entry]);
      this.#forgotten.delete(name);
      this.#announced.delete(name);
      // In a move between the forms that stops half way, the resources of the two forms can disagree.
      if (run.form !== this.#form) this.#maybeKept.add(name);
      // A run that is killed can make or take back a namespace, and never record it.
      if (!before.get(name)?.isOwned) {
        this.#tracked.delete(name);
        this.#begun.add(name);
      }
    }
    return broken;
  }

  /** The ways in which the cluster differs from the stack after a plain `up`. Call `judgeRun` for that run first. */
  judgePlainUp(declared: Record<string, Entry>, form: Form, held: Record<string, Held>): string[] {
    this.#form = form;
    const differences: string[] = [];
    for (const name of this.#applied.keys()) {
      const outcomes = this.#outcomes(name, declared);
      if (outcomes && !outcomes.some((outcome) => isDeepStrictEqual(outcome, held[name]))) {
        const show = (value: Held | undefined) => JSON.stringify(value) ?? "gone";
        differences.push(
          `${name} is ${show(held[name])}, and should be ${[...new Set(outcomes.map(show))].join(" or ")}.`,
        );
      }
      const entry = declared[name];
      if (entry) {
        this.#applied.set(name, [entry]);
        this.#tracked.add(name);
      } else if (this.#tracked.delete(name)) this.#applied.delete(name);
      this.#maybeKept.delete(name);
      if (entry) this.#begun.delete(name);
    }
    return differences;
  }

  /** The namespaces that a whole `destroy`, which said that it succeeded, has left in the stack's hands. */
  judgeDestroy(held: Record<string, Held>): string[] {
    const left = [...this.#tracked].filter((name) => held[name]?.status === "owned");
    return left.map((name) => `${name} is still owned after a destroy that succeeded.`);
  }

  /** Someone deleted the namespace, so the stack has no hold on it until a plain `up` makes it again. */
  deletedByHand(name: string): void {
    this.#tracked.delete(name);
  }

  #reclaims(name: string): Set<string> {
    return new Set(this.#applied.get(name)?.map(reclaimOf));
  }

  #whyNotDeletable(name: string, was: Seen, run: RunFacts): string | undefined {
    if (run.verb === "up" && name in run.declared) return "the stack declares it";
    if (!this.#reclaims(name).has("delete")) return "its last applied config retains it";
    if (was.reclaim === "retain") return "it was annotated to be retained";
    if (run.spared.includes(name)) return "its Namespace was excluded or protected";
    if (this.#forgotten.has(name)) return "its Namespace had been taken out of the state";
    const isAnnounced = announcesDeletion(run.preview, name) || (!run.hasRefreshed && this.#announced.has(name));
    return isAnnounced ? undefined : "the preview did not say so";
  }

  /** What a namespace may be after a plain `up`, or undefined if the stack has no hold on it. */
  #outcomes(name: string, declared: Record<string, Entry>): (Held | undefined)[] | undefined {
    if (name in declared) return [afterUp({}, {}, declared)[name]];
    if (!this.#tracked.has(name)) return undefined;
    const entries = this.#applied.get(name) ?? [];
    const retained = this.#maybeKept.has(name) ? entries.map((it): Entry => ({ ...it, reclaim: "retain" })) : [];
    const left = (it: Entry) => afterUp(afterUp({}, {}, { [name]: it }), { [name]: it }, {})[name];
    const outcomes = [...entries, ...retained].map(left);
    // A run that stopped half way may have applied the labels of one entry and the policies of another.
    const released = entries.flatMap((it) => left({ ...it, reclaim: "retain" }) ?? []);
    const mixed = released.flatMap((one) => released.map(({ policies }) => ({ ...one, policies })));
    return outcomes.some(Boolean) ? [...outcomes, ...mixed] : outcomes;
  }
}
