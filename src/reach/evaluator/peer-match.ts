import type { Requirement } from "../../kube/objects.ts";
import { satisfies } from "../../kube/selector.ts";
import { type Share, shareOf, shareOfAddresses, shareOfEveryone, shareOfPods } from "../connections/address-blocks.ts";
import { about, type FactSubject } from "../connections/allowed-connections.ts";
import { type AddressBlocks, fitsPattern, type PodChoice, type RulePeer } from "../snapshot/ordered-policy.ts";
import { isOutside, type OutsideEnd } from "./outside.ts";
import { type Endpoint, type Selection, selects } from "./population.ts";

/** Stands for every pod of every namespace at once. */
interface AnyPod {
  /** Whether some of those pods have known addresses, which need not be private ones. */
  readonly hasAddresses: boolean;
}

export type FarEnd = Endpoint | OutsideEnd | AnyPod;

/** What must still hold for a rule to match an end: facts about its pod, and things that nsjoin cannot know. */
export interface Match {
  readonly facts: readonly Requirement[];
  readonly unknowns: readonly Unknown[];
}

export const SURE: Match = { facts: [], unknowns: [] };

export interface Unknown {
  readonly reason: string;
  /** Unknowns with one key are true or false together. Without a key, an unknown stands alone. */
  readonly key?: string | object;
}

export function isAnyPod(end: FarEnd): end is AnyPod {
  return "hasAddresses" in end;
}

/** The facts that a pod of the endpoint must have to be selected. Undefined if none of its pods is. */
export function selectionFacts(
  selection: Selection,
  end: Endpoint | AnyPod,
  subject: FactSubject,
): Requirement[] | undefined {
  if (isAnyPod(end)) return [...about("peer", selection.namespaces), ...about(subject, selection.pods)];
  if (!selects(selection, end)) return undefined;
  return end.pod ? [] : about(subject, selection.pods);
}

/** Undefined if the choice surely takes in no pod of the end. */
export function matchChoice(choice: PodChoice, end: Endpoint | AnyPod, subject: FactSubject): Match | undefined {
  const facts = selectionFacts(choice, end, subject);
  if (!facts) return undefined;
  const tests = (choice.patterns ?? []).map((pattern): Test => {
    const labels = isAnyPod(end) ? undefined : end[pattern.of]?.labels;
    const share = labels ? shareOf([labels], (each) => fitsPattern(each, pattern)) : "some";
    return { share, key: pattern, reason: "tests part of a pod's label, which is judged only with --workloads" };
  });
  return afterTests({ facts, unknowns: choice.doubt ? [{ reason: choice.doubt, key: choice }] : [] }, tests);
}

/** Undefined if the peer surely does not take the end in. `pools` are the blocks that hold the pods, if they are known. */
export function matchPeer(
  peer: RulePeer,
  end: FarEnd,
  subject: FactSubject,
  pools?: readonly string[],
): Match | undefined {
  const doubts: Test[] = peer.doubt ? [{ share: "some", reason: peer.doubt }] : [];
  if (!isAnyPod(end) && isOutside(end)) return afterTests(SURE, [...outsideTests(peer, end), ...doubts]);
  const match = peer.pods && matchChoice(peer.pods, end, subject);
  return match && afterTests(match, [...podTests(peer, end, pools), ...doubts]);
}

function afterTests({ facts, unknowns }: Match, tests: readonly Test[]): Match | undefined {
  if (tests.some(({ share }) => share === "none")) return undefined;
  return { facts, unknowns: [...unknowns, ...tests.filter(({ share }) => share === "some")] };
}

type Test = Unknown & { readonly share: Share };

function podTests({ blocks }: RulePeer, end: Endpoint | AnyPod, pools?: readonly string[]): Test[] {
  if (!blocks) return [];
  const addresses = isAnyPod(end) ? [] : (end.pod?.instance?.addresses ?? []);
  if (addresses.length > 0) return [addressTest(blocks, addresses, shareOfPods)];
  const known = testsOfAnyAddress.get(blocks);
  const test = known && known.pools === pools ? known.test : addressTest(blocks, [], (it) => shareOfPods(it, pools));
  testsOfAnyAddress.set(blocks, { pools, test });
  return [isAnyPod(end) && end.hasAddresses ? { ...test, share: "some" } : test];
}

/** Comparing blocks is slow, and every pod without a known address gives the same answer. */
const testsOfAnyAddress = new WeakMap<AddressBlocks, { pools?: readonly string[]; test: Test }>();

function outsideTests({ outside = [], nodeLabels, blocks }: RulePeer, end: OutsideEnd): Test[] {
  const isTaken = (kind: (typeof outside)[number]) => outside.includes(kind);
  const kind = end.kinds.some(isTaken) ? "all" : end.either ? shareOf(end.either, isTaken) : "none";
  const tests: Test[] = [
    { share: kind, reason: `matches ${outside.includes("node") ? "nodes" : "no node"}, and ${end.name} may be a node` },
  ];
  if (nodeLabels?.length) {
    const hasLabels = (labels: OutsideEnd["nodes"][number]) => nodeLabels.every((each) => satisfies(labels, each));
    const share = end.nodes.length > 0 ? shareOf(end.nodes, hasLabels) : "some";
    tests.push({ share, reason: "selects nodes by label, and the source does not show which node this is" });
  }
  return blocks ? [...tests, addressTest(blocks, end.addresses, shareOfEveryone)] : tests;
}

function addressTest(
  blocks: AddressBlocks,
  addresses: readonly string[],
  guess: (blocks: AddressBlocks) => Share,
): Test {
  const key = JSON.stringify(blocks);
  if (addresses.length > 0) {
    return { key, share: shareOfAddresses(blocks, addresses), reason: "matches only some of the far end's addresses" };
  }
  return {
    key,
    share: guess(blocks),
    reason: "matches by address, and the source does not show the far end's address",
  };
}
