import { Failure } from "../../failure.ts";
import type { CommonOptions } from "../command.ts";

/** The options of the jobs that work on pull requests' stacks. */
export interface PreviewOptions extends CommonOptions {
  readonly prefix: string;
  readonly org?: string;
}

export function prefixOf({ prefix }: PreviewOptions): string {
  if (prefix === "") throw new Failure("--prefix is empty. It is what tells preview stacks from the others.");
  return prefix;
}
