import { Failure } from "../../failure.ts";
import { previewName } from "../../stack/config/stack-template.ts";
import { quote } from "../../wording.ts";
import { type CommonOptions, print } from "../command.ts";
import { newStack } from "../new-stack.ts";
import { Pulumi } from "./pulumi.ts";

type StackOptions = CommonOptions & { readonly stack: string };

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
  const pulumi = new Pulumi(options.cwd, options.org);
  if (!(await pulumi.stacks()).includes(stack)) await pulumi.create(stack, options.secretsProvider);
  await pulumi.withPack("up", stack, ["--yes", "--skip-preview"]);
}

export async function close(source: string, options: PreviewOptions): Promise<void> {
  const stack = previewName(prefixOf(options), source);
  const pulumi = new Pulumi(options.cwd, options.org);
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

/** The options of the jobs that work on pull requests' stacks. */
export interface PreviewOptions extends CommonOptions {
  readonly prefix: string;
  readonly org?: string;
}

export function prefixOf({ prefix }: PreviewOptions): string {
  if (prefix === "") throw new Failure("--prefix is empty. It is what tells preview stacks from the others.");
  return prefix;
}
