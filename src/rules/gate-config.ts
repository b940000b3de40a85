import type { LabelSelector, PolicyPort } from "../kube/objects.ts";
import { requirements } from "../kube/selector.ts";
import type { Access, GateConfig } from "./gate-proof.ts";

/** Text that YAML 1.1 or 1.2 would read as something other than a string. */
const NOT_TEXT = /^(y|n|yes|no|on|off|true|false|null|e[+-]?\d+)$/i;

export function gateConfig({ pods, from, ports }: Access): GateConfig {
  return {
    ...(requirements(pods).length > 0 && { pods }),
    ...(ports?.length && { ports: ports.map(portConfig) }),
    ...(requirements(from).length > 0 && { from }),
  };
}

function portConfig({ protocol = "TCP", port = "1-65535", endPort }: PolicyPort): string | number {
  const range = endPort && endPort !== port ? `${port}-${endPort}` : port;
  return protocol === "TCP" ? range : `${range}/${protocol}`;
}

/** A gate with each selector in its shortest form. */
export function writtenGate({ pods, ports, from }: GateConfig): object {
  return { pods: pods && shortSelector(pods), ports, from: from && shortSelector(from) };
}

function shortSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): object {
  if (matchExpressions.length === 0) return matchLabels;
  return { ...(Object.keys(matchLabels).length > 0 && { matchLabels }), matchExpressions };
}

/** One key of a namespace's entry in a stack file. */
export function entryText(namespace: string, key: string, value: object): string {
  return `  ${flowYaml(namespace)}:\n    ${key}: ${flowYaml(value)}`;
}

/** The policy pack prints this too, and loading a YAML library would slow the start of every Pulumi run. */
function flowYaml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(flowYaml).join(", ")}]`;
  if (typeof value === "object" && value !== null) {
    const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
    const text = entries.map(([key, inner]) => `${flowYaml(key)}: ${flowYaml(inner)}`).join(", ");
    return text ? `{ ${text} }` : "{}";
  }
  const isPlain = typeof value === "string" && /^([a-z][\w./-]*|[\d-]+\/[A-Z]+)$/i.test(value) && !NOT_TEXT.test(value);
  return isPlain ? value : JSON.stringify(value);
}
