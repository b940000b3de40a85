import { namespacedName } from "../kube/paths.ts";
import { connectionsInWords } from "../reach/connections/connection-words.ts";
import { portsJson } from "../reach/connections/ports.ts";
import type { SideVerdict } from "../reach/evaluator/evaluator.ts";
import { ruleInWords } from "../reach/evaluator/tiers.ts";
import type { Edit } from "../reach/explain/edits.ts";
import type { Explanation } from "../reach/explain/explanation.ts";
import type { LiveDifference } from "../reach/explain/live-difference.ts";
import type { Remedy } from "../reach/explain/remedy.ts";
import { unknownJson } from "../reach/snapshot/ordered-policy.ts";

/** Everything that `explain` prints. */
export interface ExplainAnswer extends Explanation {
  /** What the stack was laid over, if the answer is for the state after `up`. */
  readonly laidOver?: "cluster" | "files";
  readonly live?: LiveDifference;
  /** The named stacks that declare either end. */
  readonly stacks?: readonly string[];
  /** The remedy's config, file by file. */
  readonly edits?: readonly Edit[];
  /** Why no policy has any effect on this cluster, if that is known. */
  readonly unenforced?: string;
}

export function explanationJson(answer: ExplainAnswer) {
  const { from, to, outcome, ports, unknown, doubts, egress, ingress, translations, remedy, live } = answer;
  return {
    from,
    to,
    verdict: outcome,
    ports: portsJson(ports),
    unknown: unknown.length > 0 ? unknownJson(unknown, doubts) : undefined,
    servicePorts: translations?.map(({ port, targets }) => ({ port: portsJson(port)[0], targets: portsJson(targets) })),
    egress: egress ? sideJson(egress) : null,
    ingress: ingress ? sideJson(ingress) : null,
    example: answer.example,
    externalJoins: answer.externalJoins,
    remedy: remedy && { ...remedyJson(remedy), edits: answer.edits },
    expectations: answer.expectations,
    remarks: answer.unenforced ? [answer.unenforced, ...answer.remarks] : answer.remarks,
    afterUp: answer.laidOver && true,
    live: live && { verdict: live.outcome, ports: portsJson(live.ports), reasons: live.reasons },
    caveats: answer.caveats,
  };
}

function sideJson({ ports, isolatedBy, allowedBy, decidedBy }: SideVerdict) {
  return {
    ports: portsJson(ports),
    isolatedBy: isolatedBy.map(namespacedName),
    allowedBy: allowedBy.map(({ rule, ports, passing }) => ({
      policy: rule ? namespacedName(rule.policy) : null,
      rule: rule?.index ?? null,
      ports: portsJson(ports),
      passing: portsJson(passing),
    })),
    decidedBy: decidedBy.map(({ action, rule, ports, isCertain, passedBy }) => ({
      action,
      tier: rule?.tier ?? null,
      kind: rule?.kind ?? null,
      policy: rule?.policy ?? null,
      rule: rule?.place ?? null,
      ports: portsJson(ports),
      certain: isCertain,
      passedBy: passedBy.map(ruleInWords),
    })),
  };
}

function remedyJson(remedy: Remedy) {
  if (!("opens" in remedy)) return remedy;
  const opens = remedy.opens.map(({ from, to, gained, opened }) => ({
    from,
    to,
    ports: portsJson(gained),
    ways: connectionsInWords(opened),
  }));
  return { ...remedy, opens };
}
