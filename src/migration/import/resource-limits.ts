import { parseQuantity } from "../../kube/quantity.ts";
import type { LimitRange, ResourceLimit, ResourceList, ResourceQuota } from "../../kube/resource-limits.ts";
import { foreignOwner } from "../../rules/recognition/other-owner.ts";
import * as schema from "../../stack/config/limits-schema.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { type Note, note } from "./notes.ts";

/** The `quota` and `limits` that set the same bounds as one namespace's ResourceQuotas and LimitRanges. */
export function importLimits(
  objects: readonly ResourceLimit[],
): Pick<NamespaceConfig, "quota" | "limits"> & { notes: Note[] } {
  const ranges = objects.filter((object) => object.kind === "LimitRange");
  const notes: Note[] = [];
  const taken = objects.filter((object) => {
    const owner = foreignOwner(object);
    const fault = object.kind === "ResourceQuota" ? quotaFault(object) : rangeFault(object, ranges.length);
    const why = owner ? `belongs to ${owner}.` : object.metadata.deletionTimestamp ? "is being deleted." : fault;
    if (why) notes.push(note("left-in-place", object.metadata, `This ${object.kind} ${why}`));
    return !why;
  });
  const quotas = taken.filter((object) => object.kind === "ResourceQuota");
  const range = taken.find((object) => object.kind === "LimitRange");
  return {
    quota: quotas.length > 0 ? tightest(quotas) : undefined,
    limits: range && containerLimits(range),
    notes,
  };
}

function quotaFault({ spec }: ResourceQuota): string | undefined {
  if (spec.scopes?.length || spec.scopeSelector) return "has scopes, and quota counts every pod.";
  const [issue] = schema.quota.safeParse(spec.hard ?? {}).error?.issues ?? [];
  return issue && `cannot be written as quota. ${issue.message}`;
}

function rangeFault(range: LimitRange, rangesInNamespace: number): string | undefined {
  if (rangesInNamespace > 1) return "is one of several, and which one's defaults a pod gets is not defined.";
  const types = range.spec.limits.map(({ type }) => type);
  if (types.join() !== "Container") return "has other entries than one for containers, which is all that limits holds.";
  const [issue] = schema.limits.safeParse(containerLimits(range)).error?.issues ?? [];
  return issue && `cannot be written as limits. ${issue.message}`;
}

function containerLimits({ spec }: LimitRange): NamespaceConfig["limits"] {
  const bounds = Object.entries(spec.limits[0] ?? {}).filter(([key]) => key !== "type");
  return Object.fromEntries(bounds.filter(([, quantities]) => Object.keys(quantities ?? {}).length > 0).sort());
}

/** Every quota of a namespace holds at once, so together they set the lowest bound on each resource. */
function tightest(quotas: readonly ResourceQuota[]): ResourceList {
  const bounds = quotas.flatMap(({ spec }) => Object.entries(spec.hard ?? {}));
  const highestFirst = bounds.sort(([, a], [, b]) => Number((parseQuantity(b) ?? 0n) - (parseQuantity(a) ?? 0n)));
  return Object.fromEntries([...new Map(highestFirst)].sort());
}
