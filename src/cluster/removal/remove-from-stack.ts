import type { NamespaceObject } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath } from "../../kube/paths.ts";
import { closingGates, closingVerdict } from "../../stack/lifecycle/closing-gates.ts";
import { fateOnLeaving } from "../../stack/lifecycle/leaving.ts";
import { ownerOf } from "../../stack/lifecycle/ownership.ts";
import { gateLabel } from "../../stack/model/labels.ts";
import { claimOn, hasIdentity, isFromThisRun } from "../claiming/claim-id.ts";
import { retryOnConflict } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";
import { ejectNamespace } from "../eject.ts";
import type { Run } from "../run.ts";
import { decideRemoval, type Removal, type RemovalDecision } from "./delete-or-release.ts";
import { release } from "./release.ts";
import type { Teardown } from "./teardown.ts";

/** With `delete`, the namespace is terminating, and the caller waits for it to go. */
type Outcome = RemovalDecision & { readonly terminating?: NamespaceObject };

/** Takes one namespace out of its stack, in either form. This is the only way in which a stack deletes a namespace. */
export async function removeFromStack(
  client: Client,
  removal: Removal,
  teardown: Teardown,
  run: Run,
): Promise<Outcome> {
  // Draining takes time, so the namespace is read and judged again before each step.
  for (;;) {
    const outcome = await retryOnConflict(async (): Promise<Outcome | undefined> => {
      const live = await client.get<NamespaceObject>(namespacePath(removal.claimed.name));
      if (!live) return { action: "nothing" };
      const decision = await judgeRemoval(client, live, removal, run);
      if (decision.action === "delete") {
        return (await teardown.step(live)) ? { ...decision, terminating: live } : undefined;
      }
      if (decision.action === "release") await release(client, live, removal.claimed);
      if (decision.action === "eject") await ejectNamespace(client, live);
      return decision;
    });
    if (outcome) return outcome;
  }
}

/** What `removeFromStack` would do. It writes nothing. */
export async function judgeRemoval(
  client: Client,
  live: NamespaceObject,
  removal: Removal,
  run: Run,
): Promise<RemovalDecision> {
  const { claimed } = removal;
  const claim = claimOn(live);
  const isUnseen = claim && claim !== claimed.claim && !run.recorded.has(claim) && !isFromThisRun(claim, run);
  const saved = isUnseen && ownerOf(live) === claimed.owner ? await run.engine.readState(claimed) : undefined;
  // Without a refresh, the run has not seen the state's other resources, of which one may have taken the namespace over.
  if (claim && saved?.claims.has(claim)) return { action: "nothing" };
  // If a killed run had begun to do so, the namespace is still this resource's.
  const isOwn = claim && saved?.identities.some((identity) => hasIdentity(claim, identity));
  const decision = decideRemoval(live, isOwn ? { ...removal, claimed: { ...claimed, claim } } : removal, run);
  if (decision.action !== "release" && decision.action !== "delete") return decision;
  const why = await joinedGateFault(client, live, removal.claimed.owner, run);
  return why ? { action: "refuse", why } : decision;
}

/** A destroy runs no program, so the provider makes the check on closing gates that the program would have made. */
export async function joinedGateFault(client: Client, live: NamespaceObject, owner: string, run: Run) {
  if (run.isUpdate || live.metadata.deletionTimestamp) return undefined;
  const messages: string[] = [];
  for (const closing of closingGates(live, fateOnLeaving(live))) {
    const labelSelector = gateLabel(closing.target, closing.gate);
    const joiners = await client.list<NamespaceObject>(NAMESPACES, { labelSelector });
    const verdict = closingVerdict(closing, joiners, { owner, closeGates: run.closeGates });
    if (verdict && !verdict.isAccepted) messages.push(verdict.message);
  }
  return messages.join("\n") || undefined;
}
