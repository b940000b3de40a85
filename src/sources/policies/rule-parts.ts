import ipaddr from "ipaddr.js";
import { z } from "zod";
import type { LabelSelector, PolicyType } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { singleAddress } from "../../reach/connections/address-blocks.ts";
import { portSet } from "../../reach/connections/ports.ts";
import { EVERYONE, type OpenPorts } from "../../reach/evaluator/openings.ts";
import {
  EVERY_OUTSIDE_KIND,
  type OrderedRule,
  type PodChoice,
  type RulePeer,
} from "../../reach/snapshot/ordered-policy.ts";
import { cidr } from "../schemas.ts";

/** What the readers of the different policy APIs share. */

export interface PolicyIdentity {
  readonly kind: string;
  /** `namespace/name`, or `name` for a cluster-wide policy. */
  readonly name: string;
  readonly namespace?: string;
}

export const ANY_END: RulePeer = { pods: EVERYONE, outside: EVERY_OUTSIDE_KIND };
export const BY_DOMAIN: RulePeer = { outside: ["world"], doubt: "matches domain names" };

/** Cilium and Calico take a bare address for the block that holds only that address. */
export const addressOrBlock = z
  .string()
  .transform((text) => (ipaddr.isValid(text) ? singleAddress(text) : text))
  .pipe(cidr);

export function podsIn(namespaceSelector: LabelSelector | undefined, podSelector?: LabelSelector): PodChoice {
  return { namespaces: requirements(namespaceSelector), pods: requirements(podSelector) };
}

export function allOf(parts: readonly OpenPorts[]): OpenPorts {
  return {
    ports: portSet(parts.flatMap(({ ports }) => ports)),
    namedPorts: parts.flatMap(({ namedPorts }) => namedPorts),
  };
}

export function inBothDirections(
  rulesOf: (field: "ingress" | "egress") => OrderedRule[],
): Record<PolicyType, OrderedRule[]> {
  return { Ingress: rulesOf("ingress"), Egress: rulesOf("egress") };
}

/** The doubt that a field raises if its schema does not list it. A newer version of the API may give it any meaning. */
export function strayField(value: object, { shape }: { shape: object }): string | undefined {
  const stray = Object.keys(value).find((key) => !Object.hasOwn(shape, key));
  return stray && `has the field ${JSON.stringify(stray)}, which nsjoin does not read`;
}
