import { freeName, nameFrom, podWords } from "../../reach/advice/names.ts";
import { portTexts } from "../../reach/advice/spelling.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { selects } from "./joins.ts";
import type { PodNeed } from "./needs.ts";
import { bySelector, type Proposal, sharedSelector } from "./proposal.ts";

/** Proposes an opt-in system peer for each client namespace, and has each server admit it on the pods and ports that it used. */
export function planPeers(needs: readonly PodNeed[], { systemPeers }: Stack, proposal: Proposal): void {
  const taken = systemPeers.map(({ name }) => name);
  for (const [namespace, ofClient] of Map.groupBy(needs, ({ from }) => from.namespace)) {
    const clients = ofClient.map(({ from }) => from);
    let peer = systemPeers.find(
      (it) => it.optIn && it.namespace === namespace && clients.every((client) => selects(it.pods, client)),
    )?.name;
    if (!peer) {
      const pods = sharedSelector(clients);
      peer = freeName([namespace, nameFrom([namespace, ...podWords(pods)])], namespace, (it) => taken.includes(it), 63);
      taken.push(peer);
      const name = peer === namespace ? undefined : peer;
      proposal.addToStack({ systemPeers: [{ name, namespace, pods, optIn: true }] });
    }
    for (const [server, ofPair] of Map.groupBy(ofClient, ({ to }) => to.namespace)) {
      const admit = bySelector(ofPair, ({ to }) => to).map(({ pods, items }) => ({
        peer,
        pods,
        ports: portTexts(items),
      }));
      proposal.add(server, { admit });
    }
  }
}
