import type { Snapshot } from "../../reach/snapshot.ts";
import { advertisedConsent, checkedConsent, consentFault } from "../../stack/model/consent.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { gateLabel, parseGateLabel } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { finding } from "../catalogue.ts";

/** The joins, live or declared, that their gates do not allow. A gate speaks through its stack, or else its annotation. */
export function consentFindings({ namespaces }: Snapshot, stacks: readonly Stack[]): Finding[] {
  const models = stacks.flatMap((stack) => stack.namespaces);
  const declared = new Map(
    models.flatMap(({ name, gates }) => gates.map((gate) => [gateLabel(name, gate.name), gate])),
  );
  const joins = [
    ...[...namespaces.values()]
      .filter(({ object }) => !object?.metadata.deletionTimestamp)
      .flatMap(({ name, labels }) => Object.keys(labels).map((label) => ({ name, label }))),
    ...models.flatMap(({ name, joins }) =>
      joins
        .filter(({ strategy }) => strategy === "native")
        .map(({ to, gate }) => ({ name, label: gateLabel(to, gate) })),
    ),
  ];
  return joins.flatMap(({ name, label }) => {
    const { target, gate } = parseGateLabel(label) ?? {};
    if (!target || !gate) return [];
    const own = declared.get(label);
    const consent = own
      ? (checkedConsent(own) ?? {})
      : advertisedConsent(namespaces.get(target)?.object?.metadata.annotations, gate);
    const fault = consentFault(name, `${target}/${gate}`, consent);
    return fault ? [finding("join-without-consent", { name }, fault)] : [];
  });
}
