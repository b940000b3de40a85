import { setImmediate as nextTurn } from "node:timers/promises";
import type * as pulumi from "@pulumi/pulumi";
import pMap from "p-map";
import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { announcementOf } from "../../cluster/checks/checked-stack.ts";
import type { Join } from "../../stack/model/stack.ts";
import { towerRules } from "../../stack/model/tower-rules.ts";
import { ANNOUNCE_FUNCTION, type NamespacesInputs } from "../provider/types.ts";
import { ComponentResource, invoke, isMocked } from "../sdk.ts";
import { compactAmong, registerCompact } from "./compact.ts";
import { GATE_TYPE, JOIN_TYPE, NAMESPACE_TYPE, partOptions } from "./deferred.ts";
import type { Destination } from "./destination.ts";
import { createDestination } from "./destination.ts";
import { registerOwnership, registerResources, registerTowerRule } from "./resources.ts";
import { registerAccounts, registerTenancy } from "./tenancy.ts";

/** The components that a program made for a namespace. Joins are listed by `target/gate`. */
interface Components {
  readonly namespace: pulumi.Resource;
  readonly gates?: ReadonlyMap<string, { readonly component: pulumi.Resource }>;
  readonly joins?: ReadonlyMap<string, { readonly component: pulumi.Resource }>;
}

interface Registration {
  /** The resource that comes after all of the namespace's policies. */
  readonly last: pulumi.Resource;
  /** Its Tower joins, which wait for both of their ends. */
  readonly towerRules: Promise<unknown>;
}

/** A resource that waits for its step holds far more memory than one that is done. */
const NAMESPACES_AT_ONCE = 64;

/**
 * Registers a stack file's namespaces. Those of the separate form go a limited number at a time. A user's program has no
 * such limit, since its namespaces can depend on each other, and a limit could deadlock.
 */
export async function registerStack(names: readonly string[], checked: CheckedStack, context: string): Promise<void> {
  const { stack } = checked;
  const compact = compactAmong(names, checked);
  const separate = names.filter((name) => !compact.has(name));
  const turns = new Map(separate.map((name) => [name, Promise.withResolvers<pulumi.Resource>()]));
  const lastResources = new Map([...turns].map(([name, { promise }]) => [name, promise]));
  const destination = createDestination({ context, lastResources });
  const announced = announce(checked, destination, compact);
  if (stack.eject) return announced;

  const register = async ([name, turn]: [string, PromiseWithResolvers<pulumi.Resource>]) => {
    const namespace = new ComponentResource(NAMESPACE_TYPE, name);
    const { last, towerRules } = registerNamespace(name, checked, destination, { namespace });
    turn.resolve(last);
    await new Promise((done) => last.urn.apply(done));
    return { towerRules };
  };
  const registerAll = async () => {
    const shared = registerShared(checked, destination, { compact, announced });
    if (shared) for (const name of compact) lastResources.set(name, Promise.resolve(shared));
    const registered = await pMap(onePerTurn(turns), register, { concurrency: NAMESPACES_AT_ONCE });
    await Promise.all(registered.map(({ towerRules }) => towerRules));
  };
  // If the announcement fails, the namespaces wait for ever, so its failure must not wait for them.
  await Promise.all([announced, nextTurn().then(registerAll)]);
}

/** The SDK sends nothing until the program lets go, and the engine would stand idle while every resource is made. */
async function* onePerTurn<T>(items: Iterable<T>): AsyncGenerator<T> {
  for (const item of items) yield nextTurn(item);
}

interface SharedOptions extends Pick<NamespacesInputs, "removesLast"> {
  /** The namespaces that have the compact form. */
  readonly compact: ReadonlySet<string>;
  /** The announcement, if it is still on its way. */
  readonly announced?: Promise<void>;
}

/**
 * Registers the stack's ownership, the guard and the projects, which every namespace waits for. A compact stack then gets
 * its one resource, which is returned.
 */
export function registerShared(
  checked: CheckedStack,
  destination: Destination,
  { compact, announced, removesLast }: SharedOptions,
): pulumi.Resource | undefined {
  const { stack } = checked;
  destination.prerequisites.push(
    registerOwnership(stack, destination, announced),
    ...registerTenancy(stack, destination),
  );
  registerAccounts(checked, destination);
  return stack.resources === "compact" ? registerCompact(compact, checked, destination, removesLast) : undefined;
}

/** Registers a namespace's resources. A gate or join that came from a profile or a stack file gets its component here. */
export function registerNamespace(
  name: string,
  checked: CheckedStack,
  destination: Destination,
  { namespace, gates, joins }: Components,
): Registration {
  const model = checked.namespaces.get(name);
  if (!model) throw new Error(`The namespace "${name}" was not checked.`);
  const part = (type: string, partName: string) =>
    new ComponentResource(type, destination.resourceName(partName), {}, partOptions(namespace));
  const gateComponent = (gate: string) => gates?.get(gate)?.component ?? part(GATE_TYPE, `${name}/${gate}`);
  const inForce = model.joins.map((join) => ({
    join,
    parent: joins?.get(`${join.to}/${join.gate}`)?.component ?? part(JOIN_TYPE, joinName(name, join)),
  }));
  const last = registerResources(name, checked, destination, {
    namespace,
    gates: new Map(model.gates.map((gate) => [gate.name, gateComponent(gate.name)])),
    joins: inForce.map(({ parent }) => parent),
  });
  const rules = inForce.flatMap(({ join, parent }) =>
    towerRules(name, join).map((rule) => registerTowerRule(rule, checked.stack, destination, parent)),
  );
  return { last, towerRules: Promise.all(rules) };
}

function joinName(joiner: string, { to, gate, direction, strategy }: Join): string {
  return `${joiner} joins ${to}${strategy === "tower" ? " through Tower" : `/${gate}`} (${direction})`;
}

/** Tells nsjoin's provider what the run declares. It must know that before it hears of any namespace. */
export async function announce(
  checked: CheckedStack,
  { context, nsjoinProvider }: Destination,
  compact: ReadonlySet<string>,
): Promise<void> {
  if (isMocked()) return;
  const announcement = announcementOf(checked, context, compact);
  // It is sent as text, because the SDK's cost grows with the number of values.
  await invoke(ANNOUNCE_FUNCTION, { json: JSON.stringify(announcement) }, { provider: nsjoinProvider });
}
