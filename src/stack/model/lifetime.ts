import type { Labels } from "../../kube/objects.ts";
import { LIFETIME_LABEL } from "./labels.ts";
import type { Lifetime } from "./stack.ts";

/** A namespace that is not known to be short-lived is long-lived. */
export function lifetimeOf(labels: Labels | undefined): Lifetime {
  return labels?.[LIFETIME_LABEL] === "short-lived" ? "short-lived" : "long-lived";
}
