import type * as pulumi from "@pulumi/pulumi";
import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { packNamespaces } from "../../cluster/compact/packed-namespaces.ts";
import { declaredNamespace } from "../../cluster/declared-namespace.ts";
import { namespaceManifests } from "../../stack/manifests/stack.ts";
import { type StackOutputs, stackOutputs } from "../../stack/model/outputs.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { NAMESPACES_TYPE } from "../provider/types.ts";
import { secret } from "../sdk.ts";
import { type Destination, loginOf } from "./destination.ts";
import { NsjoinResource } from "./kubernetes.ts";
import { stackSettings } from "./program-run.ts";

/** The preview of a destroy shows nothing of a resource but its name, so the name says what deleting it does. */
const NAME = "all (deleting this deletes each namespace with reclaim: delete)";

/**
 * Those of the namespaces that have the compact form. A Tower join is a resource of its own under its joiner's
 * component, so its joiner stays in the separate form.
 */
export function compactAmong(names: readonly string[], { stack, namespaces }: CheckedStack): Set<string> {
  const isNative = (name: string) => namespaces.get(name)?.joins.every(({ strategy }) => strategy === "native");
  return new Set(stack.resources === "compact" ? names.filter(isNative) : []);
}

/** Registers many namespaces as one resource. */
export function registerCompact(
  names: ReadonlySet<string>,
  { stack, namespaces }: CheckedStack,
  destination: Destination,
  removesLast?: boolean,
): pulumi.Resource {
  const models = [...names].sort().flatMap((name) => namespaces.get(name) ?? []);
  const declared = models.values().map((model) => declaredNamespace(model, namespaceManifests(model, stack), stack));
  const inputs = { ...loginOf(destination), ...stackSettings(stack), ...packNamespaces(declared), removesLast };
  const options = { provider: destination.nsjoinProvider, dependsOn: destination.prerequisites };
  return new NsjoinResource(NAMESPACES_TYPE, destination.resourceName(NAME), inputs, options);
}

/** Up to this many entries, showing an output costs Pulumi under a second in a run. */
const SHOWN_ENTRIES = 500;

/**
 * A compact stack's outputs, of which the large ones are secret. Pulumi copies a map once for each of its keys whenever
 * it might show the map, which takes minutes for 10,000 keys, but it never looks inside a secret.
 */
export function compactOutputs(stack: Stack): StackOutputs {
  const outputs = Object.entries(stackOutputs(stack));
  return Object.fromEntries(
    outputs.map(([name, map]) => [name, Object.keys(map).length > SHOWN_ENTRIES ? secret(map) : map]),
  ) as unknown as StackOutputs;
}
