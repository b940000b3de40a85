import { z } from "zod";
import {
  API_SERVICE,
  CALLER_KINDS,
  CUSTOM_RESOURCE_DEFINITION,
  INGRESS,
  isKind,
  WEBHOOK_KINDS,
} from "../kube/kinds.ts";
import type { Labels } from "../kube/objects.ts";
import { matches } from "../kube/selector.ts";
import type { Backend, Service } from "../reach/snapshot/surroundings.ts";
import {
  labels,
  listOrNone,
  namedSchema,
  numberOrName,
  portNumber,
  type Read,
  selectorSchema,
  textSchema,
  unsetOr,
} from "./schemas.ts";

export interface LabelledService extends Service {
  readonly labels?: Labels;
}

type Call = Omit<Backend, "declaredBy">;

/** What an object's calls can depend on, and which is known only once the whole source is read. */
interface Context {
  servicesIn(namespace: string | undefined): readonly LabelledService[];
  /** The labels of the pods that answer an issuer's challenges, if it answers all of them over HTTP. */
  solverOf(issuer: string): Labels | undefined;
}

type Calls = (context: Context) => Call[];

const KINDS = [INGRESS, ...WEBHOOK_KINDS, API_SERVICE, CUSTOM_RESOURCE_DEFINITION, ...CALLER_KINDS];

/** Collects the objects that have something call a pod. Of two with one name, the later counts. */
export class Callers {
  readonly #calls = new Map<string, Calls>();
  readonly #solvers = new Map<string, Labels | undefined>();

  /** Ignores an object of any other kind. */
  add(apiVersion: string, kind: string, read: Read): void {
    if (!KINDS.some((known) => isKind(known, apiVersion, kind))) return;
    const { name, namespace } = read(namedSchema).metadata;
    const home = namespace || "default";
    const reader = NAMESPACED_READERS[kind];
    if (kind.endsWith("Issuer")) this.#solvers.set(issuerKey(kind, home, name), solverLabels(read));
    else if (reader) this.#calls.set(`${kind} ${home}/${name}`, reader(home, read));
    else this.#calls.set(`${kind} ${name}`, apiServerCalls(read));
  }

  backends(services: readonly LabelledService[]): Backend[] {
    const byNamespace = Map.groupBy(services, ({ namespace }) => namespace);
    const context: Context = {
      servicesIn: (namespace) => (namespace ? (byNamespace.get(namespace) ?? []) : services),
      solverOf: (issuer) => this.#solvers.get(issuer),
    };
    return [...this.#calls].flatMap(([declaredBy, calls]) => [
      ...new Map(calls(context).map((call) => [JSON.stringify(call), { ...call, declaredBy }])).values(),
    ]);
  }
}

const NAMESPACED_READERS: Record<string, (namespace: string, read: Read) => Calls> = {
  Ingress: ingressCalls,
  HTTPRoute: gatewayCalls,
  GRPCRoute: gatewayCalls,
  TLSRoute: gatewayCalls,
  TCPRoute: gatewayCalls,
  Route: routerCalls,
  ServiceMonitor: serviceMonitorCalls,
  PodMonitor: podMonitorCalls,
  Certificate: certificateCalls,
};

const ingressBackend = unsetOr(
  z.object({
    service: unsetOr(
      z.object({ name: textSchema, port: z.object({ number: unsetOr(portNumber), name: unsetOr(textSchema) }) }),
    ),
  }),
);
const ingressSchema = namedSchema.extend({
  spec: z.object({
    defaultBackend: ingressBackend,
    tls: listOrNone(z.unknown()),
    rules: listOrNone(
      z.object({ http: unsetOr(z.object({ paths: listOrNone(z.object({ backend: ingressBackend })) })) }),
    ),
  }),
});

function ingressCalls(namespace: string, read: Read): Calls {
  const { metadata, spec } = read(ingressSchema);
  const paths = spec.rules.flatMap(({ http }) => http?.paths.map(({ backend }) => backend) ?? []);
  const calls = [spec.defaultBackend, ...paths]
    .flatMap((backend) => backend?.service ?? [])
    .map(
      ({ name, port }): Call => ({ caller: "ingress", namespace, service: name, port: port.number ?? port.name ?? "" }),
    );
  const { "cert-manager.io/cluster-issuer": ofCluster, "cert-manager.io/issuer": own } = metadata.annotations ?? {};
  const issuer = issuerKey(ofCluster ? "ClusterIssuer" : "Issuer", namespace, ofCluster ?? own ?? "");
  return (context) => [...calls, ...(spec.tls.length > 0 ? solverCalls(namespace, context.solverOf(issuer)) : [])];
}

const reference = z.object({
  kind: unsetOr(textSchema),
  namespace: unsetOr(textSchema),
  name: textSchema,
  port: unsetOr(portNumber),
  weight: unsetOr(z.number()),
});
const gatewayRouteSchema = z.object({
  spec: z.object({
    parentRefs: listOrNone(reference),
    rules: listOrNone(z.object({ backendRefs: listOrNone(reference) })),
  }),
});

function gatewayCalls(home: string, read: Read): Calls {
  const { parentRefs, rules } = read(gatewayRouteSchema).spec;
  // A route whose parent is a Service steers a mesh's own traffic, and no gateway calls.
  const gateways = parentRefs.filter(({ kind }) => kind !== "Service").map(({ namespace = home }) => namespace);
  const calls = (gateways.length > 0 ? rules : [])
    .flatMap(({ backendRefs }) => backendRefs)
    .filter(({ kind = "Service", weight }) => kind === "Service" && weight !== 0)
    .map(({ namespace = home, name: service, port = 0 }): Call => {
      return { caller: "gateway", namespace, service, port, mayCallFromInside: gateways.includes(namespace) };
    });
  return () => calls;
}

const routeSchema = z.object({
  spec: z.object({
    to: reference,
    alternateBackends: listOrNone(reference),
    port: unsetOr(z.object({ targetPort: numberOrName })),
  }),
});

/** A Route gives the name of a Service's port, or the number of the pod's. Without either it takes the first. */
function routerCalls(namespace: string, read: Read): Calls {
  const { to, alternateBackends, port: { targetPort } = {} } = read(routeSchema).spec;
  const names = [to, ...alternateBackends].filter(({ weight }) => weight !== 0).map(({ name }) => name);
  return ({ servicesIn }) =>
    servicesIn(namespace)
      .filter(({ name }) => names.includes(name))
      .flatMap(({ name: service, ports }): Call[] => {
        const via = ports.find((it) => targetPort === undefined || [it.name, it.targetPort].includes(targetPort));
        return via ? [{ caller: "router", namespace, service, port: via.name ?? via.port }] : [];
      });
}

const scrapes = listOrNone(
  z.object({ port: unsetOr(textSchema), portNumber: unsetOr(portNumber), targetPort: unsetOr(numberOrName) }),
);
const monitorSchema = z.object({
  spec: z.object({
    selector: unsetOr(selectorSchema),
    namespaceSelector: unsetOr(z.object({ any: unsetOr(z.boolean()), matchNames: listOrNone(textSchema) })),
    endpoints: scrapes,
    podMetricsEndpoints: scrapes,
  }),
});

/** The namespaces that a monitor looks in, where the empty name stands for all. */
function monitored(home: string, { namespaceSelector }: z.infer<typeof monitorSchema>["spec"]): string[] {
  if (namespaceSelector?.any) return [""];
  return namespaceSelector?.matchNames.length ? namespaceSelector.matchNames : [home];
}

function serviceMonitorCalls(home: string, read: Read): Calls {
  const { spec } = read(monitorSchema);
  return ({ servicesIn }) =>
    monitored(home, spec)
      .flatMap(servicesIn)
      .filter(({ labels = {} }) => matches(spec.selector, labels))
      .flatMap(({ namespace, name: service, selector }) =>
        spec.endpoints.flatMap(({ port, targetPort }): Call[] => {
          if (port) return [{ caller: "scraper", namespace, service, port }];
          const pods = selector && { matchLabels: selector };
          return targetPort && pods ? [{ caller: "scraper", namespace, pods, port: targetPort }] : [];
        }),
      );
}

function podMonitorCalls(home: string, read: Read): Calls {
  const { spec } = read(monitorSchema);
  const ports = spec.podMetricsEndpoints.flatMap((it) => it.port ?? it.portNumber ?? it.targetPort ?? []);
  return () =>
    monitored(home, spec).flatMap((namespace) =>
      ports.map((port): Call => ({ caller: "scraper", namespace, pods: spec.selector ?? {}, port })),
    );
}

const podTemplate = z.object({
  podTemplate: unsetOr(z.object({ metadata: unsetOr(z.object({ labels: unsetOr(labels) })) })),
});
const solver = z.object({
  http01: unsetOr(z.object({ ingress: unsetOr(podTemplate), gatewayHTTPRoute: unsetOr(podTemplate) })),
});
const issuerSchema = z.object({ spec: z.object({ acme: unsetOr(z.object({ solvers: listOrNone(solver) })) }) });
const certificateSchema = z.object({ spec: z.object({ issuerRef: reference }) });
const SOLVER_PORT = 8089;

function issuerKey(kind: string, namespace: string, name: string): string {
  return kind === "ClusterIssuer" ? name : `${kind} ${namespace}/${name}`;
}

function solverLabels(read: Read): Labels | undefined {
  const solvers = read(issuerSchema).spec.acme?.solvers ?? [];
  if (solvers.length === 0 || solvers.some(({ http01 }) => !http01)) return undefined;
  const added = solvers.map(
    ({ http01 }) => (http01?.ingress ?? http01?.gatewayHTTPRoute)?.podTemplate?.metadata?.labels,
  );
  return Object.assign({ "acme.cert-manager.io/http01-solver": "true" }, ...added);
}

function solverCalls(namespace: string, matchLabels: Labels | undefined): Call[] {
  return matchLabels ? [{ caller: "acme", namespace, pods: { matchLabels }, port: SOLVER_PORT }] : [];
}

function certificateCalls(namespace: string, read: Read): Calls {
  const { kind = "Issuer", name } = read(certificateSchema).spec.issuerRef;
  return ({ solverOf }) => solverCalls(namespace, solverOf(issuerKey(kind, namespace, name)));
}

const serviceReference = unsetOr(z.object({ namespace: textSchema, name: textSchema, port: unsetOr(portNumber) }));
const webhook = z.object({ clientConfig: unsetOr(z.object({ service: serviceReference })) });
const calledSchema = z.object({
  webhooks: listOrNone(webhook),
  spec: unsetOr(z.object({ service: serviceReference, conversion: unsetOr(z.object({ webhook: unsetOr(webhook) })) })),
});

/** The Services of admission webhooks, of an aggregated API, or of a conversion webhook. */
function apiServerCalls(read: Read): Calls {
  const { webhooks, spec } = read(calledSchema);
  const calls = [spec?.service, ...[...webhooks, spec?.conversion?.webhook].map((hook) => hook?.clientConfig?.service)]
    .flatMap((service) => service ?? [])
    .map(({ namespace, name, port = 443 }): Call => ({ caller: "apiServer", namespace, service: name, port }));
  return () => calls;
}
