import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { pulumiChanges } from "./pulumi-settings.ts";
import { projectIn, type Revision } from "./revisions.ts";

/** No pull request has the number 0, and the name still matches the patterns that are written for previews. */
const STAND_IN = "pr-0";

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
    ].flatMap((message) => (message ? [{ kind: "input" as const, message, subjects: [template] }] : []));
    if (caveats.length > 0) {
      if (base.read(template) === current.read(template) && was?.fault) return [];
      const state = (side: typeof was) => (side ? [side.fault ? "not valid" : "valid"] : []);
      const change = { key: "the whole file", before: state(was), after: state(is), where: template };
      return [{ template, after: is?.loaded, caveats, pulumiChanges: [change] }];
    }
    const [earlier, later] = [was && projectIn(was.files), is && projectIn(is.files)];
    const ofPulumi = earlier && later ? pulumiChanges(earlier, later, STAND_IN) : [];
    const ownChanges = ofPulumi.flatMap((change) =>
      change.where?.includes(`Pulumi.${STAND_IN}.`)
        ? { ...change, where: change.where.replace(/[^ ]+(?=:)/, template) }
        : [],
    );
    const [before, after] = [was?.loaded, is?.loaded];
    const ownConfig = (loaded: LoadedStack | undefined) => loaded && { ...loaded.config, profiles: undefined };
    if (ownChanges.length === 0 && isDeepStrictEqual(ownConfig(before), ownConfig(after))) {
      return [{ template, before, after, isUnedited: true }];
    }
    return [
      {
        template,
        before,
        after,
        pulumiChanges: ownChanges,
        caveats: [standInCaveat(template)],
      },
    ];
  });
}

export function standInCaveat(template: string): Caveat {
  const message = `${STAND_IN} stands for each preview that is made from this template`;
  return { kind: "input", message, subjects: [template] };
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
  try {
    const loaded = loadStack(files, STAND_IN);
    const locate: LoadedStack["locate"] = (path) => {
      const place = loaded.locate(path);
      return place.file === file ? { ...place, file: template } : place;
    };
    return { files, loaded: { ...loaded, locate } };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { files, fault: true };
  }
}
