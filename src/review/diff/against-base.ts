import { Failure } from "../../failure.ts";
import { withOpen } from "../../reach/left-open.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { ProjectStacks } from "../../stack/config/project-stacks.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { decideMode } from "../../stack/model/mode.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import { isNsjoinsOwn, SWEEP_NAMESPACE } from "../../stack/model/names.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import type { DeclaredNetwork } from "./access/causes.ts";
import { accessLost, type Comparison, compare } from "./access/compare.ts";
import { changesSinceBase, snapshotAfterRemovals } from "./namespace-changes.ts";
import { enforces, newRemarks, previewRefusals, relatedStacks, verdictOffline } from "./refusals.ts";
import {
  type AccessRow,
  caveatOn,
  type Environment,
  everyPair,
  isEmpty,
  type ModeChange,
  type NamespaceChange,
  type Review,
  Where,
} from "./review.ts";
import {
  environmentCaveats,
  models,
  type Revision,
  readRevision,
  standInCaveat,
  templateRevisions,
} from "./revisions.ts";
import { settingChanges, showsJoin } from "./settings/declared.ts";

/** Reviews stacks against a commit. Those of one context are judged together, and each context is an environment. */
export function environmentsAgainstBase(
  base: ProjectFiles,
  current: ProjectFiles,
  names: readonly string[],
): Environment[] {
  const templates = templateRevisions(base, current);
  const others = new ProjectStacks(current);
  const revisions = names.map((name) => ({ name, revision: readRevision(base, current, name) }));
  refuseMoveIntoTakenCluster(revisions.map(({ revision }) => revision));
  return [...Map.groupBy(revisions, ({ revision }) => contextOf(revision))].map(([context, together]) => ({
    context,
    stacks: together.map(({ name }) => name),
    review: reviewAgainstBase([...together.map(({ revision }) => revision), ...templates], (it) => others.beside(it)),
  }));
}

/** Two stacks that declare one namespace cannot be judged in one cluster, and only a new context would hide why. */
function refuseMoveIntoTakenCluster(revisions: readonly Revision[]): void {
  for (const { before, after, pulumiChanges = [] } of revisions) {
    if (!before || !after || before.context === after.context) continue;
    const own = new Set(after.stack.namespaces.map(({ name }) => name));
    for (const other of revisions.flatMap((it) =>
      it.after !== after && it.after?.context === after.context ? it.after : [],
    )) {
      const shared = other.stack.namespaces.find(({ name }) => own.has(name));
      if (!shared) continue;
      const where = pulumiChanges.find(({ key }) => key === "kubernetes:context")?.where ?? after.size.file;
      throw new Failure(
        `${where}  kubernetes:context\n  This moves ${after.name} from ${quote(before.context)} to ${quote(after.context)}, the cluster of ${other.name}. ` +
          `Both declare ${quote(shared.name)}, and only one stack can own it. Give ${after.name} a context of its own.`,
      );
    }
  }
}

function contextOf({ before, after }: Revision): string {
  return (after ?? before)?.context ?? "";
}

/**
 * Reviews stacks against their earlier versions, which are taken to be what was last applied. `beside` gives the other
 * stacks of a stack's cluster, whose gates and joins can make `up` refuse the stack.
 */
export function reviewAgainstBase(
  all: readonly Revision[],
  beside: (stack: LoadedStack) => readonly Stack[] = () => [],
): Review {
  const ofStacks = all.filter(({ template }) => !template);
  // A template's joins can be judged only beside the stacks of its own cluster.
  const templates = all.filter((it) => it.template && ofStacks.some((other) => contextOf(other) === contextOf(it)));
  const checked = ofStacks.map((revision) => judged(revision, ofStacks, beside));
  const allowed = checked.map(({ revision }) => revision);
  // Every template's stand-in has the same name, so they cannot be compared together.
  const edited = templates.filter(({ isUnedited }) => !isUnedited).slice(0, 1);
  const revisions = [...allowed, ...edited];
  const { left, later, ...found } = compareRevisions(revisions, {
    beside: ofStacks.flatMap(({ after }) => (after ? beside(after) : [])),
  });
  const isShown = showsJoin(found);
  const opensAny = found.access.some(({ kind }) => kind === "opened");
  const breaches = templates.flatMap((template) =>
    opensAny && !edited.includes(template) ? previewBreaches(template, allowed) : [],
  );
  const stacks = revisions.map(models);
  // The other rows take these namespaces for closed, since an open one would hide every change to its gates.
  const closable = (isEnforcing: boolean) => {
    const open = stacks.flatMap(({ before, after }) =>
      enforces(after) === isEnforcing ? possiblyOpen(before, after) : [],
    );
    if (open.length === 0) return [];
    const snapshot = stackSnapshot(
      stacks.map(({ after }) => withOpen(after, open)),
      left,
    );
    return accessLost({ ...later, snapshot }, later);
  };
  const subjects = stacks.flatMap(({ before, after }) => possiblyOpen(before, after));
  const message = "Only the cluster can tell whether these adopted namespaces are still open. Compare with --cluster";
  const review: Review = {
    ...found,
    access: [...found.access, ...breaches],
    refusals: checked.flatMap(({ is }) => is?.problems ?? []),
    warnings: templates.flatMap((template) => previewRefusals(template, allowed.map(models))),
    settings: all.flatMap((revision) => settingChanges(revision, isShown)),
    enforcingWouldClose: closable(false),
    enforcingCloses: closable(true),
    modes: stacks.flatMap(({ before, after }) => modeChanges(before, after)),
    shutOut: [],
    grants: [],
    revocations: [],
    caveats: [
      ...all.flatMap(({ caveats = [] }) => caveats),
      ...(breaches.length > 0 && edited.length === 0 ? templates.flatMap(standInCaveat) : []),
      ...environmentCaveats(ofStacks.flatMap(({ before, after }) => [before ?? [], after ?? []].flat())),
      ...found.caveats,
      ...caveatOn(subjects, message),
    ],
  };
  // A rule that was broken already makes `up` refuse any change, but is not reported as a change itself.
  const errors = checked.flatMap(({ was, is }) => newRemarks(is?.errors ?? [], (isEmpty(review) && was?.errors) || []));
  return {
    ...review,
    refusals: [...review.refusals, ...errors],
    warnings: [
      ...review.warnings,
      ...checked.flatMap(({ was, is }) => newRemarks(is?.warnings ?? [], was?.warnings ?? [])),
    ],
  };
}

/** The verdicts on both versions of a stack, and the revision without the edits that `up` would not apply. */
function judged(revision: Revision, reviewed: readonly Revision[], beside: (stack: LoadedStack) => readonly Stack[]) {
  const { before, after } = models(revision);
  // A stack that ejects leaves its cluster's access as it is, and one that has ejected has nothing left to delete.
  const isEjected = (revision.after ?? revision.before)?.stack.eject;
  if (!revision.after) return { revision: isEjected ? { ...revision, after: revision.before } : revision };
  const others = reviewed.filter((other) => other !== revision).map((other) => models(other).after);
  const taken = new Set(others.flatMap(({ namespaces }) => namespaces.map(({ name }) => name)));
  const inCluster = beside(revision.after);
  const unreviewed = inCluster.filter(
    ({ owner, namespaces }) =>
      !others.some((it) => it.owner === owner) && !namespaces.some(({ name }) => taken.has(name)),
  );
  const applied = [...others, ...relatedStacks(after, before, unreviewed)];
  const verdictOn = (loaded: LoadedStack) => verdictOffline(loaded, before, applied, { others: () => inCluster });
  const is = verdictOn(revision.after);
  const was = revision.before && is.errors.length + is.warnings.length > 0 ? verdictOn(revision.before) : undefined;
  return { revision: { ...revision, after: isEjected ? revision.before : is.loaded }, was, is };
}

/** The rows in which a template's previews gain access that a `never` forbids, as when a gate that they join widens. */
function previewBreaches(template: Revision, stacks: readonly Revision[]): AccessRow[] {
  const { before, after } = models(template);
  const previews = new Set([...before.namespaces, ...after.namespaces].map(({ name }) => name));
  const declared = stacks.map(models).flatMap(({ before, after }) => [before, after]);
  const patterns = [...declared, after].flatMap(({ expect }) => expect).filter(({ reach }) => reach === "never");
  const isNamed = [...previews].some(nameFilter(patterns.flatMap(({ from, to }) => [from, to])));
  const isTaken = declared.some(({ namespaces }) => namespaces.some(({ name }) => previews.has(name)));
  if (!isNamed || isTaken) return [];
  const breaking = compareRevisions([...stacks, template]).access.filter(({ breaks }) => breaks.length > 0);
  return everyPair(breaking).filter(({ from, to }) => previews.has(from) || previews.has(to));
}

/** The changes to access and to namespaces alone. `left` is what stays of the namespaces that leave their stacks. */
export function compareRevisions(
  revisions: readonly Revision[],
  { beside, to }: { beside?: readonly Stack[]; to?: (name: string) => boolean } = {},
): Comparison & { left: Snapshot; later: DeclaredNetwork } {
  const stacks = revisions.map(models);
  const snapshot = stackSnapshot(stacks.map(({ before }) => before));
  const changes = (of: { before: Stack; after: Stack }) => changesSinceBase(of.before, of.after);
  const declared = new Set(stacks.flatMap(({ after }) => after.namespaces.map(({ name }) => name)));
  // A stack's policies that nsjoin does not write itself belong to joins, and end with them.
  const written = { ...snapshot, policies: snapshot.policies.filter(isManaged) };
  const left = snapshotAfterRemovals(written, stacks.flatMap(changes), (name) => !declared.has(name));
  const earlier = { snapshot, stacks: revisions.flatMap(({ before }) => before ?? []) };
  const later = {
    snapshot: stackSnapshot(
      stacks.map(({ after }) => after),
      left,
    ),
    stacks: revisions.flatMap(({ after }) => after ?? []),
    beside,
  };
  // Editing a template creates and deletes nothing by itself.
  const namespaces = revisions
    .filter(({ template }) => !template)
    .flatMap((revision) => changes(models(revision)).map((change) => placed(change, revision)));
  return { ...compare(earlier, later, namespaces, to), left, later };
}

function placed(change: NamespaceChange, { before, after }: Revision): NamespaceChange {
  const { name, action } = change;
  const leaves = action === "deleted" || action === "released" || action === "handed-over";
  const loaded = leaves ? before : after;
  // nsjoin's own namespaces come with the guard and with the projects.
  const own = isNsjoinsOwn(name) && [name === SWEEP_NAMESPACE ? "guard" : "projects"];
  const where = loaded && Where.in(loaded, own || ["namespaces", name]);
  return { ...change, where: leaves ? where?.earlier() : where };
}

/** The namespaces that a stack adopted, or adopts, without closing them. Files cannot tell which were open. */
function possiblyOpen(before: Stack, after: Stack): string[] {
  if (!before.enforcement && !after.enforcement) return [];
  const earlier = new Map(before.namespaces.map((namespace) => [namespace.name, namespace]));
  return after.namespaces
    .filter(({ name, adopt, isolate }) => {
      const was = earlier.get(name);
      return adopt && isolate && (was?.isolate ? !enforces(before) : !enforces(after));
    })
    .map(({ name }) => name);
}

/** A stack that comes or goes in the default mode is no change of mode. */
function modeChanges(before: Stack, after: Stack): ModeChange[] {
  const isAbsent = ({ namespaces, enforcement, hub, guard }: Stack) =>
    !(namespaces.length || enforcement || hub || guard);
  const [was, is] = [before, after].map((stack) => (isAbsent(stack) ? "none" : rollout(stack))) as [string, string];
  const isPlain = [was, is].every((mode) => mode === "none" || mode === "enforce");
  return was === is || isPlain ? [] : [{ stack: after.owner, before: was, after: is }];
}

/** A hub's clusters are not known here, so any change to how they are chosen counts. */
function rollout(stack: Stack): string {
  const { hub, enforcement } = stack;
  return hub ? `hub ${JSON.stringify({ ...hub, mode: "enforce", ...enforcement })}` : decideMode(stack).mode;
}
