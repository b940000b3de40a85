import type { NamespaceObject } from "../../kube/objects.ts";
import { quote, someOf } from "../../wording.ts";
import { advertisedGates, gateLabel, lifetimeOf } from "../model/labels.ts";
import type { Namespace } from "../model/stack.ts";
import type { Fate } from "./leaving.ts";
import { ownerOf } from "./ownership.ts";

export interface ClosingGate {
  readonly target: string;
  readonly gate: string;
  /** `target/gate`, as `closeGates` lists it. */
  readonly id: string;
  readonly cause: "closed" | "target turns short-lived";
}

/** The gates of a live namespace that other stacks can join now, and cannot once it is as `declared` or has left. */
export function closingGates(live: NamespaceObject, declared: Namespace | Fate): ClosingGate[] {
  const { name: target, labels, annotations } = live.metadata;
  const staying = "action" in declared ? undefined : declared;
  // A stack refuses to let go of a namespace that is still on offer, so the namespace's gates are not closing.
  if (lifetimeOf(labels) === "short-lived" || "heir" in declared) return [];
  return advertisedGates(annotations).flatMap((gate): ClosingGate[] => {
    const isDeclared = staying?.gates.some(({ name }) => name === gate);
    if (isDeclared && staying?.lifetime === "long-lived") return [];
    const cause = isDeclared ? "target turns short-lived" : "closed";
    return [{ target, gate, id: `${target}/${gate}`, cause }];
  });
}

/** What closing a gate does to the other stacks among `namespaces`. Undefined if none of them has joined the gate. */
export function closingVerdict(
  { target, gate, id, cause }: ClosingGate,
  namespaces: readonly NamespaceObject[],
  { owner, closeGates }: { owner: string; closeGates: readonly string[] },
): { isAccepted: boolean; message: string } | undefined {
  const label = gateLabel(target, gate);
  const joiners = namespaces.filter(
    (live) => live.metadata.labels?.[label] && ownerOf(live) !== owner && !live.metadata.deletionTimestamp,
  );
  if (joiners.length === 0) return undefined;
  const names = someOf(
    joiners.map((live) => `${live.metadata.name} (${quote(ownerOf(live) ?? "no owner")})`),
    50,
  );
  const refuse = (message: string) => ({ isAccepted: false, message });
  const joined = `while other stacks have joined it: ${names}.`;
  if (cause === "target turns short-lived") {
    return refuse(`"${target}" cannot become short-lived ${joined} End those joins, or close the gate ${id} first.`);
  }
  const message = `The gate ${id} would close ${joined}`;
  if (!closeGates.includes(id)) return refuse(`${message} End those joins, or accept it with closeGates: [${id}].`);
  return { isAccepted: true, message };
}
