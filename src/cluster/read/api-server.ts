import { Failure } from "../../failure.ts";
import { waitingForApiServer } from "../../stack/manifests/egress.ts";
import type { EgressDestination, Stack } from "../../stack/model/stack.ts";
import { type Client, hasStatus } from "../client/client.ts";

const ENDPOINTS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";

interface EndpointSlice {
  readonly endpoints?: { readonly addresses: string[] }[] | null;
  readonly ports?: { readonly port: number }[] | null;
}

/** Fills in the API server's addresses, if the stack needs them and does not state them. */
export async function withApiServer(stack: Stack, client: Client): Promise<Stack> {
  return waitingForApiServer(stack).length > 0 ? { ...stack, apiServer: await readApiServer(client) } : stack;
}

/** Policies see a connection after the Service has been translated, so they need the addresses behind it. */
async function readApiServer(client: Client): Promise<EgressDestination> {
  const wayOut =
    "egress.apiServer needs the API server's addresses. List them under nsjoin:apiServer: { cidrs, ports }";
  const slice = await client.get<EndpointSlice>(ENDPOINTS).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
    throw new Failure(`${wayOut}, or ask for the right to get the EndpointSlice default/kubernetes.`);
  });
  const addresses = slice?.endpoints?.flatMap(({ addresses }) => addresses) ?? [];
  if (addresses.length === 0 || !slice?.ports?.length) {
    throw new Failure(`${wayOut}, since the EndpointSlice default/kubernetes has none.`);
  }
  return {
    cidrs: addresses.toSorted().map((address) => `${address}/${address.includes(":") ? 128 : 32}`),
    ports: slice.ports.map(({ port }) => ({ protocol: "TCP", first: port, last: port })),
  };
}
