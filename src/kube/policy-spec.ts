import type { Peer, PolicyPort, PolicySpec, PolicyType } from "./objects.ts";
import { selectorKey } from "./selector.ts";

/** The directions that a policy isolates, with the API server's default for a policy that names none. */
export function policyTypes(spec: PolicySpec): PolicyType[] {
  if (spec.policyTypes?.length) return spec.policyTypes;
  return spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"];
}

/** Whether two specs say the same, whatever their order and whichever defaults they spell out. */
export function sameSpec(a: PolicySpec, b: PolicySpec): boolean {
  return canonicalText(a) === canonicalText(b);
}

/** By a spec's own JSON. A large cluster has thousands of copies of a few specs. */
const canonicalTexts = new Map<string, string>();

function canonicalText(spec: PolicySpec): string {
  const written = JSON.stringify(spec);
  const text = canonicalTexts.get(written) ?? JSON.stringify(canonical(spec));
  canonicalTexts.set(written, text);
  return text;
}

function canonical(spec: PolicySpec) {
  return {
    pods: canonicalSelector(spec.podSelector ?? {}),
    types: unordered(policyTypes(spec)),
    ingress: unordered(spec.ingress?.map(({ from, ports }) => canonicalRule(from, ports))),
    egress: unordered(spec.egress?.map(({ to, ports }) => canonicalRule(to, ports))),
  };
}

function canonicalRule(peers: Peer[] | undefined, ports: PolicyPort[] | undefined) {
  return [
    unordered(
      peers?.map(({ namespaceSelector, podSelector, ipBlock }) => [
        canonicalSelector(namespaceSelector),
        canonicalSelector(podSelector),
        ipBlock && [ipBlock.cidr, unordered(ipBlock.except)],
      ]),
    ),
    unordered(ports?.map(({ protocol, port, endPort }) => [protocol ?? "TCP", port, endPort])),
  ];
}

function canonicalSelector(selector: Peer["podSelector"]) {
  return selector && selectorKey(selector);
}

function unordered(items: unknown[] | undefined): string[] {
  return (items ?? []).map((item) => JSON.stringify(item)).sort();
}
