import { announcementOf, checkedStack } from "../../src/cluster/checks/checked-stack.ts";
import { preflight } from "../../src/cluster/checks/preflight.ts";
import { claimTerms } from "../../src/cluster/claiming/claim-terms.ts";
import { forcedContents } from "../../src/cluster/claiming/field-managers.ts";
import type { Client } from "../../src/cluster/client/client.ts";
import { packNamespaces } from "../../src/cluster/compact/packed-namespaces.ts";
import { type DeclaredNamespace, declaredNamespace } from "../../src/cluster/declared-namespace.ts";
import { readAppliedStack } from "../../src/cluster/read/applied-stack.ts";
import { Failure } from "../../src/failure.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { objectPath } from "../../src/kube/paths.ts";
import { PartialFailure, ProviderRun, withoutUndefined } from "../../src/pulumi/provider/provider-run.ts";
import { claim } from "../../src/pulumi/provider/resources/claim.ts";
import { namespaces } from "../../src/pulumi/provider/resources/namespaces.ts";
import { ownership } from "../../src/pulumi/provider/resources/ownership.ts";
import { repair } from "../../src/pulumi/provider/resources/repair.ts";
import { savedState } from "../../src/pulumi/provider/saved-claims.ts";
import * as tokens from "../../src/pulumi/provider/types.ts";
import { verdictOn } from "../../src/review/verdict.ts";
import { type ContainedObject, changedKeys, sameBody } from "../../src/stack/lifecycle/drift.ts";
import { namespaceManifests } from "../../src/stack/manifests/stack.ts";
import type { Stack } from "../../src/stack/model/stack.ts";

/**
 * A stand-in for Pulumi's engine and its Kubernetes provider, around nsjoin's real checks and resources. It keeps the
 * order of steps, and saves the state after each of them unless the run has been killed.
 */

// biome-ignore lint/suspicious/noExplicitAny: each type has properties of its own.
type AnyType = tokens.ResourceType<any, any>;

const TYPES: Record<string, (run: ProviderRun) => AnyType> = {
  [tokens.OWNERSHIP_TYPE]: ownership,
  [tokens.NAMESPACES_TYPE]: namespaces,
  [tokens.CLAIM_TYPE]: claim,
  [tokens.REPAIR_TYPE]: repair,
};

export interface Resource {
  readonly type: string;
  readonly id: string;
  readonly outputs: object;
  /** Pulumi updates a resource whose last step failed half way, whatever its diff says. */
  readonly hasFailed?: boolean;
}

/** By `type::name`. */
export type State = Map<string, Resource>;

export interface RunOptions {
  readonly client: Client;
  readonly refresh: boolean;
  readonly recover: boolean;
  isKilled(): boolean;
}

/** The program's checks refused the stack, and nothing was applied. */
export class Refused extends Failure {}

let runs = 0;

export class SimulatedRun {
  readonly #stack: Stack;
  readonly #state: State;
  readonly #options: RunOptions;
  readonly #run: ProviderRun;
  readonly #registered = new Set<string>();
  #hasFailed = false;

  constructor(stack: Stack, state: State, options: RunOptions) {
    [this.#stack, this.#state, this.#options] = [stack, state, options];
    const quiet = async () => {};
    const engine = {
      id: `run${++runs}`,
      config: { closeGates: JSON.stringify(stack.closeGates) },
      recovers: options.recover ? stack.owner : undefined,
      readState: async () => savedState([...state.values()]),
      warn: quiet,
      info: quiet,
    };
    this.#run = new ProviderRun(engine, async () => options.client);
  }

  async up(): Promise<void> {
    await this.#refresh();
    const { client } = this.#options;
    const { stack: found, warnings: _, ...circumstances } = await preflight(this.#stack, client);
    const { isRefused, problems, findings } = verdictOn(found, circumstances);
    if (isRefused) throw new Refused([...problems, ...findings].map(({ message }) => message).join("\n"));
    const { cluster } = circumstances;
    const checked = checkedStack(await readAppliedStack(found, cluster, client), { cluster, client });
    const { stack } = checked;
    const isCompact = stack.resources === "compact";
    this.#run.announce(announcementOf(checked, "test", new Set(isCompact ? checked.namespaces.keys() : [])));

    const settings = { owner: stack.owner, teardownTimeout: stack.teardownTimeout };
    const declared = stack.namespaces.map((it) => declaredNamespace(it, namespaceManifests(it, stack), stack));
    await this.#register(tokens.OWNERSHIP_TYPE, "stack", { owner: stack.owner });
    // Half of the compact runs are as a program of components makes them.
    const compact = () => ({ ...settings, ...packNamespaces(declared), removesLast: declared.length % 2 === 0 });
    if (isCompact) await this.#register(tokens.NAMESPACES_TYPE, "all", compact());
    else await this.#together(declared.map((it) => this.#registerSeparately(it, settings)));
    await this.#deleteUnregistered();
  }

  async destroy(): Promise<void> {
    await this.#refresh();
    await this.#deleteUnregistered();
  }

  async #refresh(): Promise<void> {
    for (const [key, resource] of this.#options.refresh ? this.#state : []) {
      const outputs = await this.#type(resource.type).read?.(resource.id, resource.outputs);
      if (outputs) this.#save(key, { ...resource, outputs });
    }
  }

  async #registerSeparately(declared: DeclaredNamespace, settings: Parameters<typeof claimTerms>[1]): Promise<void> {
    const { name } = declared.namespace.metadata;
    const terms = claimTerms(declared, settings);
    await this.#register(tokens.CLAIM_TYPE, name, { ...terms, onRelease: JSON.stringify(terms.onRelease) });
    const { adopt: _, ...contents } = forcedContents(declared);
    await this.#applyAsKubernetesProvider(contents.namespace);
    await this.#together([...contents.policies, ...contents.limits].map((it) => this.#applyAsKubernetesProvider(it)));
    await this.#register(tokens.REPAIR_TYPE, name, { declared: JSON.stringify(contents) });
  }

  /** That provider sees only the declared keys of an object. */
  async #applyAsKubernetesProvider(object: KubeObject): Promise<void> {
    const { client } = this.#options;
    const live = await client.get<ContainedObject>(objectPath(object));
    if (this.#hasFailed) throw new Failure("An earlier step has failed.");
    if (!live && object.kind === "Namespace") throw new Failure("Only its Claim may create a namespace.");
    const isSame =
      live &&
      changedKeys(live, object).length === 0 &&
      (!("spec" in object) || sameBody(live, object as ContainedObject));
    if (!isSame) await client.apply(objectPath(object), object);
  }

  async #register(token: string, name: string, properties: object): Promise<void> {
    if (this.#hasFailed) throw new Failure("An earlier step has failed.");
    const key = `${token}::${name}`;
    const [type, old] = [this.#type(token), this.#state.get(key)];
    const inputs = withoutUndefined({ context: "test", ...properties });
    this.#registered.add(key);
    this.#run.register(inputs);
    await type.check?.(inputs, old?.outputs);
    const change = old && (await type.needsUpdate(old.id, old.outputs, inputs));
    const save = (resource: Resource) => {
      this.#save(key, resource);
      // A resource that has been replaced stays in the state until a run has deleted it.
      if (old && change === "replace") this.#save(`${key} replaced in ${this.#run.engine.id}`, old);
    };
    try {
      if (!old || change === "replace") {
        const { id, outs } = await type.create(inputs);
        save({ type: token, id, outputs: outs });
      } else if (change || old.hasFailed) {
        const outputs = await type.update(old.id, inputs, old.outputs, this.#urn(key));
        save({ type: token, id: old.id, outputs });
      }
    } catch (error) {
      if (error instanceof PartialFailure)
        save({ type: token, id: error.id, outputs: error.properties, hasFailed: true });
      throw error;
    }
  }

  async #deleteUnregistered(): Promise<void> {
    const waves = [[tokens.REPAIR_TYPE, tokens.NAMESPACES_TYPE], [tokens.CLAIM_TYPE], [tokens.OWNERSHIP_TYPE]];
    for (const wave of waves) {
      const leaving = [...this.#state].filter(([key, { type }]) => wave.includes(type) && !this.#registered.has(key));
      const remove = async ([key, { type, id, outputs }]: (typeof leaving)[number]) => {
        await this.#type(type).delete?.(id, outputs, this.#urn(key));
        this.#save(key, undefined);
      };
      await this.#together(leaving.map(remove));
    }
  }

  /** After a failure, the steps that are under way finish, and no other begins. */
  async #together(steps: Promise<void>[]): Promise<void> {
    const errors: unknown[] = [];
    const note = (error: unknown) => {
      this.#hasFailed = true;
      errors.push(error);
    };
    await Promise.all(steps.map((step) => step.catch(note)));
    if (errors.length > 0) throw errors[0];
  }

  #save(key: string, resource: Resource | undefined): void {
    if (this.#options.isKilled()) throw new Failure("The run has been killed.");
    if (resource) this.#state.set(key, { ...resource, outputs: withoutUndefined(resource.outputs) });
    else this.#state.delete(key);
  }

  #type(token: string): AnyType {
    return TYPES[token]?.(this.#run) as AnyType;
  }

  #urn(key: string): string {
    const [project, stack] = this.#stack.owner.split("/");
    return `urn:pulumi:${stack}::${project}::${key}`;
  }
}
