import type { LabelSelector, Labels } from "../../kube/objects.ts";
import { requirements, satisfies } from "../../kube/selector.ts";

export type Mode = "enforce" | "inform" | "off";

interface Enforcement {
  readonly mode: "inform" | "enforce";
  readonly placement?: LabelSelector;
  readonly enforceOn?: LabelSelector;
}

export interface Hub {
  readonly namespace: string;
  readonly clusterSets: readonly string[];
}

/** A stack's place in a fleet. */
export interface FleetSettings {
  readonly cluster?: { readonly name: string; readonly labels?: Labels };
  readonly enforcement?: Enforcement;
  readonly hub?: Hub;
}

export interface ModeDecision {
  readonly mode: Mode;
  readonly why: string;
}

/** How the rules act on a stack. It follows a hub's logic: `enforceOn` neither adds a cluster nor downgrades one. */
export function decideMode({ cluster, enforcement, hub }: FleetSettings): ModeDecision {
  if (!enforcement) return { mode: "enforce", why: "there is no enforcement key" };
  const { mode, placement, enforceOn } = enforcement;
  const labels = cluster?.labels ?? {};
  const outside = !hub && miss(placement, labels);
  if (outside) return { mode: "off", why: `placement ${outside}` };
  if (mode === "enforce" || !enforceOn) return { mode, why: `mode is ${mode}` };
  // A hub writes the same objects to each cluster that enforces, so they must pass as soon as one can.
  if (hub) return { mode: "enforce", why: "the hub enforces on the clusters that enforceOn selects" };
  const unready = miss(enforceOn, labels);
  return unready ? { mode: "inform", why: `enforceOn ${unready}` } : { mode: "enforce", why: "enforceOn selects it" };
}

/** What keeps a selector from matching, or nothing if it matches. */
function miss(selector: LabelSelector | undefined, labels: Labels): string {
  return requirements(selector)
    .filter((requirement) => !satisfies(labels, requirement))
    .map(({ key, operator, values = [] }) => {
      const wanted = {
        In: `${key} ${values.join(" or ")}`,
        NotIn: `${key} other than ${values.join(" and ")}`,
        Exists: `the label ${key}`,
        DoesNotExist: `no label ${key}`,
      }[operator];
      return `needs ${wanted}, and it has ${Object.hasOwn(labels, key) ? JSON.stringify(labels[key]) : "none"}`;
    })
    .join("; ");
}
