import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { missedNamespaceFindings } from "../../rules/audit/policy-findings.ts";
import { type NamespaceDirectory, peersOf, rulesInForce } from "../../rules/recognition/named-peers.ts";
import { foreignOwner } from "../../rules/recognition/other-owner.ts";
import { isPlatformPolicy } from "../../rules/recognition/platforms.ts";
import { policySpec } from "../../stack/config/policy-schema.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import { isChangedByAdoption } from "./adoption.ts";
import type { Allowance } from "./allowances.ts";
import { type Note, note } from "./notes.ts";
import { rawSpec } from "./raw-policy.ts";

interface Surroundings {
  readonly today: Snapshot;
  readonly directory: NamespaceDirectory;
  isTrusted(peer: Peer): boolean;
}

/** Why a policy stays in the cluster as it is, and out of the config. Undefined if the config takes it in. */
export function reasonToLeave(
  policy: NetworkPolicy,
  allowances: readonly Allowance[],
  { today: { namespaces }, directory, isTrusted }: Surroundings,
): Note | undefined {
  const { metadata } = policy;
  const leave = (message: string) => note("left-in-place", metadata, message);
  const [fault] = policySpec.safeParse(rawSpec(policy, allowances, directory).spec).error?.issues ?? [];
  if (fault) return leave(`Config cannot hold it. ${fault.message}`);
  // A policy with a default policy's name cannot stay, since pulumi up overwrites it.
  if (DEFAULT_POLICY_NAMES.includes(metadata.name)) return undefined;

  if (directory.isStale(policy)) return note("stale", metadata, "Every namespace that it names is gone.");
  if (isPlatformPolicy(policy) && !peersOf(policy).every(isTrusted)) return leave("It is the platform's own.");
  const owner = foreignOwner(policy);
  if (owner) return leave(`It belongs to ${owner}.`);
  if (metadata.deletionTimestamp) return leave("It is being deleted.");

  const unknown = peersOf(policy)
    .flatMap((peer) => directory.naming(peer) ?? [])
    .flatMap(({ key, names }) => (key === NAME_LABEL ? [] : names))
    .find((name) => namespaces.has(name) && !namespaces.get(name)?.object);
  if (unknown) return leave(`It names ${quote(unknown)}, whose labels the source lacks.`);
  const changing = allowances
    .flatMap(({ end, peer }) => (end.kind === "class" ? requirements(peer?.namespaceSelector) : []))
    .find(({ key }) => isChangedByAdoption(key));
  if (changing) return leave(`It selects namespaces by ${changing.key}, which nsjoin sets.`);

  if (allowances.length > 0 || rulesInForce(policy).length === 0 || peersOf(policy).every(isTrusted)) return undefined;
  const [missed] = missedNamespaceFindings(policy, directory);
  return leave(missed?.message ?? "No namespace has the labels that it selects, so it lets nobody through today.");
}
