import { waitingForApiServer } from "../../stack/manifests/egress.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { onePort, portSet } from "../connections/ports.ts";
import { EVERY_PORT, inNamespace } from "../evaluator/openings.ts";
import { apiServerEnd } from "../evaluator/outside.ts";
import { NETWORK_POLICY_ORDER, NETWORK_POLICY_TIER, type OrderedPolicy } from "./ordered-policy.ts";
import type { Snapshot } from "./snapshot.ts";

/** The snapshot with what stacks say of the API server: where it listens, and which namespaces may go out to it. */
export function withStacksApiServer(snapshot: Snapshot, stacks: readonly Stack[]): Snapshot {
  const stated = stacks.find(({ apiServer }) => apiServer)?.apiServer;
  const apiServer =
    snapshot.apiServer ??
    (stated && {
      addresses: stated.cidrs.map((cidr) => cidr.replace(/\/.*/, "")),
      ports: stated.ports?.flatMap((port) => ("first" in port ? [port.first] : [])) ?? [],
    });
  return withApiServerEgress({ ...snapshot, apiServer }, stacks.flatMap(waitingForApiServer));
}

/** `up` looks up the addresses for `egress.apiServer`. Until then, this rule stands for the one that `up` will write. */
export function withApiServerEgress(snapshot: Snapshot, namespaces: readonly string[]): Snapshot {
  const ranges = snapshot.apiServer?.ports.flatMap((port) => onePort("TCP", port));
  const rule = {
    place: "egress.apiServer",
    action: "allow",
    // That rule has address blocks, and on Cilium these match the API server only if it runs outside the cluster.
    peers: snapshot.plugin === "cilium" ? ciliumPeers(snapshot) : [{ outside: ["apiServer" as const] }],
    ...(ranges ? { ports: portSet(ranges), namedPorts: [] } : EVERY_PORT),
  } as const;
  const policies = namespaces.map(
    (name): OrderedPolicy => ({
      kind: "Namespace",
      name,
      tier: NETWORK_POLICY_TIER,
      order: NETWORK_POLICY_ORDER,
      subjects: [{ namespaces: inNamespace(name), pods: [] }],
      isolates: [],
      rules: { Ingress: [], Egress: [rule] },
    }),
  );
  return { ...snapshot, otherPolicies: [...snapshot.otherPolicies, ...policies] };
}

function ciliumPeers(snapshot: Snapshot) {
  const { kinds, either } = apiServerEnd(snapshot);
  const doubt = either && "becomes address blocks, which Cilium does not match if the API server runs on nodes";
  return kinds.includes("node") ? [] : [{ outside: ["apiServer" as const], doubt }];
}
