import type { Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, satisfies } from "../../kube/selector.ts";
import { negated } from "../../reach/connections/pod-condition.ts";
import { EVERYONE } from "../../reach/evaluator/openings.ts";
import { type LabelPattern, narrowedChoice, type PodChoice } from "../../reach/snapshot/ordered-policy.ts";
import { unfilledValue } from "./rule-parts.ts";

/** The pods that any of these choices takes in. */
export type Alternatives = PodChoice[];

/** A selector can double its alternatives with each `&&`. Past this many, it is not understood. */
const MAX_ALTERNATIVES = 256;
const MAX_TOKENS = 2000;

const TOKEN = /"[^"]*"|'[^']*'|&&|\|\||==|!=|[\w./-]+|\S/g;
const TEXT_TESTS = new Map<string, LabelPattern["test"]>([
  ["contains", "includes"],
  ["starts", "startsWith"],
  ["ends", "endsWith"],
]);

/** Reads a selector in Calico's language, of pods or of namespaces. One that cannot be read may select anything. */
export function calicoSelector(text: string, of: LabelPattern["of"]): Alternatives {
  const tokens = text.match(TOKEN) ?? [];
  if (tokens.length === 0) return [EVERYONE];
  try {
    if (tokens.length > MAX_TOKENS) throw new SyntaxError();
    return new Parser(tokens, of).whole();
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return [{ ...EVERYONE, doubt: `has a selector that nsjoin cannot read: ${JSON.stringify(text.slice(0, 80))}` }];
  }
}

/** The pods that both take in. */
export function both(first: Alternatives, second: Alternatives): Alternatives {
  return first.flatMap((a) => second.map((b) => narrowedChoice(a, b)));
}

/** Each method takes whether its part must hold or fail, so that a `!` ends up at the single tests. */
class Parser {
  readonly #tokens: string[];
  readonly #of: LabelPattern["of"];

  constructor(tokens: string[], of: LabelPattern["of"]) {
    this.#tokens = tokens;
    this.#of = of;
  }

  whole(): Alternatives {
    const result = this.#any(true);
    if (this.#tokens.length > 0) throw new SyntaxError();
    return result;
  }

  #any(holds: boolean): Alternatives {
    let result = this.#every(holds);
    while (this.#skip("||")) result = joined(result, this.#every(holds), holds);
    return result;
  }

  #every(holds: boolean): Alternatives {
    let result = this.#single(holds);
    while (this.#skip("&&")) result = joined(result, this.#single(holds), !holds);
    return result;
  }

  #single(holds: boolean): Alternatives {
    if (this.#skip("!")) return this.#single(!holds);
    if (this.#skip("(")) return this.#closed(this.#any(holds), ")");
    const word = this.#take(/^[\w./-]+$/);
    if (!this.#skip("(")) return this.#comparison(word, holds);
    if (word === "has")
      return this.#closed(this.#test({ key: this.#take(/^[\w./-]+$/), operator: "Exists" }, holds), ")");
    if (word !== "all" && word !== "global") throw new SyntaxError();
    // No pod is global: that word selects the network sets and hosts that are in no namespace.
    return this.#closed((word === "all") === holds ? [EVERYONE] : [], ")");
  }

  #comparison(key: string, holds: boolean): Alternatives {
    const operator = this.#take(/^(==|!=|in|not|contains|starts|ends)$/);
    const test = TEXT_TESTS.get(operator);
    if (test) {
      if (operator !== "contains") this.#take(/^with$/);
      const [label, text] = [labelOf(key, this.#of), this.#string()];
      return [label ? { ...EVERYONE, patterns: [{ ...label, test, text, holds }] } : unread(key)];
    }
    if (operator === "not") this.#take(/^in$/);
    const values = operator.endsWith("=") ? [this.#string()] : this.#set();
    return this.#test({ key, operator: operator === "==" || operator === "in" ? "In" : "NotIn", values }, holds);
  }

  #test(written: Requirement, holds: boolean): Alternatives {
    const unfilled = unfilledValue(written);
    if (unfilled) return [{ ...EVERYONE, doubt: unfilled }];
    const requirement = holds ? written : negated(written);
    if (written.key === "projectcalico.org/orchestrator")
      return satisfies({ [written.key]: "k8s" }, requirement) ? [EVERYONE] : [];
    const label = labelOf(written.key, this.#of);
    if (!label) return [unread(written.key)];
    return [{ ...EVERYONE, [label.of === "pod" ? "pods" : "namespaces"]: [{ ...requirement, key: label.key }] }];
  }

  #set(): string[] {
    this.#take(/^\{$/);
    const values: string[] = [];
    while (!this.#skip("}")) {
      values.push(this.#string());
      this.#skip(",");
    }
    return values;
  }

  #string(): string {
    return this.#take(/^(["']).*\1$/s).slice(1, -1);
  }

  #closed(result: Alternatives, bracket: string): Alternatives {
    if (!this.#skip(bracket)) throw new SyntaxError();
    return result;
  }

  #skip(token: string): boolean {
    return this.#tokens[0] === token && this.#tokens.shift() !== undefined;
  }

  #take(pattern: RegExp): string {
    const token = this.#tokens.shift();
    if (token === undefined || !pattern.test(token)) throw new SyntaxError();
    return token;
  }
}

function joined(first: Alternatives, second: Alternatives, isEither: boolean): Alternatives {
  if ((isEither ? first.length + second.length : first.length * second.length) > MAX_ALTERNATIVES)
    throw new SyntaxError();
  return isEither ? [...first, ...second] : both(first, second);
}

/** The Kubernetes label behind one of Calico's. Undefined for those that come from a service account. */
function labelOf(key: string, of: LabelPattern["of"]): Pick<LabelPattern, "of" | "key"> | undefined {
  if (key === (of === "pod" ? "projectcalico.org/namespace" : "projectcalico.org/name"))
    return { of: "namespace", key: NAME_LABEL };
  if (of === "pod" && key.startsWith("pcns.")) return labelOf(key.slice("pcns.".length), "namespace");
  return of === "pod" && /^(pcsa\.|projectcalico\.org\/)/.test(key) ? undefined : { of, key };
}

function unread(key: string): PodChoice {
  return { ...EVERYONE, doubt: `selects by ${key}` };
}
