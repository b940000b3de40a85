import type { EgressRule, Labels, PolicySpec } from "../../kube/objects.ts";
import { namespaceNamed } from "../../kube/selector.ts";
import { egressPolicyName, RESTRICT_EGRESS } from "../model/names.ts";
import type { Egress, EgressDestination, Platform, PolicySettings, Stack } from "../model/stack.ts";
import { addressBlocks, GLOBAL_PEER, groupedByPods, portsField } from "./policy.ts";

/** Where each platform's DNS pods run. Policies see the pod's port, which on OpenShift is not the Service's. */
export const DNS: Record<Platform, { namespace: string; pods: Labels; port: number }> = {
  kubernetes: { namespace: "kube-system", pods: { "k8s-app": "kube-dns" }, port: 53 },
  openshift: {
    namespace: "openshift-dns",
    pods: { "dns.operator.openshift.io/daemonset-dns": "default" },
    port: 5353,
  },
};

/** The specs that restrict a namespace's egress, by name: one for every pod, and one more for each choice of pods. */
export function egressSpecs(
  egress: Egress,
  { platform, dnsCidrs, apiServer }: PolicySettings,
): Record<string, PolicySpec> {
  if (egress.kind === "open") return {};
  const { namespace, pods, port } = DNS[platform];
  const forEveryPod: EgressRule[] = [
    { to: [{ podSelector: {} }, GLOBAL_PEER, ...addressBlocks(egress)] },
    dnsRule([{ namespaceSelector: namespaceNamed(namespace), podSelector: { matchLabels: pods } }], port),
    ...(dnsCidrs.length > 0 ? [dnsRule(addressBlocks({ cidrs: dnsCidrs }), 53)] : []),
    ...(egress.apiServer && apiServer ? [destinationRule(apiServer)] : []),
    ...egress.to.filter(({ pods }) => !pods).map(destinationRule),
  ];
  const forSomePods = groupedByPods(egress.to.filter(({ pods }) => pods)).map(({ podSelector, entries }) => [
    egressPolicyName(podSelector),
    { podSelector, policyTypes: ["Egress"], egress: entries.map(destinationRule) },
  ]);
  return {
    [RESTRICT_EGRESS]: { podSelector: {}, policyTypes: ["Egress"], egress: forEveryPod },
    ...Object.fromEntries(forSomePods),
  };
}

function dnsRule(to: EgressRule["to"], port: number): EgressRule {
  return {
    to,
    ports: [
      { protocol: "UDP", port },
      { protocol: "TCP", port },
    ],
  };
}

function destinationRule(destination: EgressDestination): EgressRule {
  return { to: addressBlocks(destination), ...portsField(destination.ports) };
}

/** The namespaces whose `egress.apiServer` opens nothing until the cluster has said where its API server listens. */
export function waitingForApiServer({ apiServer, namespaces, profiles, projects }: Stack): string[] {
  // A previews project's confinement spells out the egress of the profile that it requires.
  const required = profiles.filter(({ name }) => projects.some(({ profile }) => profile === name));
  const users = [...namespaces, ...required].filter(({ egress }) => egress.kind === "restricted" && egress.apiServer);
  return apiServer ? [] : users.map(({ name }) => name);
}
