import { Failure } from "../../failure.ts";
import type { KubeObject, NetworkPolicy } from "../../kube/objects.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { namespaceNameFault } from "../../stack/config/values.ts";
import { grantKey } from "../../stack/lifecycle/grants.ts";
import { joinPolicies } from "../../stack/manifests/gates-and-joins.ts";
import { allPolicies, namespaceManifests } from "../../stack/manifests/stack.ts";
import { targetSelector } from "../../stack/manifests/target-mark.ts";
import { durationMs } from "../../stack/model/expiry.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { GROUP_OBJECTS, GROUP_TEMPLATE } from "../../stack/model/groups.ts";
import {
  ADOPTED,
  gateLabel,
  joinRecordKey,
  OWNER,
  RECLAIM,
  RENDERED,
  TARGET_LABEL,
  TTL,
} from "../../stack/model/labels.ts";
import { joinPolicyName, splitGate } from "../../stack/model/names.ts";
import type { Project } from "../../stack/model/projects.ts";
import { DEFAULT_GATE, type Gate, type Namespace, type Stack } from "../../stack/model/stack.ts";
import { quote, someOf } from "../../wording.ts";
import { memberBindings } from "./bindings.ts";
import { profileOf } from "./required-profile.ts";

/** What a service reads to make groups. It fills the placeholders of the JSON text in, and then parses it. */
interface GroupTemplate {
  /** A field may be added within a version, and none changes its meaning. */
  readonly version: 1;
  readonly patterns: readonly string[];
  /** The names of the policies that join a group with a longer name would pass 63 characters. */
  readonly maxNameLength: number;
  /** In the order in which to apply them. */
  readonly objects: readonly KubeObject[];
  /** By `target/gate`. */
  readonly joins: Record<string, JoinTemplate>;
}

/** The key of a join's label, and its policies for each way. A join in both directions has both lists. */
interface JoinTemplate {
  readonly label: string;
  /** The annotations that a grant of the same gate leaves, and by which the sweep would end the join. */
  readonly records: readonly string[];
  readonly outbound: readonly NetworkPolicy[];
  readonly inbound: readonly NetworkPolicy[];
}

/** These stand in for the placeholders until the config's own braces have been escaped. */
const [NAME, TARGET, MARK] = ["zq0name0qz", "zq0target0qz", "zq0mark0qz"];

/** Kubernetes allows an object 256 KiB of annotations, which is room for about 250 gates. */
const MOST_BYTES = 200 * 1024;

/** Other groups join this gate, in any direction. */
const GROUP_GATE: Gate = { name: DEFAULT_GATE, deny: [], reachJoiners: true };

/** A namespace's objects with no owner. Its role bindings come last, so that no pod starts ahead of its policies. */
export function unownedObjects(namespace: Namespace, stack: Stack): KubeObject[] {
  const manifests = namespaceManifests(namespace, stack);
  const lasting = [...allPolicies({ ...manifests, joins: [] }), ...manifests.limits];
  const marks = {
    [RENDERED]: "true",
    [GROUP_OBJECTS]: lasting.map(({ kind, metadata }) => `${kind}/${metadata.name}`).join(),
  };
  const objects = [
    manifests.namespace,
    ...allPolicies(manifests),
    ...manifests.limits,
    ...memberBindings(namespace, stack),
  ];
  return objects.map((object: KubeObject) => {
    const { annotations: all = {}, ...metadata } = object.metadata;
    const kept = Object.entries(all).filter(([key]) => ![OWNER, RECLAIM, ADOPTED].includes(key));
    const annotations = { ...Object.fromEntries(kept), ...(object.kind === "Namespace" && marks) };
    return { ...object, metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) } };
  });
}

export function templateAnnotation(project: Project, stack: Stack): Record<string, string> {
  const text = project.role === "previews" ? groupTemplate(project, stack) : "";
  return text && Buffer.byteLength(text) <= MOST_BYTES ? { [GROUP_TEMPLATE]: text } : {};
}

/** The template of a `previews` project, as JSON text. */
export function groupTemplate(project: Project, stack: Stack): string {
  const group = groupOf(project, stack);
  const gates = [...project.joins, ...group.gates.map(({ name }) => ({ to: TARGET, gate: name }))];
  const join = (to: string, gate: string): JoinTemplate => {
    const policies = (direction: "outbound" | "inbound") =>
      joinPolicies(group, { to, gate, direction, strategy: "native" }, MARK);
    const records = [joinRecordKey(to, gate), grantKey({ target: to, gate })];
    return { label: gateLabel(to, gate), records, outbound: policies("outbound"), inbound: policies("inbound") };
  };
  const longest = Math.max(...group.gates.map(({ name }) => joinPolicyName("allow-from", "", name).length));
  const template: GroupTemplate = {
    version: 1,
    patterns: project.namespaces,
    maxNameLength: 63 - longest,
    objects: unownedObjects(group, { ...stack, targetMarks: new Map([...(stack.targetMarks ?? []), [NAME, MARK]]) }),
    joins: Object.fromEntries(gates.map(({ to, gate }) => [`${to}/${gate}`, join(to, gate)])),
  };
  // JSON has two opening braces in a row only inside text.
  return JSON.stringify(template)
    .replace(/(?<=\{)\{/g, "\\u007b")
    .replaceAll(NAME, "{{name}}")
    .replaceAll(TARGET, "{{target}}")
    .replaceAll(MARK, "{{mark}}");
}

/** A namespace of the project that has the project's profile, less the keys that need an owner. */
function groupOf(project: Project, stack: Stack): Namespace {
  const plain = stackModel(stack.owner, { namespaces: { [NAME]: { lifetime: "short-lived" } } })
    .namespaces[0] as Namespace;
  const profile = profileOf(project, stack) ?? plain;
  const { lifetime, global, adopt, isolate, handTo } = plain;
  return {
    ...profile,
    ...{ name: NAME, lifetime, global, adopt, isolate, handTo },
    project: project.name,
    projects: [project.name],
    gates: profile.gates.length > 0 ? profile.gates : [GROUP_GATE],
    joins: profile.joins.filter(({ strategy }) => strategy === "native"),
  };
}

interface GroupRequest {
  readonly name: string;
  /** Each as `target/gate:direction`, of which only the target is needed. */
  readonly joins: readonly string[];
  readonly ttl?: string;
  /** The mark of the group, or of a target. Undefined for a target whose mark only the cluster knows. */
  markOf(namespace: string): Promise<string | undefined>;
}

/** Fills a template in, as a service would. */
export async function groupObjects(text: string, { name, joins, ttl, markOf }: GroupRequest): Promise<KubeObject[]> {
  const filled = (target: string, mark = ""): GroupTemplate =>
    JSON.parse(
      text.replaceAll("{{name}}", name).replaceAll("{{target}}", target).replaceAll("{{mark}}", mark),
      (key, value) =>
        key === "namespaceSelector" && value.matchLabels?.[TARGET_LABEL] === ""
          ? targetSelector(target, undefined)
          : value,
    );
  const nameFault = namespaceNameFault(name);
  if (nameFault) throw new Failure(`--name ${quote(name)} ${nameFault}`);
  const { version, patterns, maxNameLength, joins: offered } = filled("GROUP");
  if (version !== 1) throw new Failure("The project's template is of a later release. Upgrade nsjoin.");
  const isGroup = (it: string) =>
    !namespaceNameFault(it) && it.length <= maxNameLength && patterns.some((glob) => overlap(glob, it));
  if (!isGroup(name)) {
    throw new Failure(
      `--name ${quote(name)}: a group of this project matches ${someOf(patterns)}, and has at most ${maxNameLength} characters.`,
    );
  }
  if (ttl !== undefined && !durationMs(ttl))
    throw new Failure(`--ttl ${quote(ttl)} is not a duration. Write it as 12h or 7d.`);

  const labels: Record<string, string> = {};
  const policies: NetworkPolicy[] = [];
  for (const join of joins) {
    const refusal = (cause: string) => new Failure(`--join ${quote(join)}: ${cause}`);
    const [, id = "", direction = "outbound"] = /^([^:]*)(?::(.*))?$/s.exec(join) ?? [];
    const { to, gate = DEFAULT_GATE } = splitGate(id);
    if (!["outbound", "inbound", "both"].includes(direction))
      throw refusal("the direction is outbound, inbound or both.");
    if (to === name) throw refusal("a group cannot join itself.");
    const found = (isGroup(to) ? filled(to).joins : offered)[`${to}/${gate}`];
    if (!found || to === "GROUP")
      throw refusal(`the project may join only ${someOf(Object.keys(offered))}, where GROUP is another of its groups.`);
    if (labels[found.label]) throw refusal(`that gate is joined twice. For two-way traffic, write ${id}:both.`);
    labels[found.label] = direction;
    const { inbound, outbound } = filled(to, await markOf(to)).joins[`${to}/${gate}`] ?? found;
    policies.push(...(direction === "outbound" ? [] : inbound), ...(direction === "inbound" ? [] : outbound));
  }
  const [namespace, ...rest] = filled("", await markOf(name)).objects as [KubeObject, ...KubeObject[]];
  const metadata = {
    ...namespace.metadata,
    labels: { ...namespace.metadata.labels, ...labels },
    annotations: { ...namespace.metadata.annotations, ...(ttl && { [TTL]: ttl }) },
  };
  const isReplaced = (object: KubeObject) =>
    policies.some((it) => it.kind === object.kind && it.metadata.name === object.metadata.name);
  return [{ ...namespace, metadata }, ...rest.filter((object) => !isReplaced(object)), ...policies];
}
