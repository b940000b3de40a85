import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import { Failure } from "../failure.ts";

export const MAX_DEPTH = 100;
/** How many values aliases may add to a file, beyond one for each of its characters. */
export const MAX_ALIASED_VALUES = 1_000_000;

const schema = CORE_SCHEMA.withTags(mergeTag);

/** The documents of a YAML or JSON file, with null for an empty one. */
export function parseDocuments(text: string, file: string): unknown[] {
  const documents = parseJson(text) ?? parseYaml(text, file);
  checkExtent(documents, text.length + MAX_ALIASED_VALUES, file);
  return documents;
}

/** JSON is also YAML, but this is far quicker. Text that fails here gets its line and column from the YAML parser. */
function parseJson(text: string): unknown[] | undefined {
  try {
    return [JSON.parse(text)];
  } catch {
    return undefined;
  }
}

function parseYaml(text: string, file: string): unknown[] {
  try {
    return loadAll(text, { schema, maxDepth: MAX_DEPTH + 1, maxTotalMergeKeys: MAX_ALIASED_VALUES });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = error.mark ? `${file}:${error.mark.line + 1}:${error.mark.column + 1}` : file;
    if (error.reason.includes("maxDepth")) throw tooDeep(place);
    const hint = error.reason.includes("duplicated") ? " Is a --- missing between two documents?" : "";
    throw new Failure(`${place}\n  Not valid YAML or JSON: ${error.reason}.${hint}`);
  }
}

/** The parser shares what an alias names, so a small file can stand for a huge or endless tree. */
function checkExtent(documents: unknown[], budget: number, file: string): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > budget) {
      throw new Failure(`${file}\n  Its YAML aliases expand to more than the limit of ${MAX_ALIASED_VALUES} values.`);
    }
    if (typeof value !== "object" || value === null) return;
    if (depth > MAX_DEPTH) throw tooDeep(file);
    for (const child of Object.values(value)) visit(child, depth + 1);
  };
  visit(documents, 0);
}

function tooDeep(place: string): Failure {
  return new Failure(`${place}\n  Nested deeper than the limit of ${MAX_DEPTH} levels.`);
}
