import { endsOnRelease } from "../../../stack/lifecycle/drift.ts";
import { HAND_TO, RECLAIM } from "../../../stack/model/labels.ts";
import type { DeclaredNamespace } from "../compact/packed-namespaces.ts";
import type { ClaimTerms, StackSettings } from "../types.ts";
import { forced } from "./field-managers.ts";

/** The terms on which a stack holds a namespace, in either form. */
export function claimTerms(contents: DeclaredNamespace, stack: StackSettings): ClaimTerms {
  const { namespace, policies, limits, bindings, adopt } = contents;
  const { name, labels, annotations } = namespace.metadata;
  const reclaim = annotations?.[RECLAIM] === "delete" ? "delete" : "retain";
  const staying = [...policies.filter((policy) => !endsOnRelease(policy)), ...limits];
  return {
    name,
    owner: stack.owner,
    organization: stack.organization,
    teardownTimeout: stack.teardownTimeout,
    declared: { labels, annotations },
    reclaim,
    onRelease: {
      keep: staying.map(forced),
      end: policies.filter(endsOnRelease).map(({ metadata }) => metadata.name),
    },
    bindings: bindings.length > 0 ? bindings.map(({ metadata }) => metadata.name) : undefined,
    adopt,
    handTo: annotations?.[HAND_TO],
  };
}
