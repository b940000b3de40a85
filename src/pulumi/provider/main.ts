#!/usr/bin/env node
import { main, type Provider } from "@pulumi/pulumi/provider/index.js";
import { resetOptions } from "@pulumi/pulumi/runtime/settings.js";
import { Failure } from "../../failure.ts";
import { interruption } from "./interruption.ts";
import {
  CLAIM_TYPE,
  IN_FORCE_TYPE,
  PROJECT_HOLD_TYPE,
  REPAIR_TYPE,
  type ResourceType,
  TOWER_RULE_TYPE,
} from "./types.ts";

// biome-ignore lint/suspicious/noExplicitAny: the engine passes each type the properties that it was registered with.
type AnyType = ResourceType<any, any>;

/** Loaded on first use: a refresh starts the provider and asks nothing of it. */
const TYPES: Record<string, () => Promise<AnyType>> = {
  [CLAIM_TYPE]: async () => (await import("./claim.ts")).claim,
  [IN_FORCE_TYPE]: async () => (await import("./in-force.ts")).inForce,
  [PROJECT_HOLD_TYPE]: async () => (await import("./project-hold.ts")).projectHold,
  [REPAIR_TYPE]: async () => (await import("./repair.ts")).repair,
  [TOWER_RULE_TYPE]: async () => (await import("./tower-rule.ts")).towerRule,
};

async function dispatch<T>(urn: string, act: (type: AnyType) => Promise<T>): Promise<T> {
  const load = TYPES[urn.split("::")[2]?.split("$").at(-1) ?? ""];
  if (!load) throw new Error(`This version of nsjoin does not know the resource ${urn}`);
  return act(await load()).catch((error) => {
    // The SDK prints the stack of whatever is thrown.
    if (error instanceof Failure) error.stack = "";
    throw error;
  });
}

/**
 * A refresh asks for a diff of each resource against its own old inputs, which would double the reads and warn of
 * repairs that the run may not make. Only a diff that counts has a check before it.
 */
let hasSeenProgram = false;

const provider: Provider = {
  cancel: async () => interruption.abort(),
  async check(_urn, _olds, inputs) {
    hasSeenProgram = true;
    return { inputs };
  },
  async diff(id, urn, olds, news) {
    return { changes: hasSeenProgram && (await dispatch(urn, (type) => type.needsUpdate(id, olds, news))) };
  },
  create: (urn, inputs) => dispatch(urn, (type) => type.create(inputs)),
  update: (id, urn, olds, news) => dispatch(urn, async (type) => ({ outs: await type.update(id, news, olds) })),
  delete: (id, urn, state) => dispatch(urn, async (type) => type.delete?.(id, state, urn)),
};

// The engine hides what a provider prints, so warnings go to its address, which is the last argument.
resetOptions("", "", 1, process.argv.at(-1) ?? "", "", false, "");
await main(provider, process.argv.slice(2));
