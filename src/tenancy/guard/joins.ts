import { GATE_DOMAIN } from "../../stack/model/labels.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { type AdmissionRules, NAMESPACE_WRITES, type Validation } from "./admission.ts";
import { literal, METADATA_VARIABLES } from "./cel.ts";
import { isAdminOrExempt, mayJoin } from "./rights.ts";

/** The API server's cost limits allow two authorizer checks in a validation, and 28 in a policy. */
const JOINS_PER_POLICY = 12;
const POLICIES = 2;
const MAX_JOINS_AT_ONCE = JOINS_PER_POLICY * POLICIES;

/** CEL for the two parts of a gate label's key. */
export const targetOf = (key: string) => `${key}.split(${literal(GATE_DOMAIN)})[0]`;
export const gateOf = (key: string) => `${key}.split(${literal(GATE_DOMAIN)})[1]`;
export const isGateLabel = (key: string) => `${key}.contains(${literal(GATE_DOMAIN)})`;

/** Each gate label that a request adds or changes needs the verb `join`. */
export function joinRules(guard: Guard): AdmissionRules[] {
  const { labels, oldLabels, setLabels } = METADATA_VARIABLES;
  return Array.from({ length: POLICIES }, (_, policy) => ({
    name: `nsjoin-guard-joins-${policy + 1}`,
    watches: [NAMESPACE_WRITES],
    when: `object.metadata.?labels.orValue({}).exists(k, ${isGateLabel("k")}) && !${isAdminOrExempt(guard)}`,
    variables: {
      labels,
      oldLabels,
      setLabels,
      joins: `variables.setLabels.filter(k, ${isGateLabel("k")})`,
      // A map's keys come in a different order in each evaluation, so each policy finds its share by rank.
      ranked: "variables.joins.map(k, [dyn(variables.joins.filter(other, other < k).size()), dyn(k)])",
    },
    validations: [
      ...(policy === 0 ? [NOT_TOO_MANY] : []),
      ...Array.from({ length: JOINS_PER_POLICY }, (_, slot) => consent(policy * JOINS_PER_POLICY + slot)),
    ],
  }));
}

const NOT_TOO_MANY: Validation = {
  allow: `variables.joins.size() <= ${MAX_JOINS_AT_ONCE}`,
  message: literal(`One request can add or change ${MAX_JOINS_AT_ONCE} gate labels. Add the rest in another.`),
};

function consent(rank: number): Validation {
  const keys = `variables.ranked.filter(r, r[0] == ${rank}).map(r, string(r[1]))`;
  const [target, gate] = [targetOf("k"), gateOf("k")];
  return {
    allow: `${keys}.all(k, ${mayJoin(target, gate)})`,
    message: `${keys}.map(k, "Joining " + ${target} + "/" + ${gate} + " needs the verb join on namespaces/" + ${gate}
      + ", or on namespaces, with the resource name " + ${target} + ".").join("")`,
  };
}
