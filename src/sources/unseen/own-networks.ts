import { z } from "zod";
import type { NamespaceObject } from "../../kube/objects.ts";
import { matches, NAME_LABEL } from "../../kube/selector.ts";
import { type OrderedPolicy, type PodChoice, UNKNOWN_TIER } from "../../reach/snapshot/ordered-policy.ts";
import { inBothDirections, unreadRule } from "../policies/rule-parts.ts";
import { selectorSchema } from "../schemas.ts";

/** OpenShift wants this label on a namespace that has a primary network of its own. */
const LABEL = "k8s.ovn.org/primary-user-defined-network";

const networkSchema = z.object({
  metadata: z.object({ name: z.coerce.string(), namespace: z.string().optional() }),
  spec: z.looseObject({ namespaceSelector: selectorSchema.optional() }),
});

/** OpenShift's user-defined networks. A primary one takes its namespaces off the network that the others share. */
export class OwnNetworks {
  readonly #networks: (z.infer<typeof networkSchema> & { kind: string })[] = [];

  /** Ignores an object of any other kind. */
  add(group: string, kind: string, object: unknown): void {
    if (group !== "k8s.ovn.org" || !kind.endsWith("UserDefinedNetwork")) return;
    const { data } = networkSchema.safeParse(object);
    if (data && JSON.stringify(data.spec).includes('"role":"Primary"')) this.#networks.push({ ...data, kind });
  }

  /** Policies that may deny whatever passes between the pods of a network and any other pod. */
  standIns(namespaces: readonly NamespaceObject[]): OrderedPolicy[] {
    const declared = this.#networks.map(({ kind, metadata: { name, namespace = "" }, spec }) => {
      if (!spec.namespaceSelector) return { kind, name: `${namespace}/${name}`, members: [namespace] };
      const members = namespaces
        .map(({ metadata }) => metadata)
        .filter((it) => matches(spec.namespaceSelector, { ...it.labels, [NAME_LABEL]: it.name }));
      return { kind, name, members: members.map((it) => it.name) };
    });
    const covered = new Set(declared.flatMap(({ members }) => members));
    const labelled = namespaces
      .filter(({ metadata: { name, labels = {} } }) => LABEL in labels && !covered.has(name))
      .map(({ metadata: { name } }) => ({ kind: "UserDefinedNetwork", name: `${name}/*`, members: [name] }));
    return [...declared, ...labelled].filter(({ members }) => members.length > 0).map(standIn);
  }
}

function standIn({ kind, name, members }: { kind: string; name: string; members: string[] }): OrderedPolicy {
  const pods = (operator: "In" | "NotIn"): PodChoice => ({
    namespaces: [{ key: NAME_LABEL, operator, values: members }],
    pods: [],
  });
  const doubt = "is a primary network, which may cut its namespaces off from all others";
  const rules = inBothDirections((place) => unreadRule(place, ["deny"], doubt, { pods: pods("NotIn") }));
  return {
    kind,
    name,
    tier: UNKNOWN_TIER,
    order: 0,
    sortedWith: "unseen",
    subjects: [pods("In")],
    isolates: [],
    rules,
  };
}
