import type { NamespaceObject } from "../../kube/objects.ts";
import { quote } from "../../wording.ts";
import { HAND_TO, KEEP_NAMESPACE, OWNER, RELEASED } from "../model/labels.ts";
import type { Namespace } from "../model/stack.ts";

/** Why `owner` may not have a namespace that exists, or undefined if it may. */
export function ownershipFault(
  live: NamespaceObject,
  owner: string,
  { adopt, handTo }: Pick<Namespace, "adopt" | "handTo">,
): string | undefined {
  const name = quote(live.metadata.name);
  const { [OWNER]: holder, [RELEASED]: lastOwner, [HAND_TO]: heir } = live.metadata.annotations ?? {};
  const adoptFrom = typeof adopt === "object" ? adopt.from : undefined;
  const write = (from: string) => `write adopt: { from: ${quote(from)} }`;
  if (holder) {
    if (holder === owner || (heir === owner && adoptFrom === holder)) return undefined;
    if (heir === owner)
      return `${name} belongs to ${quote(holder)}, which offers it to this stack. To take it, ${write(holder)}.`;
    if (holder === handTo) return `${name} has been handed to ${quote(holder)}. Remove it from this stack.`;
    return `${name} belongs to ${quote(holder)}. Choose another name, or have that stack write handTo: ${owner}.`;
  }
  if (lastOwner) {
    if (lastOwner === owner || adoptFrom === lastOwner) return undefined;
    return `${name} was released by ${quote(lastOwner)}, and still holds its workloads and Secrets. To take them, ${write(lastOwner)}.`;
  }
  return adopt === true ? undefined : `${name} already exists and has no owner. To take it, write adopt: true.`;
}

export function mustBeKept(annotations: Record<string, string> | undefined): boolean {
  return annotations?.[KEEP_NAMESPACE]?.toLowerCase() === "true";
}
