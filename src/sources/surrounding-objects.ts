import { z } from "zod";
import { ENDPOINT_SLICE, ENDPOINTS, isKind, type Kind, LIMIT_KINDS, NODE, SERVICE } from "../kube/kinds.ts";
import type { ResourceLimit } from "../kube/resource-limits.ts";
import type { ClusterNode, Surroundings } from "../reach/snapshot/surroundings.ts";
import { Callers, type LabelledService } from "./callers.ts";
import {
  addressSchema,
  labels,
  listOrNone,
  namedSchema,
  numberOrName,
  portNumber,
  protocol,
  type Read,
  textSchema,
  unsetOr,
} from "./schemas.ts";

/**
 * Collects the objects that say where traffic goes, and quotas and limit ranges. Of two with one name, the later
 * counts.
 */
export class SurroundingObjects {
  readonly #limits = new Map<string, ResourceLimit>();
  readonly #services = new Map<string, LabelledService>();
  readonly #callers = new Callers();
  readonly #nodes = new Map<string, ClusterNode>();
  #apiServer: Surroundings["apiServer"];

  readonly #wantsServices: boolean;

  constructor(wantsServices: boolean) {
    this.#wantsServices = wantsServices;
  }

  /** Ignores an object of any other kind. */
  add(apiVersion: string, kind: string, read: Read): void {
    const is = (...kinds: Kind[]) => kinds.some((known) => isKind(known, apiVersion, kind));
    if (is(...LIMIT_KINDS)) {
      const limit = limitOf(kind, read);
      this.#limits.set(`${kind} ${limit.metadata.namespace}/${limit.metadata.name}`, limit);
    } else if (this.#wantsServices && is(SERVICE)) {
      const service = serviceOf(read);
      this.#services.set(`${service.namespace}/${service.name}`, service);
    } else if (is(NODE)) {
      const { metadata, status } = read(nodeSchema);
      const addresses = status?.addresses.filter(({ type }) => type.endsWith("IP")).map((it) => it.address) ?? [];
      this.#nodes.set(metadata.name, { name: metadata.name, labels: metadata.labels ?? {}, addresses });
    } else if (is(ENDPOINT_SLICE, ENDPOINTS)) {
      this.#apiServer = apiServerOf(read) ?? this.#apiServer;
    } else if (this.#wantsServices) {
      this.#callers.add(apiVersion, kind, read);
    }
  }

  parts(): Pick<Surroundings, "limits" | "services" | "backends" | "nodes" | "apiServer"> {
    return {
      limits: [...this.#limits.values()],
      services: [...this.#services.values()],
      backends: this.#callers.backends([...this.#services.values()]),
      nodes: [...this.#nodes.values()],
      apiServer: this.#apiServer,
    };
  }
}

const quantities = unsetOr(z.record(z.string(), z.union([z.string(), z.number()]).transform(String)));
const quotaSchema = namedSchema.extend({
  spec: z
    .object({ hard: quantities, scopes: unsetOr(z.array(textSchema)), scopeSelector: unsetOr(z.looseObject({})) })
    .prefault({}),
});
const containerLimits = z.object({
  type: textSchema,
  default: quantities,
  defaultRequest: quantities,
  min: quantities,
  max: quantities,
  maxLimitRequestRatio: quantities,
});
const limitRangeSchema = namedSchema.extend({ spec: z.object({ limits: listOrNone(containerLimits) }).prefault({}) });

function limitOf(kind: string, read: Read): ResourceLimit {
  const object =
    kind === "ResourceQuota"
      ? ({ ...read(quotaSchema), kind } as const)
      : ({ ...read(limitRangeSchema), kind: "LimitRange" } as const);
  return {
    ...object,
    apiVersion: "v1",
    metadata: { ...object.metadata, namespace: object.metadata.namespace || "default" },
  };
}

const serviceSchema = namedSchema.extend({
  spec: z.object({
    type: unsetOr(textSchema),
    selector: unsetOr(labels),
    clusterIP: unsetOr(textSchema),
    clusterIPs: unsetOr(z.array(textSchema)),
    ports: listOrNone(
      z.object({
        name: unsetOr(textSchema),
        protocol: unsetOr(protocol),
        port: portNumber,
        targetPort: unsetOr(z.literal(0).or(numberOrName)),
      }),
    ),
  }),
});

function serviceOf(read: Read): LabelledService {
  const { metadata, spec } = read(serviceSchema);
  const { type = "ClusterIP", selector = {}, clusterIP = "", clusterIPs = [clusterIP] } = spec;
  return {
    namespace: metadata.namespace || "default",
    name: metadata.name,
    labels: metadata.labels,
    type,
    selector: type !== "ExternalName" && Object.keys(selector).length > 0 ? selector : undefined,
    addresses: clusterIPs.filter((each) => addressSchema.safeParse(each).success),
    ports: spec.ports.map(({ name, protocol = "TCP", port, targetPort }) => ({
      name,
      protocol,
      port,
      targetPort: targetPort || port,
    })),
  };
}

const nodeSchema = namedSchema.extend({
  status: unsetOr(z.object({ addresses: listOrNone(z.object({ type: textSchema, address: textSchema })) })),
});

const ports = listOrNone(z.object({ port: portNumber }));
const endpointsSchema = z.object({
  endpoints: listOrNone(z.object({ addresses: z.array(addressSchema) })),
  ports,
  subsets: listOrNone(z.object({ addresses: listOrNone(z.object({ ip: addressSchema })), ports })),
});

/** Reads an EndpointSlice or its forerunner, Endpoints. */
function apiServerOf(read: Read): Surroundings["apiServer"] {
  const { name, namespace } = read(namedSchema).metadata;
  if (name !== "kubernetes" || (namespace || "default") !== "default") return undefined;
  const { endpoints, ports, subsets } = read(endpointsSchema);
  return {
    addresses: [
      ...endpoints.flatMap(({ addresses }) => addresses),
      ...subsets.flatMap(({ addresses }) => addresses.map(({ ip }) => ip)),
    ],
    ports: [...ports, ...subsets.flatMap(({ ports }) => ports)].map(({ port }) => port),
  };
}
