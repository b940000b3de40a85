import { Failure } from "../../failure.ts";
import { NO_PORTS, type PortSet, portSet, portsPhrase, subtract, union } from "../../reach/connections/ports.ts";
import type { SideVerdict } from "../../reach/evaluator/evaluator.ts";
import { type Explanation, judge } from "../../reach/explain/explanation.ts";
import { doubtInWords } from "../../reach/snapshot/ordered-policy.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { DEFAULT_DENY } from "../../stack/model/names.ts";
import { parsePortRange } from "../../stack/model/ports.ts";
import { quote, someOf } from "../../wording.ts";
import type { Answers } from "./answers.ts";
import type { Cause } from "./contents.ts";

/** The answer to "Can A reach B?", in sentences. The verdict is that of `explain`. */
interface Answer {
  readonly outcome: Explanation["outcome"] | "unanswered";
  readonly headline: string;
  readonly remarks: readonly string[];
  readonly sides: readonly SideAnswer[];
  /** The gates that the client could ask to join. */
  readonly gates: readonly string[];
  readonly caveats: readonly Caveat[];
}

export interface SideAnswer {
  readonly title: string;
  readonly reasons: readonly { readonly says: string; readonly causes: readonly Cause[] }[];
}

export function answer(answers: Answers, from: string, to: string, port: string): Answer {
  try {
    const [source = "", destination = ""] = [from, to].map((end) => end.trim().toLowerCase());
    if ([source, destination].some((end) => /\/|\.svc/.test(end))) {
      throw new Failure("Give a namespace or one address. For a workload or a Service, run nsjoin explain.");
    }
    return inWords(answers, judge(answers.snapshot, source, destination, askedPorts(port.trim())));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { outcome: "unanswered", headline: error.message, remarks: [], sides: [], gates: [], caveats: [] };
  }
}

function askedPorts(text: string): PortSet | undefined {
  if (!text) return undefined;
  const range = parsePortRange(text.replace(/^([a-z]+)\/(.*)$/i, "$2/$1"));
  if (!range) throw new Failure(`${quote(text)} is not a port. Write 80, 8000-8010 or 53/UDP, from 1 to 65535.`);
  return portSet([range]);
}

function inWords(answers: Answers, judged: Explanation): Answer {
  const { from, to, ends, outcome, ports, egress, ingress, doubts, externalJoins } = judged;
  const isEachSideOpen = Boolean(egress?.ports.length && ingress?.ports.length);
  const isShut = (outcome === "denied" || outcome === "partial") && ends.from.namespace !== undefined && from !== to;
  const pods = ports.length > 0 ? answers.podsInWords(ends.from.members, ends.to.members, ports) : [];
  const side = (type: "Egress" | "Ingress", verdict: SideVerdict | undefined): SideAnswer[] => {
    const [own, far] = type === "Egress" ? [ends.from.namespace, to] : [ends.to.namespace, from];
    if (own === undefined) return [];
    const title = `${type === "Egress" ? "Out of" : "Into"} ${own}`;
    const unknown = [{ says: `Its policies are not in this report.`, causes: [] }];
    return [{ title, reasons: verdict ? reasonsOf(answers, type, own, far, verdict) : unknown }];
  };
  return {
    outcome,
    headline: headline(judged),
    remarks: [
      ...pods.map((words) => `Only ${words}.`),
      ...doubts.map((doubt) => `${doubtInWords(doubt)}.`),
      ...externalJoins.map(({ joiner, target, gate }) => `${joiner} joins ${target} through the gate ${gate}.`),
      ...(outcome === "denied" && isEachSideOpen
        ? ["Each side allows something, but not for the same pods and port."]
        : []),
      ...[ends.from, ends.to].flatMap(({ namespace, remark }) =>
        namespace === undefined && remark ? "The address is taken to be that of no pod or Service." : [],
      ),
    ],
    sides: [...side("Egress", egress), ...side("Ingress", ingress)],
    gates: answers.environment.gates
      .filter(({ target, joiners }) => isShut && target === to && !joiners.some(({ name }) => name === from))
      .map(({ target, gate }) => `${target}/${gate}`),
    caveats: judged.caveats,
  };
}

function headline({ from, to, ports, unknown, asked, outcome }: Explanation): string {
  const denied =
    outcome === "unknown" && unknown.length === 0 ? NO_PORTS : subtract(asked ?? NO_PORTS, union(ports, unknown));
  const sentences = [
    ports.length > 0 && `${from} can reach ${to} on ${portsPhrase(ports)}.`,
    unknown.length > 0 && `Whether ${from} can reach ${to} on ${portsPhrase(unknown)} is unknown.`,
    denied.length > 0 && `${from} cannot reach ${to} on ${portsPhrase(denied)}.`,
  ];
  const otherwise =
    outcome === "unknown" ? `Whether ${from} can reach ${to} is unknown.` : `${from} cannot reach ${to}.`;
  return sentences.filter(Boolean).join(" ") || otherwise;
}

function reasonsOf(answers: Answers, type: "Egress" | "Ingress", own: string, far: string, side: SideVerdict) {
  const { rules = [], isolating = [] } = Object.groupBy(side.decidedBy, ({ rule }) =>
    rule && !rule.place ? "isolating" : "rules",
  );
  const reasons = rules.map((ruling) => {
    const verb = { allow: "allowed", deny: "denied" }[ruling.action];
    const says = `${ruling.isCertain ? `It is ${verb}` : `It may be ${verb}`} on ${portsPhrase(ruling.ports)}:`;
    return { says, causes: answers.causesOf(type, own, far, ruling.rule) };
  });
  if (side.ports.length > 0 || isolating.length === 0) return reasons;
  const others = isolating.flatMap(({ rule }) => (rule && rule.kind !== "NetworkPolicy" ? [rule.policy] : []));
  const says = `No ${reasons.length > 0 ? "other " : ""}rule there allows it. It is isolated by:`;
  const names = side.isolatedBy.map(({ metadata }) => metadata.name);
  const what = someOf([...(names.includes(DEFAULT_DENY) && type === "Ingress" ? [DEFAULT_DENY] : names), ...others], 8);
  return [...reasons, { says, causes: [{ what, where: answers.environment.namespaces.get(own)?.where }] }];
}
