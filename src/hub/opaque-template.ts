/** Thrown for a template that may write NetworkPolicies which are known only once a cluster runs it. */
export class OpaqueTemplate extends Error {}
