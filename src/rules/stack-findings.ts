import { checkExpectations } from "../reach/expectations.ts";
import type { Snapshot } from "../reach/snapshot.ts";
import { stackSnapshot } from "../reach/stack-snapshot.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import { towerPolicy } from "../stack/manifests/tower.ts";
import type { Finding } from "../stack/model/finding.ts";
import type { Join, Namespace, Stack } from "../stack/model/stack.ts";
import { stackTowerRules } from "../stack/model/tower-rules.ts";
import { ruleFindings } from "./all.ts";
import { DEFAULT_SYSTEM_PEERS, noAllowFromInLongLived } from "./no-allow-from.ts";
import type { Surroundings } from "./rule.ts";
import { applyWaivers, waiverFindings } from "./waivers.ts";

export const JOIN_TAKES_EFFECT = "join-takes-effect";

/** The pack's rules on a stack's own manifests and Tower joins, and the joins that would carry no traffic. */
export function stackFindings(stack: Stack, now: number): Finding[] {
  const own = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const surroundings: Surroundings = {
    systemPeers: trustedPeers(stack),
    lifetime: (name) => own.get(name)?.lifetime ?? "long-lived",
  };
  const findings = stack.namespaces.flatMap((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    return [
      ...ruleFindings(manifests.namespace, allPolicies(manifests), surroundings),
      ...namespace.joins.flatMap((join, index): Finding[] => {
        const message = blockage(namespace, join, own.get(join.to));
        const { name } = namespace;
        const at = ["namespaces", name, "joins", index];
        return message ? [{ rule: JOIN_TAKES_EFFECT, severity: "warning", namespace: name, name, message, at }] : [];
      }),
    ];
  });
  return [
    ...applyWaivers([...findings, ...towerFindings(stack, surroundings)], stack.waivers, now),
    ...waiverFindings(stack.waivers, now),
  ];
}

/** The stack's expectations, with what is known of `others`: the namespaces outside it. */
export function expectationFindings(stack: Stack, others?: Snapshot): Finding[] {
  if (stack.expect.length === 0) return [];
  return checkExpectations(stackSnapshot([stack], others), stack.expect).map(({ index, ...finding }) => ({
    ...finding,
    at: ["expect", index],
  }));
}

function towerFindings(stack: Stack, surroundings: Surroundings): Finding[] {
  const { name: rule, severity, check } = noAllowFromInLongLived;
  return stackTowerRules(stack).flatMap(({ at, ...towerRule }) => {
    const policy = towerPolicy(towerRule);
    const { namespace, name } = policy.metadata;
    const advice = "As a Tower join, it passes only while a waiver covers it.";
    return check(policy, surroundings).map((fault) => ({
      rule,
      severity,
      namespace,
      name,
      at,
      message: `${fault}\n${advice}`,
    }));
  });
}

export function trustedPeers({ systemPeers }: Stack): string[] {
  return [...new Set([...DEFAULT_SYSTEM_PEERS, ...systemPeers.map(({ namespace }) => namespace)])];
}

function blockage(joiner: Namespace, join: Join, target: Namespace | undefined): string | undefined {
  const gate = target?.gates.find(({ name }) => name === join.gate);
  if (!target || !gate || join.strategy === "tower") return undefined;
  const label = `${target.name}/${gate.name}`;
  if (gate.deny.includes(joiner.name)) return `The gate ${label} lists "${joiner.name}" under deny.`;
  if (join.direction !== "outbound" && target.egress.kind === "restricted" && !gate.reachJoiners) {
    return `"${target.name}" cannot reach "${joiner.name}": its egress is restricted, and ${label} lacks reachJoiners: true.`;
  }
  return undefined;
}
