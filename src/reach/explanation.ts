import { Failure } from "../failure.ts";
import type { Expectation } from "../stack/model/stack.ts";
import { didYouMean, quote } from "../wording.ts";
import { caveats } from "./caveats.ts";
import { Evaluator, type SideVerdict, type Verdict } from "./evaluator.ts";
import { forbidding } from "./expectations.ts";
import { NO_PORTS, type PortSet, subtract } from "./ports.ts";
import { type Remedy, remedy } from "./remedy.ts";
import type { Caveat, ExternalJoin, Snapshot } from "./snapshot.ts";

export interface Explanation {
  readonly from: string;
  readonly to: string;
  /** The ports that were asked about, if any were. */
  readonly asked?: PortSet;
  /** `partial`: only some of the ports asked about pass. `unknown`: it is up to an external namespace. */
  readonly outcome: "allowed" | "partial" | "denied" | "unknown";
  /** The ports that are known to pass. */
  readonly ports: PortSet;
  /** Absent for the side of an external namespace. */
  readonly egress?: SideVerdict;
  readonly ingress?: SideVerdict;
  readonly example?: Verdict["example"];
  readonly externalJoins: readonly ExternalJoin[];
  readonly remedy?: Remedy;
  /** The `never` expectations about these two, which the remedy may break. */
  readonly expectations: readonly string[];
  readonly caveats: readonly Caveat[];
}

export function namesWorkload(name: string): boolean {
  return name.includes("/");
}

/** Why traffic passes or not, between two namespaces or two `namespace/workload` names. */
export function explain(
  snapshot: Snapshot,
  from: string,
  to: string,
  asked?: PortSet,
  expectations: readonly Expectation[] = [],
): Explanation {
  const evaluator = new Evaluator(snapshot, namesWorkload(from) ? "workloads" : "namespaces");
  for (const name of [from, to]) requireKnown(evaluator, name);
  const namespaces = [namespaceOf(from), namespaceOf(to)] as const;
  const verdict = evaluator.verdict(from, to, asked);
  const question = {
    from,
    to,
    asked,
    expectations: forbidding(expectations, ...namespaces),
    caveats: caveats(snapshot, evaluator.level, (name) => namespaces.includes(name)),
  };

  if (snapshot.external.has(from) || snapshot.external.has(to)) {
    return {
      ...question,
      // Even the known side may select the external namespace by labels that this source lacks.
      outcome: "unknown",
      ports: NO_PORTS,
      egress: snapshot.external.has(from) ? undefined : verdict.egress,
      ingress: snapshot.external.has(to) ? undefined : verdict.ingress,
      externalJoins: snapshot.externalJoins.filter((join) =>
        [join.joiner, join.target].every((end) => namespaces.includes(end)),
      ),
    };
  }
  const missing = subtract(asked ?? NO_PORTS, verdict.ports);
  const outcome = verdict.ports.length === 0 ? "denied" : missing.length > 0 ? "partial" : "allowed";
  const fix = outcome === "allowed" ? undefined : remedy(evaluator, from, to, asked && missing);
  return { ...question, ...verdict, outcome, externalJoins: [], remedy: fix };
}

function namespaceOf(name: string): string {
  return name.replace(/\/.*/, "");
}

function requireKnown({ level, names, snapshot }: Evaluator, name: string): void {
  const known = level === "workloads" ? names : [...names, ...snapshot.external];
  if (known.includes(name)) return;
  const what = level === "workloads" ? "workload" : "namespace";
  throw new Failure(`The source has no ${what} ${quote(name)}.${didYouMean(name, known)}`);
}
