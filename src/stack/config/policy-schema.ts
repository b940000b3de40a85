import ipaddr from "ipaddr.js";
import { z } from "zod";
import { isBlockInside } from "../../kube/address-block.ts";
import { podSelectorOf, requirements } from "../../kube/selector.ts";
import { PORT_NAME } from "../model/ports.ts";
import { filledList, mapOf, object, oneOf, textWhere } from "./shapes.ts";
import { cidr, labelKey, labelValue } from "./values.ts";

/** A raw NetworkPolicy spec, checked as the API server would, and without the empty lists that it reads as "all". */

const requirement = object({
  key: labelKey,
  operator: oneOf("In", "NotIn", "Exists", "DoesNotExist"),
  values: z.array(labelValue).optional(),
}).refine(
  ({ operator, values = [] }) => operator.endsWith("In") === values.length > 0,
  "In and NotIn need values. Exists and DoesNotExist take none.",
);

export const labelSelector = object({
  matchLabels: mapOf(labelKey, labelValue).optional(),
  matchExpressions: z.array(requirement).optional(),
});

/** Labels alone, or a whole selector. A key called matchLabels with text under it is a label like any other. */
export const pods = z
  .union([mapOf(labelKey, labelValue), labelSelector])
  .refine(
    (pods) => requirements(podSelectorOf(pods)).length > 0,
    "This map is empty. Give the pods' labels, or remove the key to mean every pod.",
  );

/** Whether each block of `except` lies inside one of `cidrs`. A malformed block has an error of its own. */
export function isExceptInside({ cidrs = [], except = [] }: { cidrs?: string[]; except?: string[] }): boolean {
  if (![...cidrs, ...except].every((block) => ipaddr.isValidCIDR(block))) return true;
  return except.every((block) => cidrs.some((cidr) => isBlockInside(block, cidr)));
}

const ipBlock = object({ cidr, except: z.array(cidr).optional() }).refine(
  ({ cidr, except }) => isExceptInside({ cidrs: [cidr], except }),
  "Each block under except must be a smaller block inside cidr.",
);

const peer = object({
  namespaceSelector: labelSelector.optional(),
  podSelector: labelSelector.optional(),
  ipBlock: ipBlock.optional(),
}).refine(
  ({ ipBlock, namespaceSelector, podSelector }) => Boolean(ipBlock) !== Boolean(namespaceSelector ?? podSelector),
  "A peer has either an ipBlock, or a namespaceSelector, a podSelector or both.",
);

const PORT_RULE = "A port is a whole number from 1 to 65535.";
const portNumber = z.number().int(PORT_RULE).min(1, PORT_RULE).max(65535, PORT_RULE);
const portName = textWhere(
  (value) => !PORT_NAME.test(value) && "is not the name of a container's port. Write a number without quotes.",
);

const port = object({
  protocol: oneOf("TCP", "UDP", "SCTP").optional(),
  port: z.union([portNumber, portName]).optional(),
  endPort: portNumber.optional(),
}).refine(
  ({ port, endPort }) => endPort === undefined || (typeof port === "number" && port <= endPort),
  "endPort needs a numbered port that is not above it.",
);

const ports = filledList(port, "List the ports, or remove the key to mean every port.").optional();
const peers = filledList(peer, "List the peers, or remove the key to mean everyone.").optional();

export const policySpec = object({
  podSelector: labelSelector,
  policyTypes: filledList(oneOf("Ingress", "Egress"), "Name Ingress, Egress or both.")
    .refine((types) => new Set(types).size === types.length, "A type is listed twice. Name Ingress, Egress or both.")
    .optional(),
  ingress: z.array(object({ from: peers, ports })).optional(),
  egress: z.array(object({ to: peers, ports })).optional(),
}).superRefine(({ policyTypes, ingress, egress }, context) => {
  for (const [type, rules] of [
    ["Ingress", ingress],
    ["Egress", egress],
  ] as const) {
    if (!policyTypes || policyTypes.includes(type) || !rules?.length) continue;
    const message = `Kubernetes ignores these rules, since policyTypes lacks ${type}. Add it, or remove them.`;
    context.addIssue({ code: "custom", path: [type.toLowerCase()], message });
  }
});
