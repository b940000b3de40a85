import { quote } from "../../wording.ts";
import { type ConfigOutline, joinsOf } from "./outline.ts";
import type { Problem } from "./problem.ts";

/**
 * What a namespace's lifetime forbids. A long-lived namespace joins only outbound, and only long-lived targets. A
 * short-lived one is never global, nor a system peer.
 */
export function* lifetimeProblems(stack: ConfigOutline): Generator<Problem> {
  const isShortLived = (name: string) => stack.namespaces.get(name)?.lifetime === "short-lived";
  for (const [index, peer] of stack.systemPeers?.entries() ?? []) {
    if (!peer?.namespace || !isShortLived(peer.namespace)) continue;
    const message = `${quote(peer.namespace)} is short-lived, and whoever takes its name next would reach every namespace.`;
    yield { path: ["systemPeers", index, "namespace"], message };
  }
  for (const [name, namespace] of stack.namespaces) {
    if (namespace.global && isShortLived(name)) {
      yield { path: ["namespaces", name, "global"], message: "Only a long-lived namespace can be global." };
    }
    if (namespace.lifetime !== "long-lived") continue;
    for (const { to, direction, strategy, index } of joinsOf(namespace, stack)) {
      // What a Tower join leaves in a long-lived namespace is a finding, which a waiver can let pass.
      if (strategy === "tower") continue;
      const path = ["namespaces", name, "joins", index];
      if (isShortLived(to)) {
        const message = `A long-lived namespace cannot join the short-lived ${quote(to)}. Let ${quote(to)} join it, with direction: inbound.`;
        yield { path, message };
      } else if (direction !== "outbound") {
        const source = namespace.joins?.[index]?.direction
          ? ""
          : ` This join is ${direction} because of defaults.direction.`;
        const message = `A long-lived namespace may join only outbound.${source} For traffic the other way, let ${quote(to)} join a gate of this one.`;
        yield { path, message };
      }
    }
  }
}
