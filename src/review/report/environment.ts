import { dump } from "js-yaml";
import type { Source } from "../../cluster/read/source.ts";
import type { NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { append } from "../../multimap.ts";
import { caveats } from "../../reach/caveats.ts";
import { connectionsAllowedBy } from "../../reach/connections/allowed-connections.ts";
import { connectionsInWords } from "../../reach/connections/connection-words.ts";
import { sharedEvaluator } from "../../reach/evaluator/evaluator.ts";
import { policyOpenings } from "../../reach/evaluator/openings.ts";
import { OtherParties } from "../../reach/other-parties.ts";
import { gapInWords, notJudged } from "../../reach/snapshot/gaps.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { adoptedIn } from "../../rules/audit/audit.ts";
import { RULES } from "../../rules/catalogue.ts";
import { CONCERNS, concernOf } from "../../rules/concerns.ts";
import { isWaived } from "../../rules/waivers.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { advertisedConsent } from "../../stack/model/consent.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { advertisedGates, gateLabel } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import { printable } from "../../wording.ts";
import { attentionIn } from "./attention.ts";
import { Causes, type LineFinder } from "./causes.ts";
import type { GateEntry, Joiner, ReportedEnvironment, RuleFindings } from "./contents.ts";
import { packSnapshot } from "./packed-snapshot.ts";
import { usedAccess } from "./used-access.ts";

interface EnvironmentInput {
  readonly name: string;
  /** What was read, as a sentence. */
  readonly description: string;
  readonly source: Source;
  readonly findings: readonly Finding[];
  readonly recording?: Recording;
  readonly lines: LineFinder;
  readonly now: number;
}

/** Gathers what a report holds of one cluster. */
export function environmentOf({ name, description, source, findings, recording, lines, now }: EnvironmentInput) {
  const { snapshot } = source;
  const causes = new Causes(source, lines, now);
  const evaluator = sharedEvaluator(snapshot);
  const objects = [...(source.observed?.namespaces.values() ?? [])].flatMap(({ object }) => object ?? []);
  const listsNamespaces = objects.length > 0;
  const isLive = objects.some(({ metadata }) => metadata.uid);
  const parties = new OtherParties(evaluator, listsNamespaces);
  return {
    name,
    source: description,
    network: packSnapshot(snapshot),
    listsNamespaces,
    namespaces: new Map([...snapshot.namespaces.keys()].map((namespace) => [namespace, causes.facts(namespace)])),
    causes: causes.ofPolicies(),
    systemPeers: causes.ofSystemPeers(),
    gates: gateCatalogue(snapshot, causes),
    attention: attentionIn({ source, evaluator, parties, causes, isLive, now }),
    findings: byRule(findings, adoptedIn({ snapshot: source.observed ?? snapshot, stacks: source.applied })),
    notJudged: notJudged(snapshot).map((gap) => printable(gapInWords(gap))),
    caveats: caveats(snapshot, "namespaces"),
    flows: recording && usedAccess(recording, parties, (namespace) => snapshot.namespaces.has(namespace)),
  } satisfies ReportedEnvironment;
}

/** The most urgent come first, as in the text of `audit`. */
function byRule(findings: readonly Finding[], isAdopted: (namespace: string) => boolean): RuleFindings[] {
  const byConcern = Map.groupBy(findings, (each) => concernOf(each, isAdopted));
  return CONCERNS.flatMap((concern) =>
    [...Map.groupBy(byConcern.get(concern) ?? [], ({ rule }) => rule)].map(([rule, found]) => ({
      concern,
      rule,
      description: RULES.get(rule)?.description,
      fix: RULES.get(rule)?.fix,
      found: found.map((each) => ({
        severity: isWaived(each) ? "waived" : each.severity,
        namespace: each.namespace,
        name: printable(each.name),
        message: printable(each.message),
      })),
    })),
  );
}

/** The gates that a snapshot's namespaces advertise, in order. */
function gateCatalogue(snapshot: Snapshot, causes: Causes): GateEntry[] {
  const objects = [...snapshot.namespaces.keys()].sort().flatMap((name) => snapshot.namespaces.get(name)?.object ?? []);
  const policies = new Map(snapshot.policies.map((policy) => [namespacedName(policy), policy]));
  const joiners = new Map<string, Joiner[]>();
  for (const namespace of objects) {
    const { name, labels } = namespace.metadata;
    for (const gate of joinedGates({ namespace })) {
      const label = gateLabel(gate.target, gate.gate);
      append(joiners, label, { name, direction: labels?.[label] ?? "", cause: causes.join(namespace, gate) });
    }
  }
  return objects.flatMap(({ metadata: { name: target, annotations } }) =>
    advertisedGates(annotations).map((gate): GateEntry => {
      const policy = policies.get(`${target}/${gatePolicyName(gate)}`);
      const declared = causes.declared(target)?.gates.find(({ name }) => name === gate);
      const { allow, deny = [] } = advertisedConsent(annotations, gate);
      const yaml = (value: object, flowLevel: number) => dump(value, { flowLevel, lineWidth: -1 });
      return {
        target,
        gate,
        description: declared?.description && printable(declared.description),
        admits: policy && admitsInWords(policy),
        consent: { allow, deny: [...new Set([...(declared?.deny ?? deniedNames(policy)), ...deny])] },
        where: causes.line(target, ["gates", gate], gatePolicyName(gate)),
        joiners: joiners.get(gateLabel(target, gate)) ?? [],
        paste: {
          join: yaml({ joins: [{ to: `${target}/${gate}`, reason: "Say why you need it" }] }, -1),
          external: yaml({ "nsjoin:external": [target] }, 1),
        },
      };
    }),
  );
}

function admitsInWords(gate: NetworkPolicy): string {
  return connectionsInWords(policyOpenings(gate, "Ingress").flatMap((it) => connectionsAllowedBy(it, "Ingress"))).join(
    "; ",
  );
}

function deniedNames(gate: NetworkPolicy | undefined): string[] {
  return requirements(gate?.spec.ingress?.[0]?.from?.[0]?.namespaceSelector).flatMap(
    ({ key, operator, values = [] }) => (key === NAME_LABEL && operator === "NotIn" ? values : []),
  );
}
