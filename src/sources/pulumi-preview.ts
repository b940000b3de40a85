import { readFileSync } from "node:fs";
import { z } from "zod";
import { Failure } from "../failure.ts";
import type { LoadedStack } from "../stack/config/load.ts";
import { type StackConfig, stackSchema } from "../stack/config/schema.ts";
import { stackModel } from "../stack/config/stack-model.ts";
import { quote, someOf } from "../wording.ts";

/** Reads a program's stack from the output of `pulumi preview --json --show-sames`, since no file holds it. */

/** The component in which a program records the config of one cluster. Its inputs are saved in users' state. */
export const CONFIG_RECORD_TYPE = "nsjoin:index:Config";

export interface ConfigRecord {
  readonly context: string;
  /** Each namespace has its profiles applied already. */
  readonly config: StackConfig;
}

interface PreviewedStack {
  readonly name: string;
  readonly context: string;
  /** Absent if the stack is new. */
  readonly before?: LoadedStack;
  /** Absent if the program no longer declares any of it. */
  readonly after?: LoadedStack;
}

const COMMAND = "pulumi preview --json --show-sames";

const state = z.object({ inputs: z.unknown().optional() }).optional();
const previewSchema = z.object({
  steps: z.array(z.object({ op: z.string(), urn: z.string(), oldState: state, newState: state })),
  diagnostics: z.array(z.object({ severity: z.string().optional(), message: z.string().optional() })).default([]),
  changeSummary: z.object({ same: z.number().default(0) }).optional(),
});
type Step = z.output<typeof previewSchema>["steps"][number];

const recordSchema = z.object({ context: z.string(), config: stackSchema });

interface PreviewRequest {
  /** Chooses among the clusters of a program that has several. */
  readonly context?: string;
  /** Whether the comparison is with the cluster, so that `before` is not needed. */
  readonly cluster?: boolean;
}

/** `path` is a file, or `-` for standard input. */
export function readPreview(path: string, request: PreviewRequest = {}): PreviewedStack {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path === "-" ? 0 : path));
  } catch (error) {
    throw new Failure(`Cannot read the preview: ${(error as Error).message}`);
  }
  return previewedStack(text, path === "-" ? "standard input" : path, request);
}

export function previewedStack(text: string, where: string, request: PreviewRequest = {}): PreviewedStack {
  const { context } = request;
  const steps = completeSteps(text, where);
  const records = steps.filter(({ urn }) => typeOf(urn) === CONFIG_RECORD_TYPE);
  if (records.length === 0) {
    throw new Failure(`${where} shows no cluster of nsjoin's components. For a stack file, use --stack.`);
  }
  const clusters = records.map(({ op, urn, oldState, newState }) => {
    const before = op === "create" ? undefined : loadedStack(urn, oldState?.inputs, where);
    const after = op === "delete" ? undefined : loadedStack(urn, newState?.inputs, where);
    const { name = "", context = "" } = after ?? before ?? {};
    return { name, context, before, after, label: context || urn.split("::").slice(3).join("::") };
  });
  const chosen =
    clusters.length === 1 && context === undefined ? clusters : clusters.filter(({ label }) => label === context);
  const [cluster] = chosen;
  if (!cluster || chosen.length > 1) {
    const labels = someOf(clusters.map(({ label }) => label));
    throw new Failure(`Choose one of the program's clusters with --context. It has: ${labels}.`);
  }
  const hasEarlierNamespaces = steps.some(({ op, urn }) => op !== "create" && typeOf(urn) === "nsjoin:index:Namespace");
  if (!request.cluster && hasEarlierNamespaces && clusters.every(({ before }) => !before)) {
    throw new Failure(
      "The state has namespaces and no record of their config, so there is nothing to compare with. Add --cluster. The next pulumi up saves that record.",
    );
  }
  return cluster;
}

/** A preview that failed or left resources out would read as one that changes less than `up` will. */
function completeSteps(text: string, where: string): Step[] {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which may hold the stack's config.
    throw new Failure(`${where} is not JSON. It must be the output of: ${COMMAND}`);
  }
  const { data } = previewSchema.safeParse(json);
  if (!data) throw new Failure(`${where} has no steps. It must be the output of: ${COMMAND}`);
  const error = data.diagnostics.find(({ severity }) => severity === "error");
  if (error || !data.changeSummary) {
    throw new Failure(
      `The preview in ${where} failed, so it shows only part of the change.\n${error?.message ?? ""}`.trim(),
    );
  }
  const steps = data.steps.filter(({ op }) => op !== "refresh");
  if (data.changeSummary.same > 1 && steps.filter(({ op }) => op === "same").length <= 1) {
    throw new Failure(`${where} leaves out the resources that stay the same. Make it with: ${COMMAND}`);
  }
  return steps;
}

function loadedStack(urn: string, inputs: unknown, where: string): LoadedStack {
  const { data } = recordSchema.safeParse(inputs);
  if (!data)
    throw new Failure(`${where} has no readable config for ${quote(urn)}. Make it with this version of nsjoin.`);
  const [stack = "", project] = urn.replace("urn:pulumi:", "").split("::");
  return {
    ...data,
    name: stack,
    stack: stackModel(`${project}/${stack}`, data.config),
    locate: () => ({ file: "nsjoin components" }),
    environments: [],
    size: { file: where, bytes: 0 },
  };
}

function typeOf(urn: string): string | undefined {
  return urn.split("::")[2]?.split("$").at(-1);
}
