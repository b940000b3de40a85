import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { isUnownedPreview } from "../../stack/lifecycle/expired.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { GROUP_OBJECTS, REQUESTER } from "../../stack/model/groups.ts";
import { gateLabel, ISOLATE, OWNER, RELEASED } from "../../stack/model/labels.ts";
import { joinPolicyName, PROJECT_PREFIX, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { quote, someOf } from "../../wording.ts";
import { finding } from "../catalogue.ts";
import { isLeftOfJoin } from "./join-findings.ts";

/** The groups that a service began to make, or to join, and did not finish. `limitKinds` are those that the source shows. */
export function groupFindings(snapshot: Snapshot, stacks: readonly Stack[], limitKinds: readonly string[]): Finding[] {
  const policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
  const limits = Map.groupBy(snapshot.limits, ({ metadata }) => metadata.namespace);
  return [...snapshot.namespaces.values()].flatMap(({ name, object }) => {
    if (!object || object.metadata.deletionTimestamp) return [];
    const own = policies.get(name) ?? [];
    const present = new Set([...own, ...(limits.get(name) ?? [])].map((it) => `${it.kind}/${it.metadata.name}`));
    const lacking = (object.metadata.annotations?.[GROUP_OBJECTS]?.split(",") ?? []).filter(
      (title) => !present.has(title) && ["NetworkPolicy", ...limitKinds].some((kind) => title.startsWith(`${kind}/`)),
    );
    const messages = isUnownedPreview(object)
      ? [...(lacking.length > 0 ? [`It lacks ${someOf(lacking)}.`] : []), ...halfJoins(object, own)]
      : neverMade(object, stacks);
    return messages.map((message) => finding("half-made-group", { name }, message));
  });
}

function halfJoins(namespace: NamespaceObject, policies: readonly NetworkPolicy[]): string[] {
  const { labels = {}, annotations = {} } = namespace.metadata;
  if (annotations[ISOLATE] === "false") return [];
  const names = new Set(policies.map(({ metadata }) => metadata.name));
  const gates = joinedGates({ namespace });
  const lacking = gates.flatMap(({ target, gate }) => {
    const direction = labels[gateLabel(target, gate)];
    return [
      ...(direction === "outbound" ? [] : [joinPolicyName("allow-from", target, gate)]),
      ...(direction === "inbound" || !names.has(RESTRICT_EGRESS) ? [] : [joinPolicyName("allow-to", target, gate)]),
    ]
      .filter((name) => !names.has(name))
      .map((name) => `Its join to ${target}/${gate} has its label, and lacks the policy ${name}.`);
  });
  const stray = policies
    .filter((policy) => isLeftOfJoin(policy, namespace))
    .map(({ metadata }) => `Its policy ${metadata.name} is left of a join that it no longer has.`);
  return [...lacking, ...stray];
}

/** A namespace that is meant to be a group, by its name or by who requested it, and never got a group's objects. */
function neverMade({ metadata: { name, annotations = {} } }: NamespaceObject, stacks: readonly Stack[]): string[] {
  if (annotations[OWNER] || annotations[RELEASED]) return [];
  const [, requester] = annotations[REQUESTER]?.split(`system:serviceaccount:${PROJECT_PREFIX}`) ?? [];
  const matching = stacks
    .flatMap(({ projects }) => projects)
    .find(({ role, namespaces }) => role === "previews" && namespaces.some((glob) => overlap(glob, name)));
  const project = matching?.name ?? requester?.split(":")[0];
  const isDeclared = () => stacks.some(({ namespaces }) => namespaces.some((it) => it.name === name));
  return project && !isDeclared()
    ? [`It is of the project ${quote(project)}, and its group's objects were never applied.`]
    : [];
}
