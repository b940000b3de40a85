/** CEL that compares a NetworkPolicy's rules with those that it had before an update. */

/** What a policy already allowed may stay, as long as it applies to the same pods in the same way. */
export function rulesBeforeUpdate(direction: "ingress" | "egress"): string {
  return `oldObject != null && oldObject.spec.?podSelector == object.spec.?podSelector
    && oldObject.spec.policyTypes == object.spec.policyTypes ? oldObject.spec.?${direction}.orValue([]) : []`;
}

/** Whether `rule` is one of the variable `earlierRules`, or narrows one. */
export function isAlreadyAllowed(peers: "from" | "to"): string {
  return `(rule in variables.earlierRules
    || variables.earlierRules.exists(earlier, ${isNoWiderThan("earlier", "ports")} && ${isNoWiderThan("earlier", peers)}))`;
}

/** Whether `rule` lists only peers or ports that a wider rule does. An empty list means all of them. */
export function isNoWiderThan(wider: string, field: "from" | "to" | "ports"): string {
  const [narrow, wide] = ["rule", wider].map((rule) => `${rule}.?${field}.orValue([])`);
  return `(${wide}.size() == 0 || ${narrow}.size() > 0 && ${narrow}.all(item, item in ${wide}))`;
}
