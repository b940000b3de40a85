import { dump } from "js-yaml";
import type { Labels } from "../kube/objects.ts";
import { namespacedName } from "../kube/paths.ts";
import { requirements } from "../kube/selector.ts";
import { blockLines } from "../reach/advice/printing.ts";
import { concerning } from "../reach/connections/allowed-connections.ts";
import { connectionsInWords, selectorInWords } from "../reach/connections/connection-words.ts";
import { NO_PORTS, type PortSet, portsPhrase, subtract, union } from "../reach/connections/ports.ts";
import type { SideVerdict } from "../reach/evaluator/evaluator.ts";
import { ANYONE_OUTSIDE, isOutside } from "../reach/evaluator/outside.ts";
import { ruleInWords } from "../reach/evaluator/tiers.ts";
import type { Ruling } from "../reach/evaluator/verdict.ts";
import { editsOf } from "../reach/explain/edits.ts";
import type { LiveDifference } from "../reach/explain/live-difference.ts";
import type { Remedy } from "../reach/explain/remedy.ts";
import { doubtInWords } from "../reach/snapshot/ordered-policy.ts";
import { someOf } from "../wording.ts";
import type { ExplainAnswer } from "./explain-json.ts";

export function explanationText(answer: ExplainAnswer): string {
  const { from, to, remedy, laidOver, live, unenforced } = answer;
  // On a cluster, the question is about what happens now.
  const now = laidOver === "cluster" ? live : undefined;
  const shown: ExplainAnswer = now?.explanation ?? answer;
  const verdict = now ? `${liveHeadline(now)} now` : headline(answer, answer.outcome);
  const hasSides = !now || now.explanation !== undefined;
  return [
    [
      `${from} -> ${to}: ${verdict}`,
      ...(unenforced ? [`  ${unenforced}`] : []),
      ...shown.doubts.map((doubt) => `  ${doubtInWords(doubt)}.`),
    ].join("\n"),
    laidOver === "cluster" ? afterUpText(answer) : filesAloneText(answer),
    hasSides && sideText("egress", shown),
    hasSides && sideText("ingress", shown),
    [hasSides && pairRemark(shown), ...answer.remarks].filter(Boolean).join("\n"),
    answer.expectations.map((it) => `Mind the expectation "${it}": check fails if it is broken.`).join("\n"),
    remedy && remedyText(remedy, answer),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function headline(
  { ports, unknown, asked }: Pick<ExplainAnswer, "ports" | "unknown" | "asked">,
  outcome: string,
): string {
  if (outcome === "unknown" && unknown.length === 0) return outcome;
  const sets: Record<string, PortSet> = {
    allowed: ports,
    unknown,
    denied: subtract(asked ?? NO_PORTS, union(ports, unknown)),
  };
  const parts = Object.entries(sets).filter(([, set]) => set.length > 0);
  return parts.map(([word, set]) => `${word} on ${portsPhrase(set)}`).join(", ") || "denied";
}

function liveHeadline(live: LiveDifference): string {
  return live.outcome === "absent" ? "no connection" : headline(live, live.outcome);
}

function afterUpText(answer: ExplainAnswer): string {
  const { live, outcome, stacks = [] } = answer;
  if (!live) return "The stack gives the same answer, so pulumi up would not change it.";
  const isUnread = live.outcome === "unknown" && !live.explanation;
  return [
    `After pulumi up: ${headline(answer, outcome)}`,
    ...live.reasons.map((reason) => `  ${reason}`),
    ...(isUnread || stacks.length === 0 ? [] : [`To get there, run: ${upCommands(stacks)}`]),
  ].join("\n");
}

function filesAloneText({ laidOver, live }: ExplainAnswer): string | undefined {
  if (!laidOver) return undefined;
  const state = "This is the state after pulumi up. For the files alone, the answer is";
  if (!live) return `${state} the same.`;
  return [`${state}: ${liveHeadline(live)}.`, ...live.reasons.map((reason) => `  ${reason}`)].join("\n");
}

function upCommands(stacks: readonly string[]): string {
  return [...new Set(stacks)].map((stack) => `pulumi up --stack ${stack}`).join(" && ");
}

function sideText(direction: "egress" | "ingress", answer: ExplainAnswer): string | undefined {
  const { from, to, ends, asked, [direction]: side } = answer;
  const [title, own, peer] =
    direction === "egress" ? [`Egress from ${from}`, ends.from, to] : [`Ingress to ${to}`, ends.to, from];
  if (own.namespace === undefined) return undefined;
  if (!side) return `${title}: unknown\n  The policies of ${own.namespace} are not in this source.`;

  const isDenied = side.ports.length + side.unknown.length === 0;
  const passes = new Set(
    side.decidedBy
      .flatMap(({ passedBy }) => passedBy)
      .map((rule) => `${rule.tier} tier: ${ruleInWords(rule)} passes it on.`),
  );
  const { rules = [], isolating = [] } = Object.groupBy(side.decidedBy, ({ rule }) =>
    rule && !rule.place ? "isolating" : "rules",
  );
  const lines = [
    ...passes,
    ...rules.map((ruling) => rulingText(ruling, side)),
    ...(side.ports.length === 0 && isolating.length > 0
      ? isolationText(isolating, side, asked ? `${peer} on ${portsPhrase(asked)}` : peer)
      : []),
  ];
  const verdict = isDenied ? "denied" : headline({ ...side, asked: undefined }, "");
  return [`${title}: ${verdict}`, ...lines.map((line) => `  ${line}`)].join("\n");
}

function rulingText(
  { action, rule, ports, isCertain, isForSomePods }: Ruling,
  { decidedBy, isolatedBy }: SideVerdict,
): string {
  if (!rule) {
    if (isolatedBy.length > 0) return "Pods that no policy selects are open.";
    return decidedBy.length === 1 ? "No policy isolates it." : "What no rule decides is allowed.";
  }
  const verb = isCertain ? { allow: "allows", deny: "denies" }[action] : `may ${action}`;
  if (!rule.plain)
    return `${rule.tier} tier: ${ruleInWords(rule)} ${verb} ${portsPhrase(ports)}${isForSomePods ? " for some pods" : ""}`;
  const pods = oneLine(selectorInWords(requirements(rule.plain.policy.spec.podSelector)));
  return `${rule.policy} ${rule.place} ${verb} ${portsPhrase(ports)}${pods && ` for ${pods}`}`;
}

function isolationText(denials: readonly Ruling[], { isolatedBy, unknown }: SideVerdict, subject: string): string[] {
  const others = denials.flatMap(({ rule }) => (rule && rule.kind !== "NetworkPolicy" ? [ruleInWords(rule)] : []));
  const policies = someOf([...isolatedBy.map(namespacedName), ...others], 8);
  return [`Isolated by ${policies}.`, `No ${unknown.length > 0 ? "other " : ""}rule there allows ${subject}.`];
}

function pairRemark({ ends, outcome, egress, ingress, example, externalJoins }: ExplainAnswer): string | undefined {
  if (!egress || !ingress) {
    const joins = externalJoins.map(
      (join) => `${join.joiner} joins ${join.target} (gate ${join.gate}, ${join.direction}).`,
    );
    return joins.join("\n") || "This source shows no join between them.";
  }
  if (outcome === "denied" && egress.ports.length > 0 && ingress.ports.length > 0) {
    return "Each side allows something, but not for the same pods and port.";
  }
  const chosen = (["from", "to"] as const).filter((end) =>
    ends[end].members.some((each) => !isOutside(each) && !each.pod),
  );
  if (!example || !chosen.some((end) => labelText(example[end]))) return undefined;
  return `For example, ${chosen.map((end) => `${end} a pod with ${labelText(example[end]) || "no labels"}`).join(" ")}.`;
}

function labelText(labels: Labels): string {
  return oneLine(
    Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(","),
  );
}

function oneLine(text: string): string {
  return text.replaceAll("\n", "\\n");
}

function remedyText(remedy: Remedy, answer: ExplainAnswer): string {
  if (remedy.kind === "withheld") return `No change is offered. ${remedy.reason}`;
  if (remedy.kind === "evicted") {
    return `The gate ${remedy.gate} of ${remedy.target} lists ${remedy.joiner} under deny. Only ${remedy.target} can lift that.`;
  }
  const opened = remedy.opens.flatMap((change) => {
    const isByAddress = change.opened.every(({ all }) => concerning("address", all).length > 0);
    const nameOf = (end: "from" | "to") =>
      change[end] !== ANYONE_OUTSIDE.name ? change[end] : isByAddress ? answer[end] : "anyone";
    return connectionsInWords(change.opened).map(
      (ways) => `  ${nameOf("from")} -> ${nameOf("to")} on ${oneLine(ways)}`,
    );
  });
  const shown =
    opened.length > 8 ? [...opened.slice(0, 3), `  and ${opened.length - 4} more`, ...opened.slice(-1)] : opened;
  const effect =
    opened.length > 0 ? `The change below opens only this, and closes nothing:\n${shown.join("\n")}\n\n` : "";
  if (remedy.kind === "policies")
    return `${effect}To allow it, apply:\n\n${remedy.policies.map((policy) => dump(policy, { noRefs: true, lineWidth: -1 })).join("---\n")}`;
  const edits = answer.edits ?? editsOf(remedy, []);
  const steps = edits.map(({ file, merge, replaces }, index) => {
    const instead = replaces ? `, in place of the join to ${replaces}. Keep any expires and reason that it has` : "";
    const lead = index === 0 ? "To allow it, merge this" : "Merge this";
    return `${lead} into ${file ?? "the file that declares each namespace"}${instead}:\n\n${blockLines(merge).join("\n")}\n`;
  });
  const stacks = edits.flatMap(({ stack }) => stack ?? []);
  const last = answer.laidOver === "cluster" && stacks.length > 0 ? [`Then run: ${upCommands(stacks)}`] : [];
  return effect + [...steps, ...last].join("\n");
}
