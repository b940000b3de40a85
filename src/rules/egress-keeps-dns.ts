import ipaddr from "ipaddr.js";
import type { EgressRule, LabelSelector, NetworkPolicy, Peer } from "../kube/objects.ts";
import { policyTypes } from "../kube/policy-spec.ts";
import { matches, NAME_LABEL, requirements } from "../kube/selector.ts";
import { DNS } from "../stack/manifests/egress.ts";
import { rule } from "./catalogue.ts";
import type { NamespaceRule } from "./rule.ts";

export const egressKeepsDns: NamespaceRule = {
  ...rule("egress-keeps-dns"),
  check(_namespace, policies) {
    const restricting = policies.filter(({ spec }) => policyTypes(spec).includes("Egress"));
    const allowing = restricting.filter(({ spec }) => spec.egress?.some(reachesDns));
    return restricting
      .filter((policy) => !isDeliberate(policy))
      .filter(({ spec }) => !allowing.some((other) => covers(other.spec.podSelector, spec.podSelector)))
      .map(({ metadata: { name } }) => ({
        name,
        message: "It restricts egress, and no policy lets the same pods out to DNS. egress: restricted does.",
      }));
  },
};

/** A policy that picks some pods and allows them nothing means to cut them off. */
function isDeliberate({ spec }: NetworkPolicy): boolean {
  return !spec.egress?.length && requirements(spec.podSelector).length > 0;
}

/** Whether `wide` selects every pod that `narrow` does, because it asks for nothing more. */
function covers(wide: LabelSelector | undefined, narrow: LabelSelector | undefined): boolean {
  const text = (selector: LabelSelector | undefined) =>
    requirements(selector).map(({ key, operator, values }) => `${key} ${operator} ${values?.toSorted()}`);
  const asked = text(narrow);
  return text(wide).every((requirement) => asked.includes(requirement));
}

function reachesDns({ to, ports }: EgressRule): boolean {
  return Object.values(DNS).some((dns) => {
    const onPort =
      !ports?.length ||
      ports.some(({ protocol, port, endPort }) => {
        if (protocol !== "UDP") return false;
        return typeof port === "number" ? port <= dns.port && dns.port <= (endPort ?? port) : (port ?? "dns") === "dns";
      });
    const isDns = ({ namespaceSelector, podSelector, ipBlock }: Peer) =>
      ipBlock
        ? // The resolver's address is unknown here, so a block counts if it is everything or its rule names the port.
          Boolean(ports?.length) || (ipaddr.isValidCIDR(ipBlock.cidr) && ipaddr.parseCIDR(ipBlock.cidr)[1] === 0)
        : namespaceSelector &&
          matches(namespaceSelector, { [NAME_LABEL]: dns.namespace }) &&
          matches(podSelector, dns.pods);
    return onPort && (!to?.length || to.some(isDns));
  });
}
