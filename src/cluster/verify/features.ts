import type { PolicyPort } from "../../kube/objects.ts";
import type { StackConfig } from "../../stack/config/schema.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { stackManifests } from "../../stack/manifests/stack.ts";
import type { PolicySettings, Stack } from "../../stack/model/stack.ts";
import type { ProbedPort } from "./probe-script.ts";

/**
 * What nsjoin relies on, and the small stack that shows it. Each feature has pods and ports of its own, so that a
 * plugin that ignores one feature fails that one alone.
 */

const ROLES = ["target", "joiner", "stranger", "restricted"] as const;
type Role = (typeof ROLES)[number];

/** `role/pod`. A pod has the label `app` with its name. */
export type PodName = `${Role}/${string}`;

export interface FeatureTrial {
  readonly from: PodName;
  readonly to: PodName | "DNS";
  readonly port: ProbedPort;
  readonly isOpen: boolean;
}

export interface Feature {
  readonly name: string;
  readonly trials: readonly FeatureTrial[];
  /** Present if the feature is tried only for a stack that has such a port. */
  readonly isUsedBy?: (port: PolicyPort) => boolean;
}

/** The pod whose node the clients avoid, and the one client that shares it. */
export const [DATABASE, NEIGHBOUR]: [PodName, PodName] = ["target/db", "stranger/neighbour"];
export const NAMED_PORT = { name: "named", port: "TCP/7020" } as const;

function open(from: PodName, to: FeatureTrial["to"], port: ProbedPort): FeatureTrial {
  return { from, to, port, isOpen: true };
}

function closed(from: PodName, to: FeatureTrial["to"], port: ProbedPort): FeatureTrial {
  return { from, to, port, isOpen: false };
}

export const FEATURES: readonly Feature[] = [
  {
    name: "default-deny",
    trials: [
      closed("stranger/client", "target/other", "TCP/7002"),
      closed(NEIGHBOUR, DATABASE, "TCP/7002"),
      open("target/client", DATABASE, "TCP/7002"),
    ],
  },
  {
    name: "a join",
    trials: [
      open("joiner/client", DATABASE, "TCP/7001"),
      closed("stranger/client", DATABASE, "TCP/7001"),
      open("target/client", "joiner/web", "TCP/7001"),
      closed("stranger/client", "joiner/web", "TCP/7001"),
    ],
  },
  { name: "a gate's pods", trials: [closed("joiner/client", "target/other", "TCP/7001")] },
  { name: "a gate's ports", trials: [closed("joiner/client", DATABASE, "TCP/7002")] },
  {
    name: "restricted egress",
    trials: [open("restricted/client", DATABASE, "TCP/7001"), closed("restricted/client", "stranger/web", "TCP/7001")],
  },
  { name: "DNS under restricted egress", trials: [open("restricted/client", "DNS", "UDP/53")] },
  {
    name: "port ranges",
    isUsedBy: ({ endPort }) => endPort !== undefined,
    trials: [
      open("joiner/client", "target/range", "TCP/7010"),
      open("joiner/client", "target/range", "TCP/7012"),
      closed("joiner/client", "target/range", "TCP/7013"),
    ],
  },
  {
    name: "named ports",
    isUsedBy: ({ port }) => typeof port === "string",
    trials: [
      open("joiner/client", "target/named", NAMED_PORT.port),
      closed("joiner/client", "target/named", "TCP/7021"),
    ],
  },
  {
    name: "UDP",
    isUsedBy: ({ protocol }) => protocol === "UDP",
    trials: [
      open("joiner/client", "target/udp", "UDP/7030"),
      closed("joiner/client", "target/udp", "UDP/7031"),
      closed("stranger/client", "target/udp", "UDP/7030"),
    ],
  },
];

/** It is tried last, after the joiner's joins are taken away. The other joiner must keep its own. */
export const END_OF_JOIN: Feature = {
  name: "the end of a join",
  trials: [
    closed("joiner/client", DATABASE, "TCP/7001"),
    closed("target/client", "joiner/web", "TCP/7001"),
    open("restricted/client", DATABASE, "TCP/7001"),
  ],
};

/** The ports that a stack's policies name. */
export function portsIn(stack: Stack): PolicyPort[] {
  return stackManifests(stack)
    .filter((object) => object.kind === "NetworkPolicy")
    .flatMap(({ spec }) => [...(spec.ingress ?? []), ...(spec.egress ?? [])])
    .flatMap(({ ports = [] }) => ports);
}

/** Without a stack whose namespaces are known, every feature is tried. */
export function featuresOf(stack: Stack | undefined): Feature[] {
  const ports = stack?.namespaces.length ? portsIn(stack) : undefined;
  return FEATURES.filter(({ isUsedBy }) => !isUsedBy || !ports || ports.some(isUsedBy));
}

export function scratchStack(
  nameOf: (role: Role) => string,
  settings: Pick<PolicySettings, "platform" | "dnsCidrs">,
): Stack {
  const gate = (app: string, port: string) => ({ pods: { app }, ports: [port] });
  const gates = {
    default: gate("db", "7001"),
    range: gate("range", "7010-7012"),
    named: gate("named", NAMED_PORT.name),
    udp: gate("udp", "7030/UDP"),
  };
  const to = nameOf("target");
  const namespaces: StackConfig["namespaces"] = {
    [to]: { lifetime: "long-lived", gates },
    [nameOf("joiner")]: {
      lifetime: "short-lived",
      joins: Object.keys(gates).map((gate) => ({ to, gate, direction: gate === "default" ? "both" : "outbound" })),
    },
    [nameOf("stranger")]: { lifetime: "short-lived", isolate: false },
    [nameOf("restricted")]: { lifetime: "short-lived", egress: "restricted", joins: [{ to }] },
  };
  return { ...stackModel("nsjoin/verify", { namespaces }), ...settings };
}
