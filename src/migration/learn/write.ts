import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import { merged } from "../../reach/advice/merge.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { type ProjectFiles, PulumiProject } from "../../stack/config/project.ts";
import { PREFIX } from "../../stack/config/secrets.ts";
import { isMap } from "../../stack/config/shapes.ts";
import { stackManifests } from "../../stack/manifests/stack.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { sharedFileTest } from "../shared-files.ts";
import { withAdditions } from "../yaml-edit.ts";
import type { Learned } from "./plan.ts";

/**
 * The new text of each file that the additions change. `readExactly` gives a file's text with its byte-order mark.
 * A file that other stacks read is never changed: a namespace that it declares gets an overlay in the stack's own file.
 */
export function editedFiles(
  files: ProjectFiles,
  loaded: LoadedStack,
  learned: Learned,
  readExactly: (path: string) => string,
  realPath = (path: string) => path,
): Map<string, string> {
  const project = new PulumiProject(files);
  const stackFile = project.stackPath(loaded.name);
  const written = project.stackFile(loaded.name)?.value;
  const ownKeys = Object.keys(isMap(written) && isMap(written.config) ? written.config : {});
  // A Pulumi project that is called nsjoin may leave the prefix out.
  const spelling = (key: string) => (project.name === "nsjoin" && ownKeys.includes(key) ? key : PREFIX + key);
  const isShared = sharedFileTest(project, loaded.name, realPath);
  const { namespaces = {}, ...stackKeys } = learned.additions;

  const byFile = new Map<string, Record<string, unknown>>();
  const inStackFile: Record<string, unknown> = {};
  for (const [name, keys] of Object.entries(namespaces)) {
    const { file } = loaded.locate(["namespaces", name]);
    if (file === project.file.path)
      throw new Failure(`"${name}" is declared in ${file}, which every stack reads. Move it to an included file.`);
    if (file === stackFile) inStackFile[name] = keys;
    else if (isShared(file)) inStackFile[name] = { overlay: true, ...keys };
    else byFile.set(file, Object.assign(byFile.get(file) ?? {}, { [name]: keys }));
  }
  const config = Object.entries(stackKeys).map(([key, value]) => {
    // A key in the stack's file replaces the one in Pulumi.yaml, so it has to repeat that one.
    const inherited = ownKeys.includes(spelling(key)) ? {} : { [key]: Reflect.get(loaded.config, key) };
    return [spelling(key), merged(inherited, { [key]: value })[key]];
  });
  if (Object.keys(inStackFile).length > 0) config.push([spelling("namespaces"), inStackFile]);
  if (config.length > 0) byFile.set(stackFile, { config: Object.fromEntries(config) });

  const edited = new Map([...byFile].map(([path, additions]) => [path, withAdditions(readExactly(path), additions)]));
  const read = (path: string) => edited.get(path)?.replace(/^\uFEFF/, "") ?? files.read(path);
  if (!sameObjects(loadStack({ ...files, read }, loaded.name).stack, learned.stack)) {
    throw new Failure(
      "The edited files would not say what was proposed. Nothing was written. Add the proposal by hand.",
    );
  }
  return edited;
}

function sameObjects(a: Stack, b: Stack): boolean {
  const [first = [], second = []] = [a, b].map((stack) =>
    stackManifests({ ...stack, namespaces: stack.namespaces.map((namespace) => ({ ...namespace, isolate: true })) }),
  );
  return (
    first.length === second.length &&
    first.every((object, index) => {
      const other = second[index];
      if (object.kind !== "NetworkPolicy" || other?.kind !== "NetworkPolicy") return isDeepStrictEqual(object, other);
      return isDeepStrictEqual(object.metadata, other.metadata) && sameSpec(object.spec, other.spec);
    })
  );
}
