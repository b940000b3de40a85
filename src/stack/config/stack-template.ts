import { isMap, isScalar, parseDocument, Scalar, visit } from "yaml";
import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";
import { withHash } from "../model/names.ts";
import { namespaceNameFault } from "./values.ts";

/** Leaves a template room to add to the name, as in `{{name}}-workers`. */
const MAX_NAME = 48;

/** The name of a pull request's stack and namespace. Two branches never share one, however alike they read. */
export function previewName(prefix: string, source: string): string {
  if (source.trim() === "") throw new Failure("The branch or number is empty.");
  const slug = source
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  const isNumber = /^[1-9]\d{0,9}$/.test(source);
  const name = isNumber ? prefix + source : withHash(prefix + slug, source, MAX_NAME);
  const fault = namespaceNameFault(name);
  if (fault) throw new Failure(`With the prefix ${quote(prefix)}, the name ${quote(name)} ${fault}`);
  return name;
}

/**
 * Fills in a template's keys and values once it is parsed, so that a branch's name can never become YAML.
 * What an `earlier` version of the file holds beside its config, such as Pulumi's encryption salt, is kept.
 */
export function fillTemplate(template: string, values: Record<string, string>, earlier = ""): string {
  const document = parseDocument(template);
  visit(document, {
    Map(_, map) {
      if (map.items.some(({ key }) => isMap(key))) throw new Failure('A placeholder needs quotes: "{{name}}".');
    },
    Scalar(_, node) {
      if (typeof node.value !== "string" || !node.value.includes("{{")) return;
      node.value = node.value.replace(/\{\{(name|branch)\}\}/g, (_, key: string) => values[key] ?? "");
      node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const { contents } = parseDocument(earlier);
  for (const { key, value } of isMap(contents) ? contents.items : []) {
    if (isScalar(key) && !document.has(key.value)) document.set(key.value, value);
  }
  return document.toString({ lineWidth: 0 });
}
