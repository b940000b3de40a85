import { isDeepStrictEqual } from "node:util";
import { info, warn } from "@pulumi/pulumi/log/index.js";
import { Failure } from "../../../failure.ts";
import { counted } from "../../../wording.ts";
import { claimOn, newClaimId } from "../claiming/claim-id.ts";
import { claimTerms } from "../claiming/claim-terms.ts";
import { backendFault } from "../claiming/take-namespace.ts";
import { connect, sameCluster } from "../connection.ts";
import { listNamespaces } from "../contents/live-contents.ts";
import { forgetCommand, hubMessage } from "../removal/delete-or-release.ts";
import { PartialFailure } from "../saved-state.ts";
import { thisRun } from "../this-run.ts";
import type { NamespacesInputs, NamespacesState, ResourceType } from "../types.ts";
import { type ClusterState, findWork, readClusterState } from "./cluster-state.ts";
import { describeChange } from "./describe-change.ts";
import { type HeldNamespaces, loadHeld, nameOf, onLeaving, saveHeld, withUnrecorded } from "./held-namespaces.ts";
import { NamespaceBatch } from "./namespace-batch.ts";
import { type DeclaredNamespace, entriesOf, unpackNamespaces } from "./packed-namespaces.ts";

/** The difference between the state and the inputs, and between the state and the cluster. */
interface Plan {
  readonly held: HeldNamespaces;
  readonly existing: ClusterState["namespaces"];
  readonly toApply: DeclaredNamespace[];
  readonly leaving: HeldNamespaces;
  readonly changes: string[];
  readonly repairs: string[];
}

/** The refresh, the diff and the update of one run share one reading of the cluster. The key is the resource's id. */
const clusterStates = new Map<string, ClusterState>();

/** The compact form: all of a stack's namespaces as one resource. */
export const namespaces: ResourceType<NamespacesInputs, NamespacesState> = {
  async check(inputs, earlier) {
    for (const name of entriesOf(inputs).keys()) thisRun.held.add(name);
    if (!earlier) await previewCreation(inputs);
  },

  async read(id, state) {
    if (thisRun.config.hub) throw new Failure(hubMessage("namespaces"));
    const { held } = loadHeld(state.held);
    for (const { claim } of held.values()) thisRun.recorded.set(claim, "compact");
    const found = await readClusterState(await sameCluster(state), held);
    clusterStates.set(id, found);
    const drifted = [...held]
      .filter(([name, it]) => findWork(it, it.declared, found.contents.get(name), state.owner).hasWork)
      .map(([name]) => name);
    return { ...state, drifted: drifted.length > 0 ? drifted : undefined };
  },

  async needsUpdate(id, state, inputs) {
    const { toApply, leaving, changes, repairs } = await plan(id, state, inputs);
    if (changes.length > 0) await info(changes.join("\n"));
    if (repairs.length > 0) await warn(repairs.join("\n"));
    return toApply.length + leaving.size > 0 || !isDeepStrictEqual(settingsOf(state), settingsOf(inputs));
  },

  async create(inputs) {
    const id = await newClaimId(inputs.organization);
    const { client, cluster } = await connect(inputs);
    const batch = new NamespaceBatch(client, inputs, new Map());
    await batch.apply(unpackNamespaces(inputs), id, await listNamespaces(client));
    return { id, outs: stateAfter(id, batch, inputs, cluster) };
  },

  async update(id, inputs, state, urn) {
    const { held, existing, toApply, leaving } = await plan(id, state, inputs);
    const batch = new NamespaceBatch(await sameCluster(state), inputs, held);
    await batch.apply(toApply, id, existing);
    // A namespace that moves to the separate form is only forgotten here. Its Claim may come later in the run.
    for (const name of leaving.keys()) if (thisRun.declaredForm(name)) thisRun.held.add(name);
    await batch.remove(leaving, urn);
    for (const why of batch.foreign) await warn(`${why} This stack has forgotten it.`);
    return stateAfter(id, batch, inputs, state.cluster);
  },

  async delete(id, state, urn) {
    const client = await sameCluster(state);
    const held = withUnrecorded(loadHeld(state.held).held, (await listNamespaces(client)).values(), id, state.owner);
    const batch = new NamespaceBatch(client, state, held);
    await batch.remove(new Map([...held].filter(([name]) => !thisRun.held.has(name))), urn);
    const advice = `Every other namespace is done. To make this stack forget the rest, run:\n  ${forgetCommand(urn)}`;
    const lines = [...batch.foreign, ...(batch.failures.length > 0 ? batch.failures : [advice])];
    if (batch.foreign.length + batch.failures.length > 0) throw new Failure(lines.join("\n"));
  },
};

async function plan(id: string, state: NamespacesState, inputs: NamespacesInputs): Promise<Plan> {
  const { held: recorded, packed } = loadHeld(state.held);
  const client = await sameCluster(state);
  const found = clusterStates.get(id) ?? (await readClusterState(client, recorded));
  clusterStates.set(id, found);
  const held = withUnrecorded(recorded, found.namespaces.values(), id, state.owner);
  const [applied, wanted] = [entriesOf(packed), entriesOf(inputs)];
  const leaving = new Map([...held].filter(([name]) => !wanted.has(name)));
  const result: Plan = { held, existing: found.namespaces, toApply: [], leaving, changes: [], repairs: [] };
  for (const declared of unpackNamespaces(inputs)) {
    const name = nameOf(declared);
    const before = recorded.get(name);
    const isChanged = !isDeepStrictEqual(applied.get(name), wanted.get(name));
    const work = before && findWork(before, declared, found.contents.get(name), inputs.owner);
    if (isChanged || work?.hasWork) result.toApply.push(declared);
    if (isChanged) result.changes.push(...describeChange(before?.declared, declared));
    result.repairs.push(...(work?.repairs ?? []).map((step) => `${name}: nsjoin will ${step}`));
  }
  for (const [name, { declared }] of leaving) {
    if (thisRun.declaredForm(name)) result.changes.push(`~ namespace ${name}: moves to the separate form`);
    else result.changes.push(...describeChange(onLeaving(declared, found.namespaces.get(name)), undefined));
  }
  return result;
}

/** Pulumi asks for no diff of a new resource, so its lines are written when its inputs are checked. */
async function previewCreation(inputs: NamespacesInputs): Promise<void> {
  const existing = await listNamespaces((await connect(inputs)).client);
  const [lines, faults]: [string[], string[]] = [[], []];
  let recorded = 0;
  for (const declared of unpackNamespaces(inputs)) {
    const live = existing.get(nameOf(declared));
    const fault = live && (await backendFault(live, claimTerms(declared, inputs)));
    if (fault) faults.push(fault);
    if (live && thisRun.recorded.has(claimOn(live) ?? "")) recorded++;
    else lines.push(...describeChange(undefined, declared));
  }
  if (faults.length > 0) throw new Failure(faults.join("\n"));
  if (recorded > 0) {
    const moving = counted(recorded, "namespace");
    lines.unshift(`This resource takes over ${moving}. Deleting their old resources deletes nothing in the cluster.`);
  }
  if (lines.length > 0) await info(lines.join("\n"));
}

function settingsOf({ context, kubeconfig, owner, organization, teardownTimeout }: NamespacesInputs | NamespacesState) {
  return { context, kubeconfig, owner, organization, teardownTimeout };
}

function stateAfter(id: string, batch: NamespaceBatch, inputs: NamespacesInputs, cluster: string): NamespacesState {
  const state = { ...settingsOf(inputs), cluster, held: saveHeld(batch.held) };
  if (batch.failures.length > 0) throw new PartialFailure(id, state, batch.failures);
  return state;
}
