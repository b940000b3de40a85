import { checkExpectations } from "../reach/expectations.ts";
import { type Snapshot, snapshotOf } from "../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../reach/snapshot/stack-snapshot.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import { towerPolicy } from "../stack/manifests/tower.ts";
import { type Finding, isError } from "../stack/model/finding.ts";
import type { Mode } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";
import { stackTowerRules } from "../stack/model/tower-rules.ts";
import { finding } from "./catalogue.ts";
import { blockedJoinFindings, deniedNameFindings, expiryFindings, projectJoinFindings } from "./config-findings.ts";
import { Network } from "./network.ts";
import { allowFromFaults, DEFAULT_SYSTEM_PEERS } from "./no-allow-from.ts";
import { ruleFindings } from "./pack-rules.ts";
import type { RuleContext } from "./rule.ts";
import { applyWaivers, waiverFindings } from "./waivers.ts";

/** What `check` and `up` find in a stack: the pack's rules on its manifests and Tower joins, and the rules of config. */
export function stackFindings(stack: Stack, now: number): Finding[] {
  const lifetimes = new Map(stack.namespaces.map(({ name, lifetime }) => [name, lifetime]));
  const manifests = stack.namespaces.map((namespace) => namespaceManifests(namespace, stack));
  const namespaces = manifests.map(({ namespace }) => namespace);
  const network = new Network(snapshotOf({ namespaces, policies: manifests.flatMap(allPolicies) }));
  const ruleContext: RuleContext = {
    ...stackRuleContext(stack),
    network,
    lifetime: (name) => lifetimes.get(name) ?? "long-lived",
  };
  const findings = [
    ...namespaces.flatMap((object) => ruleFindings(object, network.policiesIn(object.metadata.name), ruleContext)),
    ...blockedJoinFindings(stack),
    ...deniedNameFindings(stack),
    ...projectJoinFindings(stack),
    ...expiryFindings(stack, now),
    ...towerFindings(stack, ruleContext),
  ];
  return [...applyWaivers(findings, stack.waivers, now), ...waiverFindings(stack.waivers, now)];
}

/** The stack's expectations, with what is known of `others`: the namespaces outside it. */
export function expectationFindings(stack: Stack, others?: Snapshot): Finding[] {
  if (stack.expect.length === 0) return [];
  return checkExpectations(stackSnapshot([stack], others), stack.expect).map(({ index, ...finding }) => ({
    ...finding,
    at: ["expect", index],
  }));
}

/** What a stack tells the rules about each of its namespaces. */
export function stackRuleContext(stack: Stack): Omit<RuleContext, "lifetime"> {
  const { platform, expect, tower } = stack;
  return { systemPeers: trustedPeers(stack), platform, expect, hasTower: tower !== undefined };
}

export function trustedPeers({ systemPeers }: Stack): string[] {
  return [...new Set([...DEFAULT_SYSTEM_PEERS, ...systemPeers.map(({ namespace }) => namespace)])];
}

function towerFindings(stack: Stack, ruleContext: RuleContext): Finding[] {
  const advice = "As a Tower join, it passes only while a waiver covers it. A gate and strategy: native need none.";
  return stackTowerRules(stack).flatMap(({ at, ...towerRule }) => {
    const policy = towerPolicy(towerRule);
    return allowFromFaults(policy, ruleContext).map(({ fault }) => ({
      ...finding("no-allow-from-in-long-lived", policy.metadata, `${fault}\n${advice}`),
      at,
    }));
  });
}

/** What the rules' findings come to in a mode. Expectations are not rules, and hold in every mode. */
export function underMode(findings: readonly Finding[], mode: Mode): Finding[] {
  if (mode === "off") return [];
  return findings.map((finding) =>
    mode === "inform" && isError(finding)
      ? { ...finding, severity: "warning", message: `Enforcing would refuse this. ${finding.message}` }
      : finding,
  );
}
