import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import { rule } from "./catalogue.ts";
import type { PolicyRule } from "./rule.ts";

const FORGEABLE = /^(name|networking\/name)$/;

export const noForgeableSelector = {
  ...rule("no-forgeable-selector"),
  check({ spec }) {
    const peers = [
      ...(spec.ingress ?? []).flatMap(({ from }) => from ?? []),
      ...(spec.egress ?? []).flatMap(({ to }) => to ?? []),
    ];
    const keys = peers
      .filter(({ namespaceSelector }) => !pinnedValues(namespaceSelector, NAME_LABEL))
      .flatMap(({ namespaceSelector }) => requirements(namespaceSelector).map(({ key }) => key))
      .filter((key) => FORGEABLE.test(key));
    return [...new Set(keys)].map(
      (key) =>
        `It selects namespaces by the label "${key}", which any namespace can give itself. Select by ${NAME_LABEL}.`,
    );
  },
} satisfies PolicyRule;
