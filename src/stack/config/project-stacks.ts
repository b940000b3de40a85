import { Failure, orFailure } from "../../failure.ts";
import { remembered } from "../../remembered.ts";
import type { Stack } from "../model/stack.ts";
import { type LoadedStack, loadStack } from "./load.ts";
import { type ProjectFiles, PulumiProject } from "./project.ts";

/** The stacks of one Pulumi project, each of which is read at most once. */
export class ProjectStacks {
  readonly #files: ProjectFiles;
  readonly #loaded = new Map<string, LoadedStack | Failure>();

  constructor(files: ProjectFiles) {
    this.#files = files;
  }

  load(name: string): LoadedStack {
    const loaded = this.tryLoad(name);
    if (loaded instanceof Failure) throw loaded;
    return loaded;
  }

  tryLoad(name: string): LoadedStack | Failure {
    return remembered(this.#loaded, name, () => orFailure(() => loadStack(this.#files, name)));
  }

  /**
   * The other stacks that apply to a stack's cluster. An invalid stack is left out, since its own check reports it.
   * So are a hub's stacks, whose context does not say which clusters they reach.
   */
  beside({ name, context, stack }: LoadedStack): Stack[] {
    if (stack.hub) return [];
    return new PulumiProject(this.#files)
      .stackNames()
      .filter((other) => other !== name)
      .map((other) => this.tryLoad(other))
      .flatMap((other) =>
        other instanceof Failure || other.context !== context || other.stack.hub ? [] : other.stack,
      );
  }
}
