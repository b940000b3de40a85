import { equal, subtract, union } from "../connections/ports.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { type Coverage, coverageOf } from "./coverage.ts";
import { judgedTraffic, TrafficJudge } from "./judge.ts";
import { type Recording, type Traffic, type TrafficRow, trafficRow } from "./recording.ts";

export interface CutTraffic {
  readonly coverage: Coverage;
  /** The most recently seen come first. `isCertain` is false where the flows or the policies leave it open. */
  readonly cut: readonly (TrafficRow & { readonly isCertain: boolean })[];
}

/** The recorded traffic that passes in `before` and would not in `after`, for any of some changes. */
export function cutTraffic(
  recording: Recording,
  changes: readonly { before: Snapshot; after: Snapshot }[],
): CutTraffic {
  const judges = changes.map(({ before, after }) => [new TrafficJudge(before), new TrafficJudge(after)] as const);
  const cut = judgedTraffic(recording)
    .toSorted((a, b) => (b.last ?? 0) - (a.last ?? 0) || b.count - a.count)
    .flatMap((traffic) => {
      const fates = judges.map(([before, after]) => fateOf(traffic, before, after));
      const isCertain = fates.includes("cut") && traffic.outcome === "passed";
      return fates.some((fate) => fate !== "kept") ? { ...trafficRow(traffic), isCertain } : [];
    });
  return { coverage: coverageOf(recording), cut };
}

type Fate = "kept" | "perhaps cut" | "cut";

function fateOf(traffic: Traffic, before: TrafficJudge, after: TrafficJudge): Fate {
  const { from, to } = traffic;
  const isDeleted = (name: string) =>
    before.snapshot.namespaces.get(name)?.object && !after.snapshot.namespaces.has(name);
  if ((to.kind === "pod" || to.kind === "service") && isDeleted(to.namespace)) return "cut";
  // The traffic did pass, so a reading that the earlier policies deny cannot be the true one.
  const outcomes = before
    .readings(traffic, after)
    .map((reading) => ({ was: before.access(reading), is: after.access(reading) }))
    .filter(({ was }) => was.ports.length + was.unknown.length > 0);
  const harmed = outcomes.filter(
    ({ was, is }) =>
      subtract(union(was.ports, was.unknown), is.ports).length > 0 &&
      !(equal(was.ports, is.ports) && equal(was.unknown, is.unknown)),
  );
  if (harmed.length > 0)
    return outcomes.every(({ is }) => is.ports.length + is.unknown.length === 0) ? "cut" : "perhaps cut";
  if (from.kind !== "pod" || !("namespace" in to)) return "kept";
  // An external target's gates are out of sight, so the joins to it are all that there is to go by.
  const gatesJoined = ({ snapshot }: TrafficJudge) =>
    snapshot.externalJoins
      .filter(
        ({ joiner, target, direction }) =>
          joiner === from.namespace && target === to.namespace && direction !== "inbound",
      )
      .map(({ gate }) => gate);
  const left = gatesJoined(after);
  if (gatesJoined(before).every((gate) => left.includes(gate))) return "kept";
  return left.length === 0 ? "cut" : "perhaps cut";
}
