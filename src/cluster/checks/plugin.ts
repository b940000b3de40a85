import type { KubeObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import { finding } from "../../rules/catalogue.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { ifForbidden } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";

/** Whether a cluster's network plugin is known to ignore policies, going by its DaemonSets and their settings. */

interface Container {
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
}

interface DaemonSet extends KubeObject {
  readonly spec: { readonly template: { readonly spec: { readonly containers: readonly Container[] } } };
  readonly status?: { readonly desiredNumberScheduled?: number; readonly observedGeneration?: number };
}

type Reader = Pick<Client, "get" | "list">;

/** What one container says of its cluster: that it may enforce policies, or why they are ignored unless another does. */
type Sign = "may enforce" | { readonly ignores: string } | undefined;

/** Enforcers that can run beside another plugin. Naming one too many only loses a finding. */
const ENFORCER = /calico|canal|cilium|anetd|antrea|kube-router|network-?polic|netpol|azure-npm|weave-npc|ovn|terway/;
/** The enforcers' own helpers, which stay when the enforcer is off. */
const HELPER = /cilium-envoy|cilium\/startup-script|calico\/(csi|node-driver-registrar)/;

/** The settings of `cilium-config` with which Cilium lets everything through. */
const CILIUM_OFF = { "enable-policy": "never", "policy-audit-mode": "true", "enable-k8s-networkpolicy": "false" };

export async function pluginFindings(client: Reader): Promise<Finding[]> {
  const warning = await pluginWarning(client);
  return warning ? [finding("plugin-does-not-enforce", { name: "network plugin", namespace: "" }, warning)] : [];
}

/** Undefined if the plugin may enforce, is unknown, or cannot be seen by this login. */
export async function pluginWarning(client: Reader): Promise<string | undefined> {
  const daemonSets = (await ifAllowed(client.list<DaemonSet>("/apis/apps/v1/daemonsets"))) ?? [];
  const signs = await Promise.all(
    daemonSets
      // GKE leaves calico-node installed, on no node, while enforcement is off.
      .filter(({ status }) => !(status?.observedGeneration && status.desiredNumberScheduled === 0))
      .flatMap((daemonSet) => daemonSet.spec.template.spec.containers.map((it) => signOf(it, daemonSet, client))),
  );
  const [why] = signs.flatMap((sign) => (typeof sign === "object" ? sign.ignores : []));
  if (!why || signs.includes("may enforce")) return undefined;
  return `This cluster ignores NetworkPolicies, so whatever they deny still gets through: ${why}. nsjoin verify tests that with real packets.`;
}

async function signOf(container: Container, { metadata }: DaemonSet, client: Reader): Promise<Sign> {
  const { name, namespace = "" } = metadata;
  const image = container.image?.replace(/[:@][^/]*$/, "") ?? "";
  const where = `the DaemonSet ${namespace}/${name}`;
  const isSystem = (...names: string[]) => namespace === "kube-system" && names.includes(name);

  if (HELPER.test(image)) return undefined;
  if (image.endsWith("aws-network-policy-agent")) {
    const isOn = flag(container, "enable-network-policy");
    return isOn ? "may enforce" : { ignores: `the Amazon VPC CNI, in ${where}, lacks --enable-network-policy=true` };
  }
  if (image.endsWith("kube-router") && flag(container, "run-firewall") === false) {
    return { ignores: `kube-router, in ${where}, has --run-firewall=false` };
  }
  if (container.command?.includes("cilium-agent")) {
    const path = `${namespacePath(namespace)}/configmaps/cilium-config`;
    const settings = (await ifAllowed(client.get<{ data?: Record<string, string> }>(path)))?.data ?? {};
    const off = Object.entries(CILIUM_OFF).find(([key, value]) => settings[key] === value);
    return off ? { ignores: `Cilium has ${off.join(": ")} in ${namespace}/cilium-config` } : "may enforce";
  }
  if (ENFORCER.test(`${name} ${image}`)) return "may enforce";
  if (image.endsWith("amazon-k8s-cni")) {
    return { ignores: `the Amazon VPC CNI, in ${where}, lacks --enable-network-policy=true` };
  }
  if (image.endsWith("flannel")) return { ignores: `flannel, in ${where}, has no policy controller beside it` };
  if (isSystem("azure-cns", "azure-ip-masq-agent")) {
    return { ignores: `${where} shows Azure's networking, and no Azure NPM, Calico or Cilium runs` };
  }
  if (isSystem("netd", "fluentbit-gke", "gke-metrics-agent")) {
    return { ignores: `${where} shows GKE, and neither Dataplane V2 nor Calico runs` };
  }
  return undefined;
}

/** A Go program's boolean flag, of which the last one counts. Undefined if it is not given. */
function flag({ command = [], args = [] }: Container, name: string): boolean | undefined {
  const given = [...[...command, ...args].join(" ").matchAll(new RegExp(`--${name}(?:=(\\S*))?(?!\\S)`, "g"))].at(-1);
  return given && !/^(0|f|false)$/i.test(given[1] ?? "");
}

function ifAllowed<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch(ifForbidden(undefined));
}
