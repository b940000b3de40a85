import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Failure, orFailure } from "../../failure.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { type ProjectFiles, PulumiProject, projectIn } from "../../stack/config/project.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { caveatOn, Where } from "./review.ts";
import { pulumiChanges, type Versions } from "./settings/declared.ts";

/** No pull request has the number 0, and the name still matches the patterns that are written for previews. */
const STAND_IN = "pr-0";

/** A stack, or a preview template, at two times. */
export interface Revision extends Versions {
  /** Whether the change leaves that template as it is. Its previews can still gain access, or be refused. */
  readonly isUnedited?: boolean;
  readonly caveats?: readonly Caveat[];
}

/** The models of both sides. A stack that does not exist has no namespaces. */
export function models({ before, after }: Revision): { before: Stack; after: Stack } {
  const absent = stackModel((after ?? before)?.stack.owner ?? "", {});
  return { before: before?.stack ?? absent, after: after?.stack ?? absent };
}

/** Reads a stack from two versions of its project. It may be missing from either one. */
export function readRevision(base: ProjectFiles, current: ProjectFiles, name: string): Revision {
  const project = new PulumiProject(current);
  const after = project.stackFile(name) && loadStack(current, name);
  const before = loadEarlier(base, name);
  if (!before && !after) throw project.noSuchStack(name);

  const caveats: Caveat[] = [];
  const note = (message: string, subject = name) => caveats.push(...caveatOn([subject], message));
  if (!before) note("This stack is new, so all of it is shown");
  if (!after) note("This stack's file is gone. Shown is what pulumi destroy does, and until that runs nothing changes");
  if (before && after && before.context !== after.context) {
    note(
      "The context changes. Both are taken to lead to one cluster",
      `${name}: ${before.context} to ${after.context}`,
    );
  }
  const kept = new Set(after?.config.expect?.map((entry) => JSON.stringify(entry)));
  for (const entry of (after && before?.config.expect) ?? []) {
    if (!kept.has(JSON.stringify(entry)))
      note("An expectation is removed or changed", `${entry.from} ${entry.reach} reaches ${entry.to}`);
  }
  return {
    before,
    after,
    caveats,
    pulumiChanges: before && after && pulumiChanges(new PulumiProject(base), project, name),
  };
}

export function environmentCaveats(stacks: readonly LoadedStack[]): Caveat[] {
  const subjects = [...new Set(stacks.flatMap(({ environments }) => environments))];
  return caveatOn(subjects, "Config from this ESC environment is not read. nsjoin diff --preview shows it");
}

function loadEarlier(base: ProjectFiles, name: string): LoadedStack | undefined {
  const loaded = orFailure(() => projectIn(base)?.stackFile(name) && loadStack(base, name));
  if (!(loaded instanceof Failure)) return loaded;
  throw new Failure(`Cannot read the stack to compare with, in ${base.where}:\n${loaded.message}`);
}

/** The `*.template.yaml` files beside the stack files, each as the stack that it made in `base` and makes now. */
export function templateRevisions(base: ProjectFiles, current: ProjectFiles): Revision[] {
  const paths = [base, current].flatMap((files) => {
    const folder = projectIn(files)?.stackFolder;
    return folder === undefined ? [] : files.glob(posix.join(folder, "*.template.{yaml,yml}"));
  });
  return [...new Set(paths)].flatMap((template): Revision[] => {
    const [was, is] = [filledIn(base, template), filledIn(current, template)];
    const caveats = [
      was?.fault && `The earlier version of this template makes no valid stack`,
      is?.fault && `This template makes no valid stack. Run nsjoin new-stack to see why`,
    ].flatMap((message) => (message ? caveatOn([template], message) : []));
    if (caveats.length > 0) {
      if (base.read(template) === current.read(template) && was?.fault) return [];
      const state = (side: typeof was) => (side ? [side.fault ? "not valid" : "valid"] : []);
      const change = {
        key: "the whole file",
        before: state(was),
        after: state(is),
        where: new Where({ file: template }),
      };
      return [{ template, after: is?.loaded, caveats, pulumiChanges: [change] }];
    }
    const [earlier, later] = [was && projectIn(was.files), is && projectIn(is.files)];
    const ofPulumi = earlier && later ? pulumiChanges(earlier, later, STAND_IN) : [];
    const ownChanges = ofPulumi.flatMap(({ key, before, after, where }) =>
      where?.file.includes(`Pulumi.${STAND_IN}.`)
        ? { key, before, after, where: new Where({ file: template, line: where.line }, [], where.isEarlier) }
        : [],
    );
    const [before, after] = [was?.loaded, is?.loaded];
    const ownConfig = (loaded: LoadedStack | undefined) => loaded && { ...loaded.config, profiles: undefined };
    if (ownChanges.length === 0 && isDeepStrictEqual(ownConfig(before), ownConfig(after))) {
      return [{ template, before, after, isUnedited: true }];
    }
    return [{ template, before, after, pulumiChanges: ownChanges, caveats: standInCaveat({ template }) }];
  });
}

export function standInCaveat({ template = "" }: Revision): Caveat[] {
  return caveatOn([template], `${STAND_IN} stands for each preview that is made from this template`);
}

/** The template is filled in as text, where `new-stack` parses it first, so that every key keeps its line. */
function filledIn(
  project: ProjectFiles,
  template: string,
): { files: ProjectFiles; loaded?: LoadedStack; fault?: true } | undefined {
  const text = project.read(template)?.replaceAll("{{name}}", STAND_IN).replaceAll("{{branch}}", "branch");
  const file = projectIn(project)?.stackPath(STAND_IN);
  if (text === undefined) return undefined;
  const files = { ...project, read: (path: string) => (path === file ? text : project.read(path)) };
  const loaded = orFailure(() => loadStack(files, STAND_IN));
  if (loaded instanceof Failure) return { files, fault: true };
  const locate: LoadedStack["locate"] = (path) => {
    const place = loaded.locate(path);
    return place.file === file ? { ...place, file: template } : place;
  };
  return { files, loaded: { ...loaded, locate } };
}
