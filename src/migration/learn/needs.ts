import { intersect, type PortSet, portSet } from "../../reach/connections/ports.ts";
import { assumesNamespace, type TrafficJudge } from "../../reach/traffic/judge.ts";
import type { PodEnd, Traffic } from "../../reach/traffic/recording.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Expectation } from "../../stack/model/stack.ts";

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

/** Says which `never` forbids some of `ports` between two namespaces. Without `from`, it looks at any client. */
export type Forbids = (from: string | undefined, to: string, ports: PortSet) => Expectation | undefined;

export function forbidder(expectations: readonly Expectation[]): Forbids {
  const nevers = expectations
    .filter(({ reach }) => reach === "never")
    .map((it) => ({ it, isFrom: nameFilter([it.from]), isTo: nameFilter([it.to]) }));
  return (from, to, ports) =>
    nevers.find(
      ({ it, isFrom, isTo }) =>
        from !== to &&
        (!from || isFrom(from)) &&
        isTo(to) &&
        (!it.ports || intersect(portSet(it.ports), ports).length > 0),
    )?.it;
}
