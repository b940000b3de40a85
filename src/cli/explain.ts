import { dump } from "js-yaml";
import { Failure } from "../failure.ts";
import type { Labels } from "../kube/objects.ts";
import { policyName } from "../reach/caveats.ts";
import type { Allowance, SideVerdict } from "../reach/evaluator.ts";
import { type Explanation, explain as explanationOf, namesWorkload } from "../reach/explanation.ts";
import { formatPorts, NO_PORTS, type PortSet, portSet, portsJson, portsPhrase, subtract } from "../reach/ports.ts";
import type { Remedy } from "../reach/remedy.ts";
import { loadSource } from "../sources/load.ts";
import { parsePortRange } from "../stack/model/ports.ts";
import { printable, quote, someOf } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import { print } from "./command.ts";
import type { SourceOptions } from "./source-options.ts";

export interface ExplainOptions extends SourceOptions {
  readonly port?: string[];
  readonly workloads?: boolean;
}

type Direction = "egress" | "ingress";

export async function explain(from: string, to: string, options: ExplainOptions): Promise<void> {
  const workloads = options.workloads || namesWorkload(from) || namesWorkload(to);
  if (workloads && !(namesWorkload(from) && namesWorkload(to))) {
    throw new Failure("To judge workloads, write both ends as NAMESPACE/WORKLOAD.");
  }
  const asked = options.port && askedPorts(options.port);
  const { snapshot, applied } = await loadSource({ ...options, workloads });
  const explanation = explanationOf(
    snapshot,
    from,
    to,
    asked,
    applied.flatMap(({ expect }) => expect),
  );
  print(options, asJson(explanation), () => printable(asText(explanation)));
  printCaveats(explanation.caveats);
}

/** Takes the form that nsjoin prints, TCP/80, as well as the stack file's. */
function askedPorts(texts: string[]): PortSet {
  return portSet(
    texts.map((text) => {
      const range = parsePortRange(text.replace(/^([a-z]+)\/(.*)$/i, "$2/$1"));
      if (range) return range;
      throw new Failure(`--port ${quote(text)} is not a port. Write 80, 8000-8010 or 53/UDP, from 1 to 65535.`);
    }),
  );
}

function asJson(explanation: Explanation) {
  const { from, to, outcome, ports, egress, ingress, example, externalJoins, remedy, expectations, caveats } =
    explanation;
  const side = (verdict: SideVerdict | undefined) =>
    verdict && {
      ports: portsJson(verdict.ports),
      isolatedBy: verdict.isolatedBy.map(policyName),
      allowedBy: verdict.allowedBy.map(({ rule, ports, passing }) => ({
        policy: rule ? policyName(rule.policy) : null,
        rule: rule?.index ?? null,
        ports: portsJson(ports),
        passing: portsJson(passing),
      })),
    };
  return {
    from,
    to,
    verdict: outcome,
    ports: portsJson(ports),
    egress: side(egress) ?? null,
    ingress: side(ingress) ?? null,
    example,
    externalJoins,
    remedy,
    expectations,
    caveats,
  };
}

function asText(explanation: Explanation): string {
  const { from, to, remedy } = explanation;
  return [
    `${from} -> ${to}: ${headline(explanation)}`,
    sideText("egress", explanation),
    sideText("ingress", explanation),
    remark(explanation),
    explanation.expectations.map((it) => `Mind the expectation "${it}": check fails if it is broken.`).join("\n"),
    remedy && remedyText(remedy),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function headline({ outcome, ports, asked }: Explanation): string {
  switch (outcome) {
    case "allowed":
      return `allowed on ${portsPhrase(ports)}`;
    case "partial":
      return `allowed on ${portsPhrase(ports)}, denied on ${portsPhrase(subtract(asked ?? NO_PORTS, ports))}`;
    case "denied":
      return asked ? `denied on ${portsPhrase(asked)}` : "denied";
    case "unknown":
      return "unknown";
  }
}

function sideText(direction: Direction, explanation: Explanation): string {
  const { from, to, asked, [direction]: side } = explanation;
  const [title, peer] = direction === "egress" ? [`Egress from ${from}`, to] : [`Ingress to ${to}`, from];
  if (!side) return `${title}: unknown\n  It is external, so its policies are not in this source.`;
  if (side.ports.length === 0) {
    const policies = someOf(side.isolatedBy.map(policyName), 8);
    const subject = asked ? `${peer} on ${portsPhrase(asked)}` : peer;
    return `${title}: denied\n  Isolated by ${policies}.\n  No rule there allows ${subject}.`;
  }
  const lines = side.allowedBy.map((allowance) => `  ${allowanceText(direction, allowance, side)}`);
  return [`${title}: allowed on ${portsPhrase(side.ports)}`, ...lines].join("\n");
}

function allowanceText(direction: Direction, { rule, ports }: Allowance, { isolatedBy }: SideVerdict): string {
  if (!rule) return isolatedBy.length === 0 ? "No policy isolates it." : "Pods that no policy selects are open.";
  const pods = rule.policy.spec.podSelector;
  const only = pods?.matchExpressions?.length ? "some pods" : labelText(pods?.matchLabels ?? {});
  return `${policyName(rule.policy)} ${direction}[${rule.index}] allows ${formatPorts(ports)}${only && ` for ${only}`}`;
}

function remark({ from, outcome, egress, ingress, example, externalJoins }: Explanation): string | undefined {
  if (outcome === "unknown") {
    const joins = externalJoins.map(
      (join) => `${join.joiner} joins ${join.target} (gate ${join.gate}, ${join.direction}).`,
    );
    return joins.join("\n") || "There is no join between them.";
  }
  if (outcome === "denied" && egress?.ports.length && ingress?.ports.length) {
    return "Each side allows something, but not for the same pods and port.";
  }
  if (!example || namesWorkload(from) || !(labelText(example.from) || labelText(example.to))) return undefined;
  const pod = (labels: Labels) => `a pod with ${labelText(labels) || "no labels"}`;
  return `For example, from ${pod(example.from)} to ${pod(example.to)}.`;
}

function labelText(labels: Labels): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`.replaceAll("\n", "\\n"))
    .join(",");
}

function remedyText(remedy: Remedy): string {
  const yaml = (value: unknown, flowLevel: number) => dump(value, { flowLevel, noRefs: true, lineWidth: -1 });
  switch (remedy.kind) {
    case "evicted":
      return `The gate ${remedy.gate} of ${remedy.target} lists ${remedy.joiner} under deny. Only ${remedy.target} can lift that.`;
    case "policies":
      return `To allow it, apply:\n\n${remedy.policies.map((policy) => yaml(policy, -1)).join("---\n")}`;
    case "config": {
      const { namespaces, external } = remedy;
      const where = external ? "each namespace's stack file" : "the stack file";
      const externals = external ? yaml({ "nsjoin:external": [external] }, 1) : "";
      return `To allow it, merge this into ${where}:\n\n${yaml({ "nsjoin:namespaces": namespaces }, 4)}${externals}`;
    }
  }
}
