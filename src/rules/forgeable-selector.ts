import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import type { PolicyRule } from "./rule.ts";

const FORGEABLE = /^(name|networking\/name)$/;

export const noForgeableSelector = {
  name: "no-forgeable-selector",
  description: `Namespaces are selected by ${NAME_LABEL}, which nobody can forge, and never by a name label.`,
  severity: "error",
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
