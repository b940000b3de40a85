import type { Labels } from "../../kube/objects.ts";
import type { Endpoint } from "../../reach/evaluator/population.ts";
import type { Backend } from "../../reach/snapshot/surroundings.ts";
import type { RuleName } from "../catalogue.ts";

/** Whatever must reach a pod, or be reached by it, though no application's policy thinks of it. */

interface Caller {
  /** Follows "No rule admits". */
  readonly who: string;
  /** Tells its pods by their labels. Absent if it is no pod. */
  readonly isPod?: (labels: Labels) => boolean;
  readonly remark?: string;
}

const named = (pattern: RegExp) => (labels: Labels) =>
  ["app", "app.kubernetes.io/name"].some((key) => pattern.test(labels[key] ?? ""));
const isIngressController = named(
  /^(ingress-nginx|nginx-ingress|rke2-ingress-nginx|traefik|haproxy-ingress|kubernetes-ingress|kong|istio-ingressgateway)$/,
);
const isRouter = (labels: Labels) => "ingresscontroller.operator.openshift.io/deployment-ingresscontroller" in labels;
const isGateway = (labels: Labels) =>
  Object.keys(labels).some((key) =>
    /^gateway\.(networking\.k8s|envoyproxy)\.io\/(owning-)?gateway(class|-name)$/.test(key),
  );
const isProxy = (labels: Labels) => isIngressController(labels) || isRouter(labels) || isGateway(labels);

export const CALLERS: Record<Backend["caller"] | "loadBalancer", Caller> = {
  apiServer: { who: "the API server", remark: "Calls time out, unless the API server runs on the pod's own node." },
  loadBalancer: { who: "outside clients" },
  ingress: { who: "an ingress controller", isPod: isProxy },
  gateway: { who: "a gateway", isPod: isProxy },
  router: { who: "OpenShift's router", isPod: isRouter },
  acme: { who: "an ingress controller", isPod: isProxy, remark: "The certificate cannot be issued or renewed." },
  scraper: {
    who: "Prometheus",
    isPod: named(
      /^(prometheus(-agent)?|vmagent|alloy(-metrics)?|grafana-agent|(otel|opentelemetry)-collector|.*-collector)$/,
    ),
  },
};

type MeshTest = (end: Pick<Endpoint, "namespace" | "pod">) => boolean;

const AMBIENT_LABEL = "istio.io/dataplane-mode";

const hasIstioSidecar: MeshTest = ({ namespace: { labels }, pod }) => {
  const asked = pod?.labels["sidecar.istio.io/inject"] ?? pod?.injection?.istio;
  const byNamespace = labels["istio-injection"] ? labels["istio-injection"] === "enabled" : "istio.io/rev" in labels;
  const isInjected = pod?.labels["security.istio.io/tlsMode"] === "istio";
  return !pod?.hostNetwork && (isInjected || (!pod?.instance && asked !== "false" && byNamespace));
};

/** A pod's own label overrides its namespace's, and a pod with a sidecar stays out of the ambient mesh. */
const isAmbient: MeshTest = (end) =>
  (end.pod?.labels[AMBIENT_LABEL] ?? end.namespace.labels[AMBIENT_LABEL]) === "ambient" &&
  !end.pod?.hostNetwork &&
  !hasIstioSidecar(end);

const isInLinkerd: MeshTest = ({ namespace, pod }) => {
  const asked = pod?.injection?.linkerd ?? namespace.object?.metadata.annotations?.["linkerd.io/inject"];
  const isInjected = pod?.labels["linkerd.io/control-plane-ns"] !== undefined;
  return !pod?.hostNetwork && (isInjected || asked === "enabled" || asked === "ingress");
};

/** The port on which a mesh carries all the traffic between two of its pods. */
export interface Tunnel {
  readonly mesh: string;
  readonly port: number;
  readonly holds: MeshTest;
  readonly rule: RuleName;
}

export const TUNNELS: readonly Tunnel[] = [
  { mesh: "Istio's ambient mesh", port: 15008, holds: isAmbient, rule: "ambient-tunnel-port" },
  { mesh: "From version 2.18, Linkerd", port: 4143, holds: isInLinkerd, rule: "shut-out" },
];

/** The pods that a mesh's proxy must reach before its own pod can start. */
export const CONTROL_PLANES: readonly { mesh: string; holds: MeshTest; pods: Labels; port: number }[] = [
  { mesh: "Istio", holds: hasIstioSidecar, pods: { app: "istiod" }, port: 15012 },
  ...[["identity", 8080] as const, ["destination", 8086] as const, ["destination", 8090] as const].map(
    ([part, port]) => ({
      mesh: "Linkerd",
      holds: isInLinkerd,
      pods: { "linkerd.io/control-plane-component": part },
      port,
    }),
  ),
];
