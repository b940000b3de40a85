import { type PodsConfig, podSelectorOf, requirements } from "../../kube/selector.ts";
import { withHash } from "../../stack/model/names.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { podsKey, type SelectionConfig, selectionKey } from "./spelling.ts";

/** A gate's name is part of a label's key and of policies' names. */
const LONGEST = 40;

/** Words as one valid name. It is empty if they hold no letter or digit. */
export function nameFrom(words: readonly string[]): string {
  return (
    words
      .join("-")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  ).join("-");
}

/** The first of `choices` that is short and not taken, or else the first with a hash of `identity` after it. */
export function freeName(
  choices: readonly string[],
  identity: string,
  isTaken: (name: string) => boolean,
  longest = LONGEST,
): string {
  const usable = choices.filter(Boolean);
  const free = usable.find((name) => name.length <= longest && !isTaken(name));
  if (free) return free;
  const hashed = withHash(usable[0] ?? "unnamed", identity, longest);
  return isTaken(hashed) ? freeName(choices, `${identity} again`, isTaken, longest) : hashed;
}

/** The pods and ports that a gate opens, and the joiner's pods that it admits. */
export type GateAccess = SelectionConfig & { from?: PodsConfig };

/** Text that is the same for two gates that give the same access. */
export function gateKey(gate: GateAccess): string {
  return `${selectionKey(gate)} ${podsKey(gate.from)}`;
}

/**
 * Names a gate after what it opens, as in `db-5432`. Only a gate that opens everything is called `default`. Without
 * `isTaken` the namespace's other gates are not known, so the name ends in a hash that sets it apart from them.
 */
export function gateName(gate: GateAccess, isTaken?: (name: string) => boolean): string {
  const [own, from] = [selectionWords(gate), gate.from ? ["from", ...podWords(gate.from)] : []];
  if (own.length + from.length === 0) return freeName([DEFAULT_GATE, "all"], gateKey(gate), isTaken ?? (() => false));
  const choices = [nameFrom(own), nameFrom([...own, ...from])];
  return freeName(
    choices,
    gateKey(gate),
    (name) => name === DEFAULT_GATE || (isTaken?.(name) ?? choices.includes(name)),
  );
}

/** Names an entry of `expose` after what it opens and, if that name is taken, after the first of its `cidrs`. */
export function exposureName(exposure: SelectionConfig & { cidrs?: string[] }, isTaken: (name: string) => boolean) {
  const [own, source] = [selectionWords(exposure), exposure.cidrs?.[0] ?? "anyone"];
  return freeName([nameFrom(own), nameFrom([...own, "from", source])], `${selectionKey(exposure)} ${source}`, isTaken);
}

function selectionWords({ pods, ports }: SelectionConfig): string[] {
  return [...(pods ? podWords(pods) : ports ? ["port"] : []), ...(ports ?? [])];
}

/** The words by which a person would call these pods, such as `db` or `not-canary`. */
export function podWords(pods: PodsConfig | undefined): string[] {
  return requirements(pods && podSelectorOf(pods)).flatMap(({ key, operator, values = [] }) => {
    const isTelling = values.some((value) => !/^(true|false|yes|no|)$/i.test(value));
    const words = isTelling ? values : [key.replace(/.*\//, "")];
    return operator === "NotIn" || operator === "DoesNotExist" ? ["not", ...words] : words;
  });
}

/** A name for a raw policy. Applied under a name that is taken, it would replace that policy. */
export function rawPolicyName(words: readonly string[], isTaken: (name: string) => boolean): string {
  return freeName([nameFrom(words)], words.join(), isTaken, 63);
}

/** A gate that is there to be joined inbound. Port 9 is "discard", so that joining it outbound gains nothing. */
export function callbackGate(isEgressRestricted: boolean, isTaken: (name: string) => boolean) {
  const gate = { ports: ["9"], ...(isEgressRestricted && { reachJoiners: true }) };
  return { name: freeName(["callbacks"], "callbacks", isTaken), gate };
}
