import type { IngressRule, NetworkPolicy } from "../kube/objects.ts";
import { requirements, selectorKey } from "../kube/selector.ts";
import { MAX_PORT, PROTOCOLS, portSet } from "../reach/connections/ports.ts";

/** The size of 1024-65535, the widest range that real protocols ask for. More ports than that are not a list. */
export const MOST_LISTED_PORTS = MAX_PORT - 1023;

/** Whether a rule admits sources that are not picked by a selector: anyone, or an address block. */
export function admitsAddresses({ from }: IngressRule): boolean {
  return !from?.length || from.some(({ ipBlock }) => ipBlock);
}

/** Whether rules, taken together, name their ports and leave a real part of each protocol closed. */
export function listsPorts(rules: readonly IngressRule[]): boolean {
  if (!rules.every(({ ports }) => ports?.length && ports.every(({ port }) => port))) return false;
  const open = portSet(
    rules
      .flatMap(({ ports }) => ports ?? [])
      .flatMap(({ protocol = "TCP", port, endPort }) =>
        typeof port === "number" ? [{ protocol, first: port, last: endPort ?? port }] : [],
      ),
  );
  const size = (protocol: string) =>
    open.reduce((sum, range) => sum + (range.protocol === protocol ? range.last - range.first + 1 : 0), 0);
  return PROTOCOLS.every((protocol) => size(protocol) <= MOST_LISTED_PORTS);
}

/** Whether a rule's ranges are one part of every port, of which other rules for the same pods hold the rest. */
export function isPartOfEveryPort(rule: IngressRule, policy: NetworkPolicy, others: readonly NetworkPolicy[]): boolean {
  if (!rule.ports?.some(({ endPort }) => endPort)) return false;
  const pods = selectorKey(policy.spec.podSelector);
  const overlaps = ({ spec: { podSelector } }: NetworkPolicy) =>
    requirements(podSelector).length === 0 || selectorKey(podSelector) === pods;
  const parts = [policy, ...others.filter(overlaps)]
    .flatMap(({ spec }) => spec.ingress ?? [])
    .filter((other) => admitsAddresses(other) && listsPorts([other]));
  return !listsPorts(parts);
}
