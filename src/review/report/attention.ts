import type { Source } from "../../cluster/read/source.ts";
import { blockHolds, PRIVATE_BLOCKS } from "../../reach/connections/address-blocks.ts";
import { ALL_PORTS, equal } from "../../reach/connections/ports.ts";
import type { Decision } from "../../reach/evaluator/decisions.ts";
import type { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { checkExpectations } from "../../reach/expectations.ts";
import type { OtherParties, OtherParty, PartyConnection } from "../../reach/other-parties.ts";
import { deadline } from "../../stack/lifecycle/expired.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { grantsInForce } from "../../stack/lifecycle/grants.ts";
import { DAY_MS, expiryMs } from "../../stack/model/expiry.ts";
import { isError } from "../../stack/model/finding.ts";
import { EXPIRES } from "../../stack/model/labels.ts";
import { printable } from "../../wording.ts";
import type { Causes } from "./causes.ts";
import { type Attention, type BrokenExpectation, type Lapsing, NOTICE_DAYS, type OutsideOpening } from "./contents.ts";
import { openToAll } from "./open-to-all.ts";

interface Judged {
  readonly source: Source;
  readonly evaluator: Evaluator;
  readonly parties: OtherParties;
  readonly causes: Causes;
  /** Whether the source shows a cluster as it runs, and not the manifests for one. */
  readonly isLive: boolean;
  readonly now: number;
}

/** What the first screen lists. */
export function attentionIn(judged: Judged): Attention {
  const { source, evaluator, parties, isLive, now } = judged;
  const { names } = evaluator;
  const grants = [...(source.observed?.namespaces.values() ?? [])]
    .flatMap(({ object }) => (object ? grantsInForce(object, now) : []))
    .map(({ joiner, target, gate, until, by, reason }) => ({
      joiner,
      gate: `${target}/${gate}`,
      until: expiryMs(until),
      by: printable(by),
      reason: printable(reason),
    }));
  return {
    open: openings(
      names.flatMap((name) => openToAll(evaluator, name) ?? []),
      isForEveryPodAndPort,
    ),
    // A namespace that has no policy is in the list above too, so those that a rule exposes come first here.
    internet: openings(
      names.flatMap((name) => parties.of(name, "Ingress").filter(({ party }) => isPublic(party))),
      ({ rule }) => rule !== undefined,
    ),
    expectations: source.stacks.some(({ stack }) => stack.expect.length > 0) ? brokenExpectations(judged) : undefined,
    grants: isLive || grants.length > 0 ? grants.sort((a, b) => a.until - b.until) : undefined,
    lapsing: [...endings(judged)].filter(({ at }) => at <= now + NOTICE_DAYS * DAY_MS).sort((a, b) => a.at - b.at),
  };
}

type Allowed = Omit<PartyConnection, "party"> & { party?: OtherParty };

/** The certain ones come first, and among them those that `isTelling` picks. */
function openings(connections: readonly Allowed[], isTelling: (decision: Decision) => boolean): OutsideOpening[] {
  const isCertain = ({ ports, party }: Allowed) => ports.length > 0 && party?.kind !== "unfilled";
  const rank = (each: Allowed) => (!isCertain(each) ? 2 : each.allowedBy.some(isTelling) ? 0 : 1);
  return connections
    .toSorted((a, b) => rank(a) - rank(b))
    .map((each) => ({ from: each.from, to: each.to, isCertain: isCertain(each) }));
}

function isForEveryPodAndPort({ all, none, ports }: Decision): boolean {
  return all.length + none.length === 0 && equal(ports, ALL_PORTS);
}

const NOT_PUBLIC = [...PRIVATE_BLOCKS, "127.0.0.0/8", "169.254.0.0/16", "fe80::/10", "::1/128"];

/** A block that is still a variable may be public. */
function isPublic(party: OtherParty): boolean {
  if (party.kind !== "addresses") return party.kind === "anywhere" || party.kind === "unfilled";
  return party.blocks.cidrs.some((cidr) => !NOT_PUBLIC.some((block) => blockHolds(block, cidr)));
}

/** Over a cluster, an expectation can be broken now, after `up`, or both. */
function brokenExpectations({ source: { snapshot, observed, stacks }, causes }: Judged): BrokenExpectation[] {
  const brokenIn = (judged: typeof snapshot) =>
    new Map(
      stacks.flatMap((owner) =>
        checkExpectations(judged, owner.stack.expect).map((found) => [
          found.message,
          { isCertain: isError(found), where: causes.stackLine(owner, ["expect", found.index]) },
        ]),
      ),
    );
  const after = brokenIn(snapshot);
  const before = observed ? brokenIn(observed) : after;
  return [...new Map([...before, ...after])].map(([message, found]) => {
    const when = !before.has(message)
      ? " That is only after pulumi up."
      : !after.has(message)
        ? " pulumi up mends that."
        : "";
    return { ...found, message: printable(message + when) };
  });
}

function* endings({ source: { snapshot, stacks }, causes, now }: Judged): Generator<Lapsing> {
  for (const { name: namespace, object } of snapshot.namespaces.values()) {
    if (!object) continue;
    // A ttl starts when the namespace is made, so it has no end yet in a stack that was not laid over a cluster.
    const at = deadline(object) || expiryMs(object.metadata.annotations?.[EXPIRES] ?? "");
    if (Number.isFinite(at)) yield { namespace, what: "the namespace", at, where: causes.line(namespace) };
    const granted = new Set(grantsInForce(object, now).map(({ target, gate }) => `${target}/${gate}`));
    for (const gate of joinedGates({ namespace: object })) {
      const { what, until, reason, where } = causes.join(object, gate);
      if (until && !granted.has(`${gate.target}/${gate.gate}`))
        yield { namespace, what: `its ${what}`, at: until, reason, where };
    }
  }
  for (const owner of stacks) {
    for (const [index, { rule, namespace, reason, expires }] of owner.stack.waivers.entries()) {
      const where = causes.stackLine(owner, ["waivers", index]);
      yield { namespace, what: `the waiver of ${rule}`, at: expiryMs(expires), reason: printable(reason), where };
    }
  }
}
