import { text } from "node:stream/consumers";
import { Failure } from "../../failure.ts";
import { previewName } from "../../stack/config/stack-template.ts";
import { printable, quote } from "../../wording.ts";
import { type CommonOptions, EXIT_FAILURE, print } from "../command.ts";
import { newStack } from "../new-stack.ts";
import { Interrupted } from "./process.ts";
import { Pulumi } from "./pulumi.ts";

type StackOptions = CommonOptions & { readonly stack: string };
type PreviewOptions = CommonOptions & { readonly prefix: string };

export async function preview(options: StackOptions): Promise<void> {
  const { stack } = options;
  await new Pulumi(options.cwd).withPack("preview", stack, []);
  print(options, { stack }, () => `Previewed ${stack}`);
}

/** It never creates the stack: with the wrong backend, that would start a second owner of the same namespaces. */
export async function up(options: StackOptions): Promise<void> {
  const { stack } = options;
  // The preview is not skipped, because the pack's rules about a whole stack can stop only a preview.
  await new Pulumi(options.cwd).withPack("up", stack, ["--yes"]);
  print(options, { stack }, () => `Applied ${stack}`);
}

export async function open(
  source: string,
  options: PreviewOptions & { readonly template?: string; readonly secretsProvider: string },
): Promise<void> {
  const stack = previewName(prefixOf(options), source);
  newStack(source, options);
  const pulumi = new Pulumi(options.cwd);
  if (!(await pulumi.stacks()).includes(stack)) await pulumi.create(stack, options.secretsProvider);
  await pulumi.withPack("up", stack, ["--yes", "--skip-preview"]);
}

export async function close(source: string, options: PreviewOptions): Promise<void> {
  const stack = previewName(prefixOf(options), source);
  const pulumi = new Pulumi(options.cwd);
  const known = await pulumi.stacks();
  const removed = known.includes(stack);
  if (!removed && source.startsWith(options.prefix) && known.includes(source)) {
    throw new Failure(
      `${quote(source)} is a stack's name, and close takes the number or branch that open was given. ` +
        "To remove a stack by its name, pipe that into nsjoin pipeline sweep. Nothing was removed.",
    );
  }
  if (removed) await pulumi.remove(stack);
  print(options, { stack, removed }, () => (removed ? `Removed ${stack}` : `The backend has no stack ${stack}.`));
}

/** One stack that is locked or stuck must not keep the others alive. */
export async function sweep(options: PreviewOptions): Promise<void> {
  const prefix = prefixOf(options);
  const names = stackNames(await text(process.stdin));
  const kept = names.filter((name) => !name.startsWith(prefix));
  const previews = names.filter((name) => name.startsWith(prefix));
  const pulumi = new Pulumi(options.cwd);
  const known = previews.length > 0 ? await pulumi.stacks() : [];
  const removed: string[] = [];
  const failed: { stack: string; reason: string }[] = [];
  for (const stack of previews) {
    if (!known.includes(stack)) {
      failed.push({ stack, reason: "The backend has no such stack. If its state is lost, delete its namespaces." });
      continue;
    }
    try {
      await pulumi.remove(stack);
      removed.push(stack);
    } catch (error) {
      if (!(error instanceof Failure) || error instanceof Interrupted) throw error;
      failed.push({ stack, reason: error.message });
    }
  }
  const lines = [
    ...removed.map((stack) => `Removed ${stack}`),
    ...kept.map((stack) => `Kept ${stack}: it does not start with ${prefix}`),
    ...failed.map(({ stack, reason }) => `Could not remove ${stack}: ${reason}`),
  ];
  print(options, { removed, kept, failed }, () => printable(lines.join("\n")) || "No stack to remove.");
  if (failed.length > 0) process.exitCode = EXIT_FAILURE;
}

function stackNames(input: string): string[] {
  const lines = input.split("\n").map((line) => line.trim());
  const index = lines.findIndex((line) => !/^(\w[\w.-]*)?$/.test(line));
  if (index >= 0) {
    throw new Failure(
      `Line ${index + 1} of standard input, ${quote(lines[index])}, is not a stack's name. ` +
        "Give it the output of nsjoin expired --cluster --stacks. Nothing was removed.",
    );
  }
  return [...new Set(lines.filter(Boolean))];
}

function prefixOf({ prefix }: PreviewOptions): string {
  if (prefix === "") throw new Failure("--prefix is empty. It is what tells preview stacks from the others.");
  return prefix;
}
