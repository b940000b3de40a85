import ipaddr from "ipaddr.js";
import { z } from "zod";
import type { LabelSelector, PolicyType, Requirement } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { singleAddress } from "../../reach/connections/address-blocks.ts";
import { portSet } from "../../reach/connections/ports.ts";
import { EVERY_PORT, EVERYONE, inNamespace, type OpenPorts } from "../../reach/evaluator/openings.ts";
import {
  type Action,
  EVERY_OUTSIDE_KIND,
  FOR_AN_ADDRESS,
  type OrderedRule,
  type PodChoice,
  type RulePeer,
} from "../../reach/snapshot/ordered-policy.ts";
import { quote } from "../../wording.ts";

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
function blockOf(text: string): string | undefined {
  const block = ipaddr.isValid(text) ? singleAddress(text) : text;
  return ipaddr.isValidCIDR(block) ? block : undefined;
}

/** A list of address blocks as written. A variable may stand for any of them, or for the whole list. */
export const writtenBlocks = z
  .unknown()
  .optional()
  .transform((value) => [value ?? []].flat().map(String));

/** The blocks that can be read, and the doubt that the others raise. */
export function readBlocks(written: readonly string[]): { cidrs: string[]; doubt?: string } {
  const unread = written.find((text) => !blockOf(text));
  return {
    cidrs: written.flatMap((text) => blockOf(text) ?? []),
    doubt: unread === undefined ? undefined : `has ${quote(unread)} ${FOR_AN_ADDRESS}`,
  };
}

/** A peer within these blocks. One that cannot be read may hold any address, and leaves the others certain. */
export function withinBlocks(peer: RulePeer, cidrs: readonly string[], except: readonly string[] = []): RulePeer[] {
  const [taken, left] = [readBlocks(cidrs), readBlocks(except)];
  const blocks = { cidrs: taken.cidrs, except: left.cidrs };
  return [
    ...(taken.cidrs.length > 0 ? [{ ...peer, blocks, doubt: peer.doubt ?? left.doubt }] : []),
    ...(taken.doubt ? [{ ...peer, doubt: taken.doubt }] : []),
  ];
}

/** The doubt about a selector's requirement if Flux, Helm or envsubst has yet to fill in one of its values. */
export function unfilledValue({ values }: Requirement): string | undefined {
  const value = values?.find((each) => /\$[{(]|\{\{/.test(each));
  return value && `selects by ${quote(value)}, which is not filled in`;
}

/** The doubt about something that does not fit its schema. */
export function unreadable({ issues }: z.ZodError): string {
  const [fault] = issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
  return `cannot be read (${fault})`;
}

/** What stands for a rule that cannot be read: it may match anything, with any of these actions. */
export function unreadRule(place: string, actions: readonly Action[], doubt: string, peer = ANY_END): OrderedRule[] {
  return actions.map((action) => ({ place, action, peers: [peer], ...EVERY_PORT, doubt }));
}

/** The pods of a namespace or, without one, of all. */
export function podsOfHome(namespace: string | undefined): PodChoice {
  return namespace ? { namespaces: inNamespace(namespace), pods: [] } : EVERYONE;
}

export function podsIn(namespaceSelector: LabelSelector | undefined, podSelector?: LabelSelector): PodChoice {
  return { namespaces: requirements(namespaceSelector), pods: requirements(podSelector) };
}

export function mergedPorts(parts: readonly OpenPorts[]): OpenPorts {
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
