import { dump } from "js-yaml";
import type { NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { append } from "../../multimap.ts";
import { connectionsAllowedBy } from "../../reach/connections/allowed-connections.ts";
import { connectionsInWords } from "../../reach/connections/connection-words.ts";
import { policyOpenings } from "../../reach/evaluator/openings.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { advertisedConsent } from "../../stack/model/consent.ts";
import { advertisedGates, gateLabel } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import { printable } from "../../wording.ts";
import type { Causes } from "./causes.ts";
import type { GateEntry, Joiner } from "./contents.ts";

/** The gates that a snapshot's namespaces advertise, in order. */
export function gateCatalogue(snapshot: Snapshot, causes: Causes): GateEntry[] {
  const objects = [...snapshot.namespaces.keys()].sort().flatMap((name) => snapshot.namespaces.get(name)?.object ?? []);
  const policies = new Map(snapshot.policies.map((policy) => [namespacedName(policy), policy]));
  const joiners = new Map<string, Joiner[]>();
  for (const namespace of objects) {
    const { name, labels } = namespace.metadata;
    for (const gate of joinedGates({ namespace })) {
      const label = gateLabel(gate.target, gate.gate);
      append(joiners, label, { name, direction: labels?.[label] ?? "", cause: causes.join(namespace, gate) });
    }
  }
  return objects.flatMap(({ metadata: { name: target, annotations } }) =>
    advertisedGates(annotations).map((gate): GateEntry => {
      const policy = policies.get(`${target}/${gatePolicyName(gate)}`);
      const declared = causes.declared(target)?.gates.find(({ name }) => name === gate);
      const { allow, deny = [] } = advertisedConsent(annotations, gate);
      const yaml = (value: object, flowLevel: number) => dump(value, { flowLevel, lineWidth: -1 });
      return {
        target,
        gate,
        description: declared?.description && printable(declared.description),
        admits: policy && admitsInWords(policy),
        consent: { allow, deny: [...new Set([...(declared?.deny ?? deniedNames(policy)), ...deny])] },
        where: causes.line(target, ["gates", gate], gatePolicyName(gate)),
        joiners: joiners.get(gateLabel(target, gate)) ?? [],
        paste: {
          join: yaml({ joins: [{ to: `${target}/${gate}`, reason: "Say why you need it" }] }, -1),
          external: yaml({ "nsjoin:external": [target] }, 1),
        },
      };
    }),
  );
}

function admitsInWords(gate: NetworkPolicy): string {
  return connectionsInWords(policyOpenings(gate, "Ingress").flatMap((it) => connectionsAllowedBy(it, "Ingress"))).join(
    "; ",
  );
}

function deniedNames(gate: NetworkPolicy | undefined): string[] {
  return requirements(gate?.spec.ingress?.[0]?.from?.[0]?.namespaceSelector).flatMap(
    ({ key, operator, values = [] }) => (key === NAME_LABEL && operator === "NotIn" ? values : []),
  );
}
