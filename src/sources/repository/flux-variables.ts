import { dump } from "js-yaml";
import { isKind, POLICY } from "../../kube/kinds.ts";
import type { Labels, Peer, PolicySpec } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { parseDocuments } from "../documents.ts";
import type { Unchecked } from "../schemas.ts";
import { signsIn } from "../unseen/signs.ts";
import type { PolicyPowers, Unseen } from "../unseen/unseen.ts";
import type { Delivery } from "./deliveries.ts";

const VARIABLE = /\$\$|\$\{(\w+)(?::?[=-]([^{}]{0,1000}))?\}/g;

/** Fills in the variables of Flux's `postBuild` that the files give a value. The others stay as they are written. */
export class FluxVariables {
  readonly #configMaps = new Map<string, Labels>();

  /** Ignores an object that is no ConfigMap. */
  learn(object: unknown): void {
    const { kind, metadata, data } = (object ?? {}) as { kind?: unknown; metadata?: Labels; data?: Labels };
    if (kind === "ConfigMap" && data) this.#configMaps.set(`ConfigMap ${metadata?.namespace}/${metadata?.name}`, data);
  }

  fill(object: unknown, { variables }: Pick<Delivery, "variables"> = {}, place = ""): unknown {
    const json = variables ? (JSON.stringify(object) ?? "") : "";
    if (!variables || !json.includes("${") || json.includes('/substitute":"disabled"')) return object;
    // The last source counts, so one that is not among the files may change the value of any before it.
    const unknownUpTo = variables.from.findLastIndex((source) => !this.#configMaps.has(source));
    const known = variables.from.slice(unknownUpTo + 1).map((source) => this.#configMaps.get(source) ?? {});
    const values = new Map([...known, variables.values].flatMap((it) => Object.entries(it)));
    // Flux fills in the YAML text, so a variable can become a number.
    const text = dump(object, { lineWidth: -1 }).replace(VARIABLE, (whole, name?: string, fallback?: string) => {
      if (name === undefined) return "$";
      return String(values.get(name) ?? (unknownUpTo < 0 ? fallback : undefined) ?? whole);
    });
    return [...parseDocuments(text, place)][0];
  }
}

const hasVariable = (value: unknown) => (JSON.stringify(value) ?? "").includes("${");

/**
 * What is known of an object that still has variables, and the gap that they leave. A variable that is taken as
 * written would be a name that matches nothing. The readers of other policy APIs have their own, narrower doubts.
 */
export function withoutUnfilled(object: Unchecked): { known?: Unchecked; gap?: Unseen } {
  const { apiVersion, kind, metadata, spec } = object;
  if (!hasVariable(object)) return { known: object };
  const subject = `${kind} ${[metadata?.namespace, metadata?.name].filter(Boolean).join("/")}`;
  const head = { cause: "elsewhere", subject, reason: "has a variable whose value is not among the files" } as const;
  const isPolicy = isKind(POLICY, String(apiVersion), String(kind));
  const { selector, ports, template } = spec ?? {};
  const plain = isPolicy ? withoutUnfilledBlocks((spec ?? {}) as PolicySpec) : undefined;
  const telling = [
    metadata?.namespace,
    kind === "Namespace" ? metadata?.name : (plain?.spec ?? [selector, ports, template?.metadata?.labels]),
  ];
  if (hasVariable(telling)) return { gap: { ...head, ...signsIn(JSON.stringify(object)) } };
  if (!plain || !hasVariable(spec)) return { known: object };
  const scope = { kinds: ["NetworkPolicy"] as const, namespaces: [String(metadata?.namespace ?? "")] };
  return { known: { ...object, spec: plain.spec }, gap: { ...head, ...scope, policy: plain.powers } };
}

/** A policy without the peers whose addresses are variables, and what those peers may add. */
function withoutUnfilledBlocks(spec: PolicySpec): { spec: object; powers: PolicyPowers } {
  const isUnfilled = (peer: Peer) => hasVariable(peer?.ipBlock);
  const kept = <Key extends "from" | "to">(rules: unknown, key: Key) =>
    Array.isArray(rules)
      ? rules.flatMap((rule: Partial<Record<Key, Peer[]>>) => {
          const peers = rule?.[key];
          if (!Array.isArray(peers) || !peers.some(isUnfilled)) return [rule];
          // A rule without peers would admit everyone.
          return peers.every(isUnfilled) ? [] : [{ ...rule, [key]: peers.filter((peer) => !isUnfilled(peer)) }];
        })
      : rules;
  const powers = (rules: unknown) => (hasVariable(rules) ? (["allow"] as const) : []);
  return {
    spec: {
      ...spec,
      policyTypes: policyTypes(spec),
      ingress: kept(spec.ingress, "from"),
      egress: kept(spec.egress, "to"),
    },
    powers: { ingress: powers(spec.ingress), egress: powers(spec.egress), isForAddresses: true },
  };
}
