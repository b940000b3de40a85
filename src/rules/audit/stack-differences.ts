import type { NetworkPolicy } from "../../kube/objects.ts";
import { namespaceKeys, peersOf } from "../../reach/evaluator/openings.ts";
import { namespaceKeysRead } from "../../reach/snapshot/ordered-policy.ts";
import { findDrift } from "../../stack/lifecycle/drift.ts";
import { allPolicies, namespaceManifests } from "../../stack/manifests/stack.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { OWNER } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import { finding } from "../catalogue.ts";
import type { Network } from "../network.ts";
import { isPlatformLabel } from "../recognition/platforms.ts";

/**
 * How a cluster differs from a stack. A policy that is `explained` is not reported as undeclared. Quotas and limit ranges
 * are compared only if their kind is among the `limitKinds` that the source shows.
 */
export function stackDifferences(
  stack: Stack,
  network: Network,
  limitKinds: readonly string[],
  explained: (policy: NetworkPolicy) => boolean,
): Finding[] {
  const observed = network.snapshot;
  const liveLimits = Map.groupBy(observed.limits, ({ metadata }) => metadata.namespace);
  const owner = quote(stack.owner);
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const forgotten = [...observed.namespaces.values()]
    .filter(({ name, object }) => object?.metadata.annotations?.[OWNER] === stack.owner && !declared.has(name))
    .map(({ name }) => finding("undeclared-namespace", { name }, `It belongs to ${owner}, which does not declare it.`));

  const selectedBy = new Set([
    ...observed.policies.flatMap(peersOf).flatMap(namespaceKeys),
    ...namespaceKeysRead(observed.otherPolicies).keys(),
  ]);
  // Kubernetes asks every controller to give its labels a prefix. Such a label matters only if something goes by it.
  const isControllersLabel = (key: string) =>
    key.includes("/") && !selectedBy.has(key) && !/^(nsjoin|pod-security\.kubernetes\.io)\/|\.nsjoin\//.test(key);

  const differing = stack.namespaces.flatMap((model): Finding[] => {
    const { name } = model;
    const live = observed.namespaces.get(name);
    if (!live?.object) return [finding("differs-from-stack", { name }, `${owner} declares it, and it does not exist.`)];
    const manifests = namespaceManifests(model, stack);
    const wanted = {
      namespace: manifests.namespace,
      policies: allPolicies(manifests),
      limits: manifests.limits.filter(({ kind }) => limitKinds.includes(kind)),
    };
    const [policies, limits] = [network.policiesIn(name), liveLimits.get(name) ?? []];
    const drift = findDrift({ namespace: live.object, policies, limits }, wanted);
    const namesOf = (list: readonly NetworkPolicy[]) => new Set(list.map(({ metadata }) => metadata.name));
    const [wantedNames, liveNames] = [namesOf(wanted.policies), namesOf(policies)];
    const changed = `These differ from what ${owner} declares: ${drift.changedKeys.join(", ")}.`;
    return [
      ...Object.keys(live.labels)
        .filter((key) => !Object.hasOwn(wanted.namespace.metadata.labels ?? {}, key) && !isPlatformLabel(key, live))
        .filter((key) => drift.strayLabels.includes(key) || !isControllersLabel(key))
        .map((key): Finding => {
          const found = finding("undeclared-label", { name }, `${owner} does not declare its label ${key}.`);
          return drift.strayLabels.includes(key) ? { ...found, severity: "error" } : found;
        }),
      ...policies
        .filter((policy) => !wantedNames.has(policy.metadata.name) && !explained(policy))
        .map(({ metadata }) => finding("undeclared-policy", metadata, `${owner} does not declare it.`)),
      ...(drift.changedKeys.length > 0 ? [finding("differs-from-stack", { name }, changed)] : []),
      ...drift.changedPolicies.map(({ metadata }) => {
        const fault = liveNames.has(metadata.name) ? " differently" : ", and it does not exist";
        return finding("differs-from-stack", metadata, `${owner} declares it${fault}.`);
      }),
      ...drift.changedObjects.map(({ kind, metadata }) => {
        const exists = limits.some((other) => other.kind === kind && other.metadata.name === metadata.name);
        const fault = exists ? " differently" : ", and it does not exist";
        return finding("differs-from-stack", metadata, `${owner} declares this ${kind}${fault}.`);
      }),
      ...drift.strayObjects.map(({ kind, metadata }) =>
        finding("differs-from-stack", metadata, `${owner} no longer declares this ${kind}.`),
      ),
    ];
  });
  return [...forgotten, ...differing];
}
