import { z } from "zod";
import { splitGate } from "../model/names.ts";
import { isExceptInside, pods } from "./policy-schema.ts";
import { filledList, flag, object, oneOf, text } from "./shapes.ts";
import { strategy } from "./tower-schema.ts";
import * as value from "./values.ts";

/** The shapes of the keys that open or close the network. */

export const direction = oneOf("outbound", "inbound", "both");

const cidrs = (advice: string) => filledList(value.cidr, advice);
const except = z.array(value.cidr).optional().describe("Smaller blocks inside cidrs to leave out.");
const EXCEPT_RULE = {
  path: ["except"],
  message: "Each block under except must be a smaller block inside one of cidrs.",
};

const destination = object({
  cidrs: cidrs("List the address blocks to reach.").describe("Address blocks that the pods may reach."),
  except,
  ports: value.ports.optional().describe("Ports that the pods may reach there. Default: every port."),
  pods: pods.optional().describe("The namespace's own pods that may go there. Default: every pod."),
}).refine(isExceptInside, EXCEPT_RULE);

export const egress = z.union([
  oneOf("open", "restricted"),
  object({
    cidrs: cidrs("List the address blocks, or write egress: restricted.")
      .optional()
      .describe("Address blocks that every pod may reach on every port."),
    to: z.array(destination).optional().describe("Address blocks that some pods may reach on some ports."),
    apiServer: flag.optional().describe("Lets every pod reach the Kubernetes API server. Default: false."),
  }),
]);

export const gate = object({
  description: value.oneLine.optional().describe("What the gate leads to, for those who might join it."),
  pods: pods.optional().describe("The pods that joiners may reach. Default: every pod."),
  ports: value.ports
    .optional()
    .describe("Ports that joiners may reach: 80, 8000-8010, 53/UDP, or a container port's name. Default: every port."),
  from: pods.optional().describe("The pods of a joiner that the gate admits. Default: every pod."),
  allow: z
    .array(value.namePattern)
    .optional()
    .describe("Patterns, with * and ?, of the namespaces that may join. Default: any namespace."),
  deny: z
    .array(value.namePattern)
    .optional()
    .describe("Names and patterns of namespaces that may not join. A name also shuts out one that has joined."),
  reachJoiners: flag
    .optional()
    .describe("Under restricted egress, lets the gate's pods out to its inbound joiners. Default: false."),
});

const longJoin = object({
  to: value.joinTarget.describe("The target, or target/gate: a namespace of this stack, or one listed under external."),
  gate: value.name.optional().describe("The target's gate, if to does not name it. Default: default."),
  direction: direction
    .optional()
    .describe("outbound is joiner to target, inbound is target to joiner. Default: outbound."),
  pods: pods
    .optional()
    .describe(
      "The joiner's pods that the target may reach and, under restricted egress, that may go out. Default: every pod.",
    ),
  ports: value.ports
    .optional()
    .describe(
      "The joiner's ports that the target may reach. On an outbound join, the ports that its pods may go out to. Default: every port.",
    ),
  targetPods: pods
    .optional()
    .describe("Under restricted egress, the target's pods that the joiner may go out to. Default: every pod."),
  strategy: strategy
    .optional()
    .describe("native, or tower to have Ansible Tower write the old pair of policies. Default: native."),
  expires: value.expiry.optional().describe("When the join lapses. It ends at the first up or sweep after that."),
  reason: text
    .refine((reason) => reason.length <= 500, "A reason has at most 500 characters.")
    .optional()
    .describe("Why the join exists, for reviewers and auditors."),
}).refine(({ to, gate }) => !gate || !to.includes("/"), {
  path: ["gate"],
  message: "to names the gate already. Remove one of the two.",
});

export type JoinConfig = z.output<typeof longJoin>;

export const join = z.union([
  value.joinTarget.transform((to): JoinConfig => splitGate(to)),
  longJoin.transform((join): JoinConfig => ({ ...join, ...splitGate(join.to) })),
]);

export const exposure = object({
  pods: pods.optional().describe("The pods to expose. Default: every pod."),
  ports: filledList(value.port, "List the ports to expose.").describe("Ports to expose."),
  cidrs: cidrs("List the address blocks to admit.").optional().describe("Address blocks to admit."),
  except,
  anyone: flag.optional().describe("In place of cidrs, admits every source: any pod and any address."),
})
  .refine(({ cidrs, anyone }) => Boolean(cidrs) !== Boolean(anyone), {
    path: ["cidrs"],
    message: "Either list the address blocks under cidrs, or write anyone: true.",
  })
  .refine(isExceptInside, EXCEPT_RULE);

export const systemPeer = object({
  namespace: value.name.describe("The namespace to admit."),
  name: value.name.optional().describe("The name by which admit asks for the peer. Default: its namespace."),
  optIn: flag.optional().describe("Lets the peer reach only the namespaces that admit it. Default: false."),
  pods: pods.optional().describe("Its pods to admit. Default: every pod."),
  ports: value.ports.optional().describe("Ports that those pods may reach. Default: every port."),
});

const longAdmission = object({
  peer: value.name.describe("The name of an opt-in system peer."),
  pods: pods.optional().describe("The pods that the peer may reach. Default: every pod."),
  ports: value.ports.optional().describe("Ports that the peer may reach. Default: the peer's ports."),
});

export const admission = z.union([
  value.name.transform((peer): z.output<typeof longAdmission> => ({ peer })),
  longAdmission,
]);

export const dns = object({
  cidrs: cidrs("List the addresses of the DNS servers.").describe("Addresses of DNS servers, opened on port 53 only."),
});

export const apiServer = object({
  cidrs: cidrs("List the API server's addresses.").describe("The addresses behind the Service default/kubernetes."),
  ports: filledList(value.numberedPort, "List the API server's ports.").describe("Their ports, such as 443 or 6443."),
});
