import { didYouMean, quote, someOf } from "../../wording.ts";
import { basePolicies } from "../manifests/base-policies.ts";
import { namespaceObject } from "../manifests/stack.ts";
import { joinConsentFaults } from "../model/consent.ts";
import type { Namespace, Stack } from "../model/stack.ts";
import { type Problem, under } from "./problem.ts";
import type { StackConfig } from "./schema.ts";
import { stackModel } from "./stack-model.ts";

/** Kubernetes allows 256 KiB for all of an object's annotations. The rest is room for what others add. */
const ANNOTATION_BYTES = 254 * 1024;

/** The checks that need a config which has passed the schema. */
export function* modelProblems(config: StackConfig): Generator<Problem> {
  // At the start of time no join has lapsed, so each join has the index that it has in the config.
  const stack = stackModel("project/stack", config, 0);
  const byName = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  yield* peerNameProblems(stack);
  for (const namespace of stack.namespaces) {
    const found = [
      ...admitProblems(config.namespaces?.[namespace.name]?.admit ?? [], stack),
      ...consentProblems(namespace, byName),
      ...objectProblems(namespace, stack),
    ];
    yield* under(["namespaces", namespace.name], found);
  }
}

function* peerNameProblems({ systemPeers }: Stack): Generator<Problem> {
  for (const [index, { name, optIn }] of systemPeers.entries()) {
    if (optIn && systemPeers.findIndex((other) => other.optIn && other.name === name) < index) {
      const message = `Another opt-in peer is called ${quote(name)}. Give each a name of its own.`;
      yield { path: ["systemPeers", index], message };
    }
  }
}

function* admitProblems(admit: readonly { peer: string }[], { systemPeers }: Stack): Generator<Problem> {
  const known = systemPeers.filter(({ optIn }) => optIn).map(({ name }) => name);
  for (const [index, { peer }] of admit.entries()) {
    if (known.includes(peer)) continue;
    const others = known.length > 0 ? `Its opt-in peers: ${someOf(known)}.` : "List it there, with optIn: true.";
    const message = systemPeers.some(({ name }) => name === peer)
      ? `The system peer ${quote(peer)} reaches every namespace already. Give it optIn: true, or remove this.`
      : `systemPeers has no opt-in peer ${quote(peer)}.${didYouMean(peer, known)} ${others}`;
    yield { path: ["admit", index], message };
  }
}

function* consentProblems({ name, joins }: Namespace, targets: ReadonlyMap<string, Namespace>): Generator<Problem> {
  for (const [index, join] of joins.entries()) {
    const { gates = [], contact } = targets.get(join.to) ?? {};
    for (const message of joinConsentFaults(name, join, gates, contact)) {
      yield { path: ["joins", index], message };
    }
  }
}

function* objectProblems(namespace: Namespace, stack: Stack): Generator<Problem> {
  const annotations = Object.entries(namespaceObject(namespace, stack).metadata.annotations ?? {});
  const bytes = Buffer.byteLength(annotations.flat().join(""));
  if (bytes > ANNOTATION_BYTES) {
    const message = `These take ${Math.ceil(bytes / 1024)} KiB. Kubernetes allows 256 KiB in all, of which ${ANNOTATION_BYTES / 1024} can be yours.`;
    yield { path: ["annotations"], message };
  }
  if (Object.keys(namespace.policies).length === 0) return;
  for (const { metadata } of basePolicies({ ...namespace, policies: {} }, stack)) {
    if (Object.hasOwn(namespace.policies, metadata.name)) {
      const message = `nsjoin uses the name ${quote(metadata.name)} for a policy of its own.`;
      yield { path: ["policies", metadata.name], message };
    }
  }
}
