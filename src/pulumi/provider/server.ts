import { flushCompileCache } from "node:module";
import { main, type Provider } from "@pulumi/pulumi/provider/index.js";
import { Failure } from "../../failure.ts";
import { sendLogsTo } from "../sdk.ts";
import { exitIfOrphaned, openClient, pulumiEngine } from "./engine.ts";
import { ProviderRun, withoutUndefined } from "./provider-run.ts";
import * as tokens from "./types.ts";

const run = new ProviderRun(pulumiEngine, openClient);

// biome-ignore lint/suspicious/noExplicitAny: the engine passes each type the properties that it was registered with.
type AnyType = tokens.ResourceType<any, any>;

/** Does nothing. Its name is a sentence, which is the only way to say something in the preview of a destroy. */
const notice: AnyType = {
  needsUpdate: async () => false,
  create: async () => ({ id: "notice", outs: {} }),
  update: async () => ({}),
};

/** Each is loaded on first use, because Pulumi also starts providers of which it asks nothing. */
const TYPES: Record<string, () => Promise<AnyType>> = {
  [tokens.CLAIM_TYPE]: async () => (await import("./resources/claim.ts")).claim(run),
  [tokens.IN_FORCE_TYPE]: async () => (await import("./resources/in-force.ts")).inForce(run),
  [tokens.NAMESPACES_TYPE]: async () => (await import("./resources/namespaces.ts")).namespaces(run),
  [tokens.NOTICE_TYPE]: async () => notice,
  [tokens.OWNERSHIP_TYPE]: async () => (await import("./resources/ownership.ts")).ownership(run),
  [tokens.PROJECT_HOLD_TYPE]: async () => (await import("./resources/project-hold.ts")).projectHold(run),
  [tokens.PROJECT_MEMBERS_TYPE]: async () => (await import("./resources/project-members.ts")).projectMembers(run),
  // A program whose checks failed registers this, because the Automation API would go on to delete what it left out.
  [tokens.REFUSAL_TYPE]: async () => {
    throw new Failure("nsjoin refused the program, so nothing more is applied and nothing is deleted.");
  },
  [tokens.REPAIR_TYPE]: async () => (await import("./resources/repair.ts")).repair(run),
  [tokens.TOWER_RULE_TYPE]: async () => (await import("./resources/tower-rule.ts")).towerRule(run),
};

async function dispatch<T>(urn: string, act: (type: AnyType) => Promise<T>): Promise<T> {
  const load = TYPES[urn.split("::")[2]?.split("$").at(-1) ?? ""];
  if (!load) throw new Error(`This version of nsjoin does not know the resource ${urn}`);
  try {
    const type = await load();
    // Pulumi kills the provider when the run ends, so the cache would never be saved on exit.
    flushCompileCache();
    return await act(type);
  } catch (error) {
    // The SDK prints the stack of whatever is thrown.
    if (error instanceof Failure) error.stack = "";
    throw error;
  }
}

/** The resources that the program has registered. Pulumi checks each of them before it asks for a diff. */
const checked = new Set<string>();

const provider: Provider = {
  cancel: async () => run.interruption.abort(),
  async invoke(token, inputs) {
    if (token !== tokens.ANNOUNCE_FUNCTION) throw new Error(`This version of nsjoin has no function ${token}`);
    run.announce(JSON.parse(inputs.json));
    return { outputs: {} };
  },
  async check(urn, olds, inputs) {
    checked.add(urn);
    if ("context" in inputs) run.register(inputs);
    await dispatch(urn, async (type) => type.check?.(inputs, Object.keys(olds).length > 0 ? olds : undefined));
    return { inputs };
  },
  async read(id, urn, state) {
    return {
      id,
      props: withoutUndefined(await dispatch(urn, async (type) => (await type.read?.(id, state)) ?? state)),
    };
  },
  async diff(id, urn, state, inputs) {
    // A refresh asks for a diff too. Making one would double the reads, and warn of repairs that the run may not make.
    if (!checked.has(urn)) return { changes: "drifted" in state };
    const answer = await dispatch(urn, (type) => type.needsUpdate(id, state, inputs));
    return answer === "replace" ? { changes: true, replaces: ["namespaces"] } : { changes: answer };
  },
  create: async (urn, inputs) => withoutUndefined(await dispatch(urn, (type) => type.create(inputs))),
  async update(id, urn, state, inputs) {
    return { outs: withoutUndefined(await dispatch(urn, (type) => type.update(id, inputs, state, urn))) };
  },
  delete: (id, urn, state) => dispatch(urn, async (type) => type.delete?.(id, state, urn)),
};

setInterval(exitIfOrphaned, 1000).unref();
sendLogsTo(process.argv.at(-1) ?? "");
await main(provider, process.argv.slice(2));
