import { Failure } from "../../failure.ts";
import { projectEntries, stackEntries } from "../../stack/config/entries.ts";
import { type LoadedStack, loadStackSettings } from "../../stack/config/load.ts";
import { type ProjectFiles, type PulumiProject, projectIn } from "../../stack/config/project.ts";
import { quote } from "../../wording.ts";

/** The kubeconfig context that a stack names. It is read alone, so that a fault elsewhere cannot delay a revocation. */
export function contextOf(project: PulumiProject, stack: string): string | undefined {
  const file = project.stackFile(stack);
  if (!file) throw project.noSuchStack(stack);
  const context = new Map([...projectEntries(project), ...stackEntries(file, project)]).get("kubernetes:context");
  return context && String(context.value);
}

/**
 * The stacks whose expectations bind a grant: those of its context, and the `owners` of its two namespaces, for which
 * the caller's kubeconfig may have another context name.
 */
export function bindingStacks(files: ProjectFiles, context: string, owners: readonly string[]): LoadedStack[] {
  const project = projectIn(files);
  const names = project
    ?.stackNames()
    .filter((name) => owners.includes(`${project.name}/${name}`) || contextOf(project, name) === context);
  if (!names?.length) {
    throw new Failure(
      `A grant must obey the stacks' never expectations, and ${files.where} has no stack for the context ${quote(context)}. ` +
        "Name the Pulumi project's folder with --cwd or, if its files are out of reach, add --skip-expectations.",
    );
  }
  return names.map((name) => loadStackSettings(files, name));
}
