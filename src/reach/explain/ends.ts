import ipaddr from "ipaddr.js";
import { Failure } from "../../failure.ts";
import { matches } from "../../kube/selector.ts";
import { didYouMean, quote } from "../../wording.ts";
import { sameAddress } from "../connections/address-blocks.ts";
import { formatPorts, intersect, onePort, type PortSet, portSet, subtract } from "../connections/ports.ts";
import { API_SERVER, addressEnd, apiServerEnd, type OutsideEnd } from "../evaluator/outside.ts";
import { type Endpoint, endpoint } from "../evaluator/population.ts";
import { byController } from "../snapshot/controllers.ts";
import { type Gap, gapInWords, mayLack } from "../snapshot/gaps.ts";
import { namespaceIn, type Snapshot, type Workload } from "../snapshot/snapshot.ts";
import type { Service, ServicePort } from "../snapshot/surroundings.ts";

/** An end of a connection as a user writes it. */
type WrittenEnd =
  | { readonly kind: "address" | "apiServer"; readonly namespace?: undefined }
  | { readonly kind: "namespace"; readonly namespace: string }
  | { readonly kind: "workload" | "service"; readonly namespace: string; readonly name: string };

const SERVICE_FORMS = [
  /^(?<name>[^./]+)\.(?<namespace>[^./]+)\.svc(\.[\w.-]*)?$/,
  /^(?<namespace>[^/]+)\/(svc|service)\/(?<name>[^/]+)$/,
  /^(svc|service)\/(?<namespace>[^/]+)\/(?<name>[^/]+)$/,
];

/** The names that mean the API server, unless a namespace has that name. */
const API_SERVER_NAME = /^(kube-)?api-?server$/i;

/** The namespaces to read for these ends. */
export function namespacesOf(ends: readonly WrittenEnd[]): string[] {
  return ends.flatMap(({ kind, namespace }) =>
    !namespace || (kind === "namespace" && API_SERVER_NAME.test(namespace)) ? [] : namespace,
  );
}

export function writtenEnd(text: string): WrittenEnd {
  if (ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text)) return { kind: "address" };
  if (ipaddr.isValidCIDR(text) && /[.:]/.test(text))
    throw new Failure(`${quote(text)} is a block. Give one address in it.`);
  const { namespace, name } = SERVICE_FORMS.map((form) => form.exec(text)?.groups).find(Boolean) ?? {};
  if (namespace === "default" && name === "kubernetes") return { kind: "apiServer" };
  if (namespace && name) return { kind: "service", namespace, name };
  const slash = text.indexOf("/");
  if (slash < 0) return { kind: "namespace", namespace: text };
  return { kind: "workload", namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

/** What a written end stands for in a snapshot. */
export interface ResolvedEnd {
  readonly members: readonly (Endpoint | OutsideEnd)[];
  readonly namespace?: string;
  /** The Service through which the members are called. */
  readonly service?: Pick<Service, "namespace" | "name" | "ports">;
  /** What the reader should know about how the end was understood. */
  readonly remark?: string;
}

export function resolveEnd(snapshot: Snapshot, text: string): ResolvedEnd {
  const written = writtenEnd(text);
  const { namespaces, external } = snapshot;
  if (written.namespace === undefined)
    return written.kind === "address" ? address(snapshot, text) : apiServer(snapshot);
  const { namespace } = written;
  if (external.has(namespace)) return wholeNamespace(snapshot, namespace);
  if (written.kind !== "namespace") return inNamespace(snapshot, written);
  if (namespaces.has(namespace)) return wholeNamespace(snapshot, namespace);
  if (API_SERVER_NAME.test(text)) return apiServer(snapshot);
  throw new Failure(
    `The source has no namespace ${quote(text)}.${didYouMean(text, [...namespaces.keys(), ...external, API_SERVER])}${perhapsIn(mayLack(snapshot, "Namespace", text))}`,
  );
}

function perhapsIn(gap: Gap | undefined): string {
  return gap ? ` It may be in what was not read: ${gapInWords(gap)}.` : "";
}

function wholeNamespace(snapshot: Snapshot, namespace: string): ResolvedEnd {
  return { namespace, members: [endpoint(namespaceIn(snapshot, namespace))] };
}

function pods(snapshot: Snapshot, namespace: string, workloads: readonly Workload[]): ResolvedEnd {
  const home = namespaceIn(snapshot, namespace);
  return { namespace, members: byController({ ...snapshot, workloads }).workloads.map((pod) => endpoint(home, pod)) };
}

function inNamespace(
  snapshot: Snapshot,
  { kind, namespace, name }: Extract<WrittenEnd, { name: string }>,
): ResolvedEnd {
  const namesOf = (pod: Workload) => [pod.controller, pod.name, pod.instance?.name];
  const workloads = snapshot.workloads.filter((pod) => pod.namespace === namespace && namesOf(pod).includes(name));
  if (kind === "workload" && workloads.length > 0) return pods(snapshot, namespace, workloads);
  const found = snapshot.services.find((each) => each.namespace === namespace && each.name === name);
  if (found) return service(snapshot, found);
  const gap = mayLack(snapshot, kind === "service" ? "Service" : "Pod", namespace);
  if (gap?.cause === "forbidden") {
    const remark = `This login may not list the ${kind}s of ${namespace}, so the answer is for any pod there.`;
    return { ...wholeNamespace(snapshot, namespace), remark };
  }
  const known = (kind === "service" ? snapshot.services : byController(snapshot).workloads).map(
    (it) => `${it.namespace}/${it.name}`,
  );
  const wanted = `${namespace}/${name}`;
  throw new Failure(
    `The source has no ${kind === "service" ? "Service" : kind} ${quote(wanted)}.${didYouMean(wanted, known)}${perhapsIn(gap)}`,
  );
}

function service(snapshot: Snapshot, service: Service): ResolvedEnd {
  const { namespace, name, selector } = service;
  if (namespace === "default" && name === "kubernetes") return apiServer(snapshot);
  if (!selector) {
    throw new Failure(
      `The Service ${namespace}/${name} selects no pods of its own. Give the address that it leads to.`,
    );
  }
  const selected = snapshot.workloads.filter(
    (pod) => pod.namespace === namespace && matches({ matchLabels: selector }, pod.labels),
  );
  if (selected.length > 0) return { ...pods(snapshot, namespace, selected), service };
  const standIn = { namespace, name, kind: "Service", labels: selector, namedPorts: [], hostNetwork: false };
  const remark = `The source has no pod of the Service ${namespace}/${name}, so the answer is for a pod with just its selector's labels.`;
  return { ...pods(snapshot, namespace, [standIn]), service, remark };
}

function address(snapshot: Snapshot, text: string): ResolvedEnd {
  const isThis = (other: string) => sameAddress(other, text);
  const owner = snapshot.services.find(({ addresses }) => addresses.some(isThis));
  if (owner) return { remark: `${text} is the Service ${owner.namespace}/${owner.name}.`, ...service(snapshot, owner) };
  const pod = snapshot.workloads.find(({ hostNetwork, instance }) => !hostNetwork && instance?.addresses.some(isThis));
  if (pod)
    return {
      ...pods(snapshot, pod.namespace, [pod]),
      remark: `${text} is the pod ${pod.namespace}/${pod.instance?.name}.`,
    };

  const end = addressEnd(snapshot, text);
  if (end.kinds.includes("apiServer")) return { members: [end], remark: `${text} is the API server.` };
  if (end.kinds.includes("node")) return { members: [end], remark: `${text} is a node.` };
  const isPublic = !["private", "carrierGradeNat", "uniqueLocal"].includes(ipaddr.parse(text).range());
  const remark = `The source has no pod, Service or node with the address ${text}, so it is taken to be outside the cluster.`;
  return { members: [end], remark: isPublic ? undefined : remark };
}

function apiServer(snapshot: Snapshot): ResolvedEnd {
  const ports = snapshot.apiServer?.ports.map(
    (targetPort): ServicePort => ({ protocol: "TCP", port: 443, targetPort }),
  );
  const remark = "The source does not show the API server's own addresses and port, which are what policies see.";
  const members = [apiServerEnd(snapshot)];
  return ports ? { members, service: { namespace: "default", name: "kubernetes", ports } } : { members, remark };
}

/** A port of a Service, and the ports on its pods that it leads to. */
export interface Translation {
  readonly port: PortSet;
  readonly targets: PortSet;
}

/** Policies see a connection after the Service has been translated. Without `asked`, every port of the Service is taken. */
export function translate({ service, members }: ResolvedEnd, asked: PortSet | undefined): Translation[] | undefined {
  if (!service?.ports.length) return undefined;
  const title = `The Service ${service.namespace}/${service.name}`;
  const all = service.ports.map(({ protocol, port, targetPort }) => {
    const declared = members.flatMap((member) => ("pod" in member && member.pod?.namedPorts) || []);
    const numbers =
      typeof targetPort === "number"
        ? [targetPort]
        : declared.filter((it) => it.name === targetPort && it.protocol === protocol).map((it) => it.port);
    const targets = portSet(numbers.flatMap((number) => onePort(protocol, number)));
    return { port: onePort(protocol, port), targets, targetPort };
  });
  const offered = portSet(all.flatMap(({ port }) => port));
  if (asked && subtract(asked, offered).length > 0) {
    // People know the API server by the port behind its Service as well.
    if (members.some((member) => "kinds" in member)) return undefined;
    throw new Failure(
      `${title} has no port ${formatPorts(subtract(asked, offered))}. Its ports: ${formatPorts(offered)}.`,
    );
  }
  return all
    .filter(({ port }) => intersect(port, asked ?? offered).length > 0)
    .map(({ port, targets, targetPort }) => {
      if (targets.length > 0) return { port, targets };
      throw new Failure(
        `${title} sends ${formatPorts(port)} to the port named ${quote(targetPort)}, which none of its pods in the source has.`,
      );
    });
}
