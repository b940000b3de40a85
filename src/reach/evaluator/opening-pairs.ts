import type { Labels } from "../../kube/objects.ts";
import { exampleLabels } from "../connections/pod-condition.ts";
import { ALL_PORTS, intersect, NO_PORTS, type PortSet, subtract, union } from "../connections/ports.ts";
import { type Opening, portsAt } from "./openings.ts";
import type { Endpoint } from "./population.ts";

/** The ports on which some connection can use an opening of each side. */
export function portsThrough(egress: readonly Opening[], ingress: readonly Opening[], destination: Endpoint): PortSet {
  let ports = NO_PORTS;
  for (const out of egress) {
    for (const into of ingress) {
      if (ports === ALL_PORTS) return ports;
      ports = union(ports, through(out, into, destination, ports));
    }
  }
  return ports;
}

/** The ports on which one connection can use both openings, leaving out a result that adds nothing to `known`. */
export function through(
  egress: Opening,
  ingress: Opening,
  destination: Endpoint | undefined,
  known = NO_PORTS,
): PortSet {
  const ports = sharedPorts(egress, ingress, destination);
  // Pods that exist were matched with the selectors when the openings were looked up.
  if (destination?.pod) return ports;
  const adds = subtract(ports, known).length > 0;
  return adds && podMeeting(egress, ingress) && podMeeting(ingress, egress) ? ports : NO_PORTS;
}

export function sharedPorts(egress: Opening, ingress: Opening, destination: Endpoint | undefined): PortSet {
  return intersect(portsAt(egress, destination?.pod), portsAt(ingress, destination?.pod));
}

/** The labels of a pod that `own` opens and that the other side's opening takes as its peer. */
function podMeeting({ own }: Opening, other: Opening): Labels | undefined {
  return exampleLabels({ all: [...own.all, ...other.peer.pods], none: own.none });
}
