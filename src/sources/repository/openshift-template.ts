import { z } from "zod";
import { Failure } from "../../failure.ts";
import { groupOf } from "../../kube/kinds.ts";
import { printable, shellWord } from "../../wording.ts";

const template = z.object({
  parameters: z.array(z.object({ name: z.string(), value: z.coerce.string().nullish() })).nullish(),
  objects: z.array(z.looseObject({ kind: z.string(), metadata: z.looseObject({}).optional() })).nullish(),
  labels: z.record(z.string(), z.string()).nullish(),
});

/** The fields of any object, beside the whole of a policy, that decide who reaches whom. */
const TELLING_FIELDS = ["metadata", "selector", "ports"];

export function isTemplate(apiVersion: string, kind: string): boolean {
  return kind === "Template" && ["", "template.openshift.io"].includes(groupOf(apiVersion));
}

/** The objects of an OpenShift Template, as `oc process` gives them when no parameter is passed. */
export function processTemplate(document: unknown, place: string, file: string): unknown[] {
  const refusal = (why: string) =>
    new Failure(
      printable(
        `${place}\n  ${why}\n  Give its output instead: oc process --local -f ${shellWord(file)} -p NAME=VALUE | nsjoin … --files -`,
      ),
    );
  const { data } = template.safeParse(document);
  if (!data) throw refusal("The parameters or objects of this Template are malformed.");
  const values = new Map(data.parameters?.map(({ name, value }) => [name, value]));

  const fillText = (text: string, matters: boolean) =>
    text.replace(/\$\{\{(\w+)\}\}|\$\{(\w+)\}/g, (whole, typed, plain) => {
      const name = typed ?? plain;
      if (!values.has(name)) return whole;
      const value = values.get(name);
      if (!value && matters) throw refusal(`The parameter ${name} of this Template has no value.`);
      return value ?? "";
    });
  const fill = (value: unknown, matters: boolean): unknown => {
    if (typeof value === "string") {
      const filled = fillText(value, matters);
      return /^\$\{\{\w+\}\}$/.test(value) ? jsonOrText(filled) : filled;
    }
    if (Array.isArray(value)) return value.map((item) => fill(item, matters));
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [
        fillText(key, matters),
        fill(inner, key !== "annotations" && (matters || TELLING_FIELDS.includes(key))),
      ]),
    );
  };
  return (data.objects ?? []).map((object) => {
    const labels = { ...(object.metadata?.labels as object | undefined), ...data.labels };
    return fill({ ...object, metadata: { ...object.metadata, labels } }, object.kind.endsWith("Policy"));
  });
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
