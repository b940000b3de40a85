import { withOpen } from "../../reach/held-open.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { stackSnapshot } from "../../reach/stack-snapshot.ts";
import { isManaged } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { accessLost, type Comparison, compare, type Network } from "./compare.ts";
import { enforces, modeChanges, possiblyOpen } from "./enforcing.ts";
import { changesSinceBase, remainder } from "./namespace-changes.ts";
import { ruleRefusals, vettedOffline } from "./refusals.ts";
import { isEmpty, type Review } from "./review.ts";
import { environmentCaveats, models, type Revision } from "./revisions.ts";
import { settingChanges } from "./settings.ts";

/** Reviews stacks against their earlier versions, which are taken to be what was last applied. */
export function reviewAgainstBase(all: readonly Revision[]): Review {
  const contextOf = ({ before, after }: Revision) => (after ?? before)?.context;
  const contexts = new Set(all.filter(({ template }) => !template).map(contextOf));
  // A template's joins can be judged only beside the stacks of its own cluster, and the stand-in has only one name.
  const judged = all.find((revision) => revision.template && contexts.has(contextOf(revision)));
  const ofStacks = all.filter(({ template }) => !template);
  const vetted = ofStacks.map((revision) => {
    const others = ofStacks.filter((other) => other !== revision).map((other) => models(other).after);
    const outcome = revision.after && vettedOffline(revision.after, models(revision).before, others);
    return { revision: { ...revision, after: outcome?.loaded }, refusals: outcome?.refusals ?? [] };
  });
  const revisions = [...vetted.map(({ revision }) => revision), ...(judged ? [judged] : [])];
  const { left, later, ...found } = compareRevisions(revisions);
  const isShown = showsJoin(found);
  const stacks = revisions.map(models);
  // The other tables take these namespaces for closed, since an open one would hide every change to its gates.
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
    refusals: vetted.flatMap(({ refusals }) => refusals),
    settings: all.flatMap((revision) => settingChanges(revision, isShown)),
    enforcingWouldClose: closable(false),
    enforcingCloses: closable(true),
    modes: stacks.flatMap(({ before, after }) => modeChanges(before, after)),
    shutOut: [],
    grants: [],
    revocations: [],
    caveats: [
      ...all.flatMap(({ caveats = [] }) => caveats),
      ...environmentCaveats(ofStacks.flatMap(({ before, after }) => [before ?? [], after ?? []].flat())),
      ...found.caveats,
      ...(subjects.length > 0 ? [{ kind: "input" as const, message, subjects }] : []),
    ],
  };
  // A rule that was broken already stands in the way of this change too, but is no change itself.
  if (isEmpty(review)) return review;
  return {
    ...review,
    refusals: [...review.refusals, ...ofStacks.flatMap(({ after }) => (after ? ruleRefusals(after) : []))],
  };
}

/** Whether the access tables have a row between a joiner and its target. */
function showsJoin({ access, externalJoins }: Comparison): (joiner: string, target: string) => boolean {
  const pairs = new Set([
    ...access.flatMap(({ from, to }) => [`${from} ${to}`, `${to} ${from}`]),
    ...externalJoins.map(({ joiner, target }) => `${joiner} ${target}`),
  ]);
  const shared = Map.groupBy(
    access.filter(({ sources }) => sources),
    ({ to }) => to,
  );
  return (joiner, target) =>
    pairs.has(`${joiner} ${target}`) || (shared.get(target) ?? []).some(({ sources }) => sources?.has(joiner));
}

/** The changes to access and to namespaces alone. `left` is what stays of the namespaces that leave their stacks. */
export function compareRevisions(revisions: readonly Revision[]): Comparison & { left: Snapshot; later: Network } {
  const stacks = revisions.map(models);
  const snapshot = stackSnapshot(stacks.map(({ before }) => before));
  const changes = (of: { before: Stack; after: Stack }) => changesSinceBase(of.before, of.after);
  const declared = new Set(stacks.flatMap(({ after }) => after.namespaces.map(({ name }) => name)));
  // A stack's policies that nsjoin does not write itself belong to joins, and end with them.
  const written = { ...snapshot, policies: snapshot.policies.filter(isManaged) };
  const left = remainder(written, stacks.flatMap(changes), (name) => !declared.has(name));
  const earlier = { snapshot, stacks: revisions.flatMap(({ before }) => before ?? []) };
  const later = {
    snapshot: stackSnapshot(
      stacks.map(({ after }) => after),
      left,
    ),
    stacks: revisions.flatMap(({ after }) => after ?? []),
  };
  // Editing a template creates and deletes nothing by itself.
  const namespaces = revisions
    .filter(({ template }) => !template)
    .map(models)
    .flatMap(changes);
  return { ...compare(earlier, later, namespaces), left, later };
}
