import { labelSelector } from "./policy-schema.ts";
import { filledList, mapOf, object, oneOf, textWhere } from "./shapes.ts";
import { labelKey, labelValue, name } from "./values.ts";

export const cluster = object({
  name: textWhere(
    (value) => !/^[^\p{C}]{1,253}$/u.test(value) && "is not a cluster's name: use 1 to 253 printable characters.",
  ).describe("What the cluster is called in reports."),
  labels: mapOf(labelKey, labelValue).optional().describe("What placement and enforceOn select by. Default: none."),
});

export const enforcement = object({
  mode: oneOf("inform", "enforce").describe("Whether the rules warn or refuse."),
  placement: labelSelector.optional().describe("The clusters on which the rules apply. Default: all."),
  enforceOn: labelSelector.optional().describe("Those of the placed clusters that enforce, whatever the mode."),
});

export const hub = object({
  namespace: name.describe("The hub's namespace for the Policy and its placement."),
  clusterSets: filledList(name, "Name the ManagedClusterSets to choose clusters from.").describe(
    "The ManagedClusterSets to choose clusters from.",
  ),
});
