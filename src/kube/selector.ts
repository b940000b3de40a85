import type { LabelSelector, Labels, Requirement } from "./objects.ts";

/** The API server sets this label on every namespace and lets nobody change it. */
export const NAME_LABEL = "kubernetes.io/metadata.name";

/** What a label may hold, the empty value included. */
export const LABEL_VALUE = /^([a-z\d]([\w.-]{0,61}[a-z\d])?)?$/i;

/** A selector as one list of requirements, all of which must hold. */
export function requirements(selector: LabelSelector | undefined): Requirement[] {
  const all: Requirement[] = [];
  for (const [key, value] of Object.entries(selector?.matchLabels ?? {}))
    all.push({ key, operator: "In", values: [value] });
  return selector?.matchExpressions ? all.concat(selector.matchExpressions) : all;
}

export function satisfies(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
  }
}

export function matches(selector: LabelSelector | undefined, labels: Labels): boolean {
  return requirements(selector).every((requirement) => satisfies(labels, requirement));
}

/** The only values of `key` that a selector can match, or undefined if it does not list them. */
export function pinnedValues(selector: LabelSelector | undefined, key: string): string[] | undefined {
  const onKey = requirements(selector).filter((requirement) => requirement.key === key);
  return onKey
    .find(({ operator }) => operator === "In")
    ?.values?.filter((value) => onKey.every((requirement) => satisfies({ [key]: value }, requirement)));
}

export function namespaceNamed(name: string): LabelSelector {
  return { matchLabels: { [NAME_LABEL]: name } };
}

/** Text that is the same for two selectors with the same requirements, in whatever order and form. */
export function selectorKey(selector: LabelSelector | undefined): string {
  const parts = requirements(selector).map(({ key, operator, values = [] }) => [key, operator, ...values.toSorted()]);
  return JSON.stringify(parts.sort());
}

export type PodsConfig = Labels | LabelSelector;

/** The selector that a `pods` key stands for. */
export function podSelectorOf(pods: PodsConfig): LabelSelector {
  const isLabels = Object.values(pods).every((value) => typeof value === "string");
  return isLabels ? { matchLabels: pods as Labels } : pods;
}
