import type { Source } from "../../cluster/read/source.ts";
import { caveats } from "../../reach/caveats.ts";
import { sharedEvaluator } from "../../reach/evaluator/evaluator.ts";
import { OtherParties } from "../../reach/other-parties.ts";
import { gapInWords, notJudged } from "../../reach/snapshot/gaps.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { adoptedIn } from "../../rules/audit/audit.ts";
import { RULES } from "../../rules/catalogue.ts";
import { CONCERNS, concernOf } from "../../rules/concerns.ts";
import { isWaived } from "../../rules/waivers.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { printable } from "../../wording.ts";
import { attentionIn } from "./attention.ts";
import { Causes, type LineFinder } from "./causes.ts";
import type { ReportedEnvironment, RuleFindings } from "./contents.ts";
import { gateCatalogue } from "./gate-catalogue.ts";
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
