import type { PortSet } from "../../reach/connections/ports.ts";
import { assumesNamespace, type TrafficJudge } from "../../reach/traffic/judge.ts";
import type { PodEnd, Traffic } from "../../reach/traffic/recording.ts";

/** Recorded traffic that the stack would stop, and the sides that would stop it. */
export interface Need extends Traffic {
  readonly needsEgress: boolean;
  readonly needsIngress: boolean;
}

export type PodNeed = Need & { readonly from: PodEnd; readonly to: PodEnd };

export function isBetweenPods<Kind extends Traffic>(it: Kind): it is Kind & { from: PodEnd; to: PodEnd } {
  return it.from.kind === "pod" && it.to.kind === "pod";
}

/** Undefined if the traffic surely passes, whatever the flows leave unsaid about it. */
export function needOf(traffic: Traffic, judge: TrafficJudge): Need | undefined {
  const stopped = judge
    .readings(traffic)
    .filter((reading) => !assumesNamespace(reading) && judge.access(reading).ports.length === 0)
    .map((reading) => judge.verdict(reading));
  if (stopped.length === 0) return undefined;
  const stops = (side: "egress" | "ingress") => stopped.some((verdict) => verdict[side].ports.length === 0);
  return { ...traffic, needsEgress: stops("egress"), needsIngress: stops("ingress") };
}

export function portOf({ protocol, port }: Traffic): PortSet {
  return [{ protocol, first: port, last: port }];
}
