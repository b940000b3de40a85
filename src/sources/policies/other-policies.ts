import { z } from "zod";
import { CALICO_SUPPORT_KINDS, CILIUM_GROUP, isPolicyKind } from "../../kube/kinds.ts";
import { type OrderedPolicy, selectionsIn } from "../../reach/snapshot/ordered-policy.ts";
import type { Surroundings } from "../../reach/snapshot/surroundings.ts";
import { addressSetSchema, type CalicoContext, calicoPolicies, tierSchema } from "./calico.ts";
import { ciliumPolicies } from "./cilium.ts";
import { clusterWidePolicy, isClusterWideKind } from "./cluster-wide.ts";
import type { PolicyIdentity } from "./rule-parts.ts";
import { antreaPolicy, unreadPolicy } from "./unread.ts";

interface Entry extends PolicyIdentity {
  readonly group: string;
  readonly object: unknown;
}

const CALICO_GROUP = "projectcalico.org";
const optionalText = z.string().optional().catch(undefined);
const identitySchema = z.object({
  metadata: z.object({ name: z.coerce.string(), namespace: optionalText }).catch({ name: "" }),
  spec: z.object({ tier: optionalText }).catch({}),
});

/** Collects the policies of every API but Kubernetes' own NetworkPolicy. Of two with one name, the later counts. */
export class OtherPolicies {
  readonly #entries = new Map<string, Entry>();
  #plugin: Surroundings["plugin"];

  /** Ignores an object that is neither a policy nor something that Calico's policies refer to. */
  add(apiGroup: string, kind: string, object: unknown): void {
    if (apiGroup === CILIUM_GROUP) this.#plugin = "cilium";
    // Calico serves each object twice: from its own API server, and as the custom resource that stores it.
    const group = apiGroup === `crd.${CALICO_GROUP}` ? CALICO_GROUP : apiGroup;
    if (!isPolicyKind(kind) && !(group === CALICO_GROUP && CALICO_SUPPORT_KINDS.includes(kind))) return;
    // Staged policies are not enforced, and Multus's apply to other networks than the pods' own.
    if (kind.startsWith("Staged") || kind === "MultiNetworkPolicy") return;

    const { metadata, spec } = identitySchema.parse(object);
    const namespace = /Admin|Cluster|Global|Tier|Host/.test(kind) ? undefined : metadata.namespace || "default";
    const tierPrefix = `${spec.tier || "default"}.`;
    const own =
      group === CALICO_GROUP && metadata.name.startsWith(tierPrefix)
        ? metadata.name.slice(tierPrefix.length)
        : metadata.name;
    const name = namespace ? `${namespace}/${own}` : own;
    this.#entries.set(`${group} ${kind} ${group === CALICO_GROUP && tierPrefix} ${name}`, {
      group,
      kind,
      name,
      namespace,
      object,
    });
  }

  parts(): Pick<Surroundings, "otherPolicies" | "plugin" | "unjudged"> {
    const { policies = [], support = [] } = Object.groupBy(this.#entries.values(), ({ kind }) =>
      isPolicyKind(kind) ? "policies" : "support",
    );
    const context = calicoContext(support);
    const otherPolicies = policies.flatMap((entry) => {
      try {
        return read(entry, context);
      } catch (error) {
        if (!(error instanceof z.ZodError)) throw error;
        const [fault] = error.issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
        return unreadPolicy(entry, `cannot be read (${fault})`);
      }
    });
    const subjects = [...new Set(otherPolicies.filter(hasDoubt).map(({ kind, name }) => `${kind} ${name}`))];
    const message =
      "Some policies have rules that are not understood. An answer that such a rule could change is unknown";
    return {
      otherPolicies,
      plugin: this.#plugin,
      unjudged: subjects.length > 0 ? [{ kind: "other-policy", message, subjects }] : [],
    };
  }
}

function read(entry: Entry, context: CalicoContext): OrderedPolicy[] {
  const { group, kind, object } = entry;
  if (group === "policy.networking.k8s.io" && isClusterWideKind(kind)) return [clusterWidePolicy(kind, entry, object)];
  if (group === CILIUM_GROUP) return ciliumPolicies(entry, object);
  if (group === CALICO_GROUP) return calicoPolicies(entry, object, context);
  if (group === "crd.antrea.io") return [antreaPolicy(entry, object)];
  return [unreadPolicy(entry, `is of the API ${group}, which nsjoin does not read`)];
}

/** A tier that cannot be read is left out, which makes its policies' answers unknown. */
function calicoContext(entries: readonly Entry[]): CalicoContext {
  const { Tier: tiers = [], sets = [] } = Object.groupBy(entries, ({ kind }) => (kind === "Tier" ? kind : "sets"));
  return {
    tiers: new Map(
      tiers.flatMap(({ name, object }) => {
        const { data } = tierSchema.safeParse(object);
        return data ? [[name, data.spec] as const] : [];
      }),
    ),
    sets: sets.flatMap(({ namespace, object }) => {
      const { data } = addressSetSchema.safeParse(object);
      return data
        ? [{ namespace, labels: data.metadata.labels ?? {}, cidrs: [...data.spec.nets, ...data.spec.expectedIPs] }]
        : [];
    }),
  };
}

function hasDoubt(policy: OrderedPolicy): boolean {
  const rules = [...policy.rules.Ingress, ...policy.rules.Egress];
  return [...selectionsIn(policy), ...rules, ...rules.flatMap(({ peers }) => peers)].some(({ doubt }) => doubt);
}
