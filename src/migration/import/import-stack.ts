import { posix } from "node:path";
import { Failure } from "../../failure.ts";
import { manifestText } from "../../kube/manifest-text.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { listsNamespaces } from "../../rules/audit/audit.ts";
import { expectationFindings, stackFindings } from "../../rules/stack-findings.ts";
import { CONFIG_LIMIT, type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { ConfigError } from "../../stack/config/problem.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { firstMark, withLiveMarks } from "../../stack/manifests/target-mark.ts";
import { isError } from "../../stack/model/finding.ts";
import { TARGET_LABEL } from "../../stack/model/labels.ts";
import { isNsjoinsOwn } from "../../stack/model/names.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { unownedObjects } from "../../tenancy/projects/group-template.ts";
import { someOf } from "../../wording.ts";
import { type AdoptionOptions, stackHolding } from "./adoption.ts";
import { withFiles } from "./destination.ts";
import { type Note, note } from "./notes.ts";
import { planImport } from "./plan.ts";
import { groupModels } from "./service.ts";
import { type ImportDestination, stackFiles } from "./stack-files.ts";

const TOO_LARGE = "Pulumi cannot start with this much in one file. With --into, the namespaces go in included files.";

const NO_UIDS =
  "The source has no uids, so this file would bring back a group that has been deleted. Import with --cluster.";

export interface ImportRequest extends AdoptionOptions {
  readonly project: ProjectFiles;
  /** The name of the stack to write. */
  readonly name: string;
  readonly destination: ImportDestination;
  readonly now: number;
}

export interface ImportedStack {
  /** The text of each file, by path. The stack's own file is the last. */
  readonly texts: ReadonlyMap<string, string>;
  readonly loaded: LoadedStack;
  /** The file with the objects of the groups that the stack does not own. */
  readonly groups?: { readonly file: string; readonly count: number };
  readonly notes: readonly Note[];
  /** Whether the stack passes check and gives exactly today's access. */
  readonly isSound: boolean;
}

/** The files of a stack for this cluster. The proof is of their text, read back as pulumi up will read it. */
export function importedStack(today: Snapshot, request: ImportRequest): ImportedStack {
  const { project, name, destination, now } = request;
  if (!listsNamespaces({ snapshot: today, observed: true })) {
    throw new Failure("The source holds no Namespaces, so dead joins cannot be told from live ones. Add them to it.");
  }
  const plan = planImport(today, request);
  if (plan.namespaces.size === 0) {
    throw new Failure("There is nothing to import: every namespace is the platform's or a stack's, or is going.");
  }
  const written = stackFiles(plan, destination);
  const loaded = readBack(withFiles(project, written), name);
  const groups = plan.service ? groupModels(plan.service, loaded.stack, loaded.config) : [];
  const stack = withMarks({ ...loaded.stack, namespaces: [...loaded.stack.namespaces, ...groups] }, groups, today);
  const groupsFile =
    groups.length > 0 ? posix.join(posix.dirname(destination.path), `${loaded.name}.unowned.yaml`) : undefined;
  const texts = groupsFile ? new Map([[groupsFile, groupsText(groups, stack, today)], ...written]) : written;
  if (destination.includeFolder !== undefined) refuseToReplace(stack, today, request);
  // The namespaces that nsjoin makes for itself are new, so they have no access to keep.
  const imported = { ...stack, namespaces: stack.namespaces.filter(({ name }) => !isNsjoinsOwn(name)) };
  const faults = [
    ...plan.differences(imported).map((difference) => note("difference", difference, difference.message)),
    ...[...stackFindings(stack, now), ...expectationFindings(stack)]
      .filter(isError)
      .map((finding) => note("check", finding, finding.message)),
    ...(loaded.size.bytes < CONFIG_LIMIT ? [] : [note("check", { namespace: "", name: "config" }, TOO_LARGE)]),
  ];
  const replacesPeers = destination.inherited?.hasSystemPeers && plan.settings.systemPeers?.length;
  const message = "The stack's list takes the place of the list in Pulumi.yaml.";
  const replaced = replacesPeers ? [note("review", { namespace: "", name: "nsjoin:systemPeers" }, message)] : [];
  const lacksUids = groups.some(({ name }) => !today.namespaces.get(name)?.object?.metadata.uid);
  const unpinned = lacksUids ? [note("review", { namespace: "", name: groupsFile ?? "" }, NO_UIDS)] : [];
  return {
    texts,
    loaded,
    groups: groupsFile ? { file: groupsFile, count: groups.length } : undefined,
    notes: [...faults, ...replaced, ...unpinned, ...plan.notes],
    isSound: faults.length === 0,
  };
}

/** Each group gets a mark of its own, so that a later group of the same name does not inherit the joins to it. */
function withMarks(stack: Stack, groups: readonly Namespace[], { namespaces }: Snapshot): Stack {
  const find = (name: string) => namespaces.get(name)?.object;
  const marks = groups.map(({ name }) => {
    const { labels, uid = name } = find(name)?.metadata ?? {};
    return [name, labels?.[TARGET_LABEL] ?? firstMark(uid)] as const;
  });
  return { ...stack, targetMarks: new Map([...(withLiveMarks(stack, find).targetMarks ?? []), ...marks]) };
}

/** With its uid, a Namespace cannot bring back a group that the service has deleted since. */
function groupsText(groups: readonly Namespace[], stack: Stack, { namespaces }: Snapshot): string {
  const pinned = (object: KubeObject) => {
    const uid = object.kind === "Namespace" ? namespaces.get(object.metadata.name)?.object?.metadata.uid : undefined;
    return { ...object, metadata: { ...object.metadata, uid } };
  };
  const objects = groups.flatMap((group) => unownedObjects(group, stack)).map(pinned);
  // A policy may select another group by a label that this file gives it.
  return manifestText(objects.toSorted((a, b) => Number(b.kind === "Namespace") - Number(a.kind === "Namespace")));
}

function readBack(files: ProjectFiles, name: string): LoadedStack {
  try {
    return loadStack(files, name);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new Failure(`The import does not make a valid stack, so nothing was written.\n${error.message}`);
  }
}

function refuseToReplace({ owner }: Stack, today: Snapshot, options: AdoptionOptions): void {
  const held = [...today.namespaces.values()].filter((namespace) => stackHolding(namespace, options) === owner);
  if (held.length === 0) return;
  throw new Failure(
    `${owner} already owns ${someOf(held.map(({ name }) => name))}, and would let go of what the import leaves out. ` +
      "Nothing was written. Import into another stack, or leave out --into and merge the result by hand.",
  );
}
