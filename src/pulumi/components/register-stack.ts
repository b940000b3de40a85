import type * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { announcementOf } from "../../cluster/checks/checked-stack.ts";
import type { Join } from "../../stack/model/stack.ts";
import { towerRules } from "../../stack/model/tower-rules.ts";
import { ANNOUNCE_FUNCTION } from "../provider/types.ts";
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
  await announce(checked, destination, compact);
  if (stack.eject) return;

  registerPrerequisites(checked, destination);
  if (stack.resources === "compact") {
    const resource = Promise.resolve(registerCompact(compact, checked, destination));
    for (const name of compact) lastResources.set(name, resource);
  }
  const limit = pLimit(NAMESPACES_AT_ONCE);
  const register = (name: string) =>
    registerNamespace(name, checked, destination, { namespace: new ComponentResource(NAMESPACE_TYPE, name) });
  await Promise.all(
    [...turns].map(async ([name, turn]) => {
      const { towerRules } = await limit(async () => {
        const registration = register(name);
        turn.resolve(registration.last);
        await new Promise((done) => registration.last.urn.apply(done));
        return registration;
      });
      await towerRules;
    }),
  );
}

/** Registers the stack's ownership, the guard and the projects, which every namespace waits for. */
export function registerPrerequisites(checked: CheckedStack, destination: Destination): void {
  destination.prerequisites.push(
    registerOwnership(checked.stack, destination),
    ...registerTenancy(checked.stack, destination),
  );
  registerAccounts(checked, destination);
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

/** Tells nsjoin's provider what the run declares, before any of the namespaces is registered. */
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
