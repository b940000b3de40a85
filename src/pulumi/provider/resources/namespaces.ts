import { isDeepStrictEqual } from "node:util";
import { claimOn, newClaimId } from "../../../cluster/claiming/claim-id.ts";
import { stateFault } from "../../../cluster/claiming/take-namespace.ts";
import { type ClusterState, findWork, readClusterState } from "../../../cluster/compact/cluster-state.ts";
import { describeChange } from "../../../cluster/compact/describe-change.ts";
import {
  type HeldNamespaces,
  loadHeld,
  nameOf,
  saveHeld,
  withUnrecorded,
} from "../../../cluster/compact/held-namespaces.ts";
import { NamespaceBatch } from "../../../cluster/compact/namespace-batch.ts";
import { entriesOf, unpackNamespaces } from "../../../cluster/compact/packed-namespaces.ts";
import { listNamespaces } from "../../../cluster/contents/live-contents.ts";
import type { DeclaredNamespace } from "../../../cluster/declared-namespace.ts";
import { forgetCommand, hubMessage } from "../../../cluster/removal/delete-or-release.ts";
import type { StackName } from "../../../cluster/run.ts";
import { Failure } from "../../../failure.ts";
import { counted } from "../../../wording.ts";
import type { ProviderRun } from "../provider-run.ts";
import { PartialFailure } from "../provider-run.ts";
import type { NamespacesInputs, NamespacesState, ResourceType } from "../types.ts";

/** The difference between the state and the inputs, and between the state and the cluster. */
interface Plan {
  readonly held: HeldNamespaces;
  readonly existing: ClusterState["namespaces"];
  readonly toApply: DeclaredNamespace[];
  readonly leaving: HeldNamespaces;
  readonly changes: string[];
  readonly repairs: string[];
}

/** The refresh, the diff and the update of one run share one reading of the cluster. The key is the state's `held`. */
const clusterStates = new WeakMap<ProviderRun, Map<string, ClusterState>>();

function readingsOf(run: ProviderRun): Map<string, ClusterState> {
  const readings = clusterStates.get(run) ?? new Map();
  clusterStates.set(run, readings);
  return readings;
}

/** The resource that a run replaces so that its namespaces leave last. Its successor carries on from it. */
const predecessors = new WeakMap<ProviderRun, { id: string; state: NamespacesState }>();

const REPLACED =
  "This resource is replaced, so that namespaces leave only once the program has succeeded. Only those listed leave.";

/** The compact form: all of a stack's namespaces as one resource. */
export const namespaces = (run: ProviderRun): ResourceType<NamespacesInputs, NamespacesState> => ({
  async check(inputs, earlier) {
    for (const name of entriesOf(inputs).keys()) run.held.add(name);
    if (!earlier && !predecessors.has(run)) await previewCreation(run, inputs);
  },

  async read(id, state) {
    if (run.engine.config.hub) throw new Failure(hubMessage("namespaces"));
    const { held } = loadHeld(state.held);
    for (const { claim } of [{ claim: id }, ...held.values()]) run.recorded.set(claim, "compact");
    const found = await readClusterState(await run.sameCluster(state), held);
    readingsOf(run).set(state.held, found);
    const drifted = [...held]
      .filter(([name, it]) => findWork(it, it.declared, found.contents.get(name), state.owner, run).hasWork)
      .map(([name]) => name);
    return { ...state, drifted: drifted.length > 0 ? drifted : undefined };
  },

  async needsUpdate(id, state, inputs) {
    const { held, existing, toApply, leaving, changes, repairs } = await plan(run, id, state, inputs);
    await refuseOtherStates(run, toApply, inputs, existing, held);
    const isReplaced = inputs.removesLast && leaving.keys().some((name) => !run.declaredForm(name));
    if (isReplaced) predecessors.set(run, { id, state });
    if (changes.length > 0) await run.engine.info([...(isReplaced ? [REPLACED] : []), ...changes].join("\n"));
    if (repairs.length > 0) await run.engine.warn(repairs.join("\n"));
    if (isReplaced) return "replace";
    return toApply.length + leaving.size > 0 || !isDeepStrictEqual(settingsOf(state), settingsOf(inputs));
  },

  async create(inputs) {
    const predecessor = predecessors.get(run);
    if (predecessor) {
      const { id, state } = predecessor;
      const { batch, leaving } = await applyChanges(run, id, state, inputs);
      for (const name of leaving.keys()) batch.held.delete(name);
      return { id, outs: stateAfter(id, batch, inputs, state.cluster) };
    }
    const id = await newClaimId(run, inputs);
    const { client, cluster } = await run.connect(inputs);
    const batch = new NamespaceBatch(client, inputs, new Map(), run);
    await batch.apply(unpackNamespaces(inputs), id, await listNamespaces(client));
    return { id, outs: stateAfter(id, batch, inputs, cluster) };
  },

  async update(id, inputs, state, urn) {
    const { batch, leaving } = await applyChanges(run, id, state, inputs);
    await batch.remove(leaving, urn);
    await forgetForeign(run, batch);
    return stateAfter(id, batch, inputs, state.cluster);
  },

  async delete(id, state, urn) {
    const client = await run.sameCluster(state);
    const existing = await listNamespaces(client);
    const held = withUnrecorded(loadHeld(state.held).held, existing.values(), id, state.owner);
    const leaving = new Map([...held].filter(([name]) => !run.held.has(name)));
    const batch = new NamespaceBatch(client, state, held, run);
    const refusals = await batch.refusals(leaving, existing, urn);
    if (refusals.length > 0) throw new Failure([...refusals, "No namespace has been touched."].join("\n"));
    await batch.remove(leaving, urn);
    if (run.isUpdate) await forgetForeign(run, batch);
    const advice = `Every other namespace is done. To make this stack forget the rest, run:\n  ${forgetCommand(urn)}`;
    const lines = [...batch.foreign, ...(batch.failures.length > 0 ? batch.failures : [advice])];
    if (batch.foreign.length + batch.failures.length > 0) throw new Failure(lines.join("\n"));
  },
});

/** Applies what is declared, and leaves it to the caller to remove the rest. */
async function applyChanges(run: ProviderRun, id: string, state: NamespacesState, inputs: NamespacesInputs) {
  const { held, existing, toApply, leaving } = await plan(run, id, state, inputs);
  const batch = new NamespaceBatch(await run.sameCluster(state), inputs, held, run);
  await batch.apply(toApply, id, existing);
  // A namespace that moves to the separate form is only forgotten here. Its Claim may come later in the run.
  for (const name of leaving.keys()) if (run.declaredForm(name)) run.held.add(name);
  return { batch, leaving };
}

async function forgetForeign(run: ProviderRun, batch: NamespaceBatch): Promise<void> {
  for (const why of batch.foreign.splice(0)) await run.engine.warn(`${why} This stack has forgotten it.`);
}

async function plan(run: ProviderRun, id: string, state: NamespacesState, inputs: NamespacesInputs): Promise<Plan> {
  const { held: recorded, packed } = loadHeld(state.held);
  const client = await run.sameCluster(state);
  const found = readingsOf(run).get(state.held) ?? (await readClusterState(client, recorded));
  readingsOf(run).set(state.held, found);
  const held = withUnrecorded(recorded, found.namespaces.values(), id, state.owner);
  const [applied, wanted] = [entriesOf(packed), entriesOf(inputs)];
  const leaving = new Map([...held].filter(([name]) => !wanted.has(name)));
  const result: Plan = { held, existing: found.namespaces, toApply: [], leaving, changes: [], repairs: [] };
  for (const declared of unpackNamespaces(inputs)) {
    const name = nameOf(declared);
    const before = recorded.get(name);
    const isChanged = !isDeepStrictEqual(applied.get(name), wanted.get(name));
    const work = before && findWork(before, declared, found.contents.get(name), inputs.owner, run);
    if (isChanged || work?.hasWork) result.toApply.push(declared);
    if (isChanged) result.changes.push(...describeChange(before?.declared, declared));
    result.repairs.push(...(work?.repairs ?? []).map((step) => `${name}: nsjoin will ${step}`));
  }
  for (const [name, { declared }] of leaving) {
    if (run.declaredForm(name)) result.changes.push(`~ namespace ${name}: moves to the separate form`);
    else result.changes.push(...describeChange(declared, undefined, found.namespaces.get(name)));
  }
  return result;
}

/** Pulumi asks for no diff of a new resource, so its lines are written when its inputs are checked. */
async function previewCreation(run: ProviderRun, inputs: NamespacesInputs): Promise<void> {
  const existing = await listNamespaces((await run.connect(inputs)).client);
  const namespaces = unpackNamespaces(inputs);
  await refuseOtherStates(run, namespaces, inputs, existing, new Map());
  const lines: string[] = [];
  let recorded = 0;
  for (const declared of namespaces) {
    const live = existing.get(nameOf(declared));
    if (live && run.recorded.has(claimOn(live) ?? "")) recorded++;
    else lines.push(...describeChange(undefined, declared));
  }
  if (recorded > 0) {
    const moving = counted(recorded, "namespace");
    lines.unshift(`This resource takes over ${moving}. Deleting their old resources deletes nothing in the cluster.`);
  }
  if (lines.length > 0) await run.engine.info(lines.join("\n"));
}

/** The program cannot make this check, because it cannot see the state. */
async function refuseOtherStates(
  run: ProviderRun,
  namespaces: readonly DeclaredNamespace[],
  stack: StackName,
  existing: Plan["existing"],
  held: HeldNamespaces,
): Promise<void> {
  const faults: string[] = [];
  for (const declared of namespaces) {
    const name = nameOf(declared);
    const [live, record] = [existing.get(name), held.get(name)];
    if (!live || live.metadata.deletionTimestamp) continue;
    const terms = { owner: stack.owner, organization: stack.organization, name, adopt: declared.adopt };
    const fault = await stateFault(live, terms, run, { claim: record?.claim, recordedUid: record?.uid });
    if (fault) faults.push(fault);
  }
  if (faults.length > 0) throw new Failure(faults.join("\n"));
}

function settingsOf({ context, kubeconfig, owner, organization, teardownTimeout }: NamespacesInputs | NamespacesState) {
  return { context, kubeconfig, owner, organization, teardownTimeout };
}

function stateAfter(id: string, batch: NamespaceBatch, inputs: NamespacesInputs, cluster: string): NamespacesState {
  const state = { ...settingsOf(inputs), cluster, held: saveHeld(batch.held) };
  if (batch.failures.length > 0) throw new PartialFailure(id, state, batch.failures);
  return state;
}
