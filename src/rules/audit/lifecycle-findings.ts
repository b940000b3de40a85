import type { KubeObject, NamespaceObject } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { describeLapsedJoin, findExpired, lapsedJoins } from "../../stack/lifecycle/expired.ts";
import { describeGrant, describeRevocation, grantsInForce, revocationsInForce } from "../../stack/lifecycle/grants.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { OWNER, RELEASED } from "../../stack/model/labels.ts";
import { quote } from "../../wording.ts";
import { finding } from "../catalogue.ts";

/** Expired, released and terminating objects, grants and revocations. `blockers` is what a live cluster says holds each namespace. */
export function lifecycleFindings(snapshot: Snapshot, now: number, blockers?: ReadonlyMap<string, string>): Finding[] {
  const namespaces = [...snapshot.namespaces.values()].flatMap(({ object }) => object ?? []);
  const staying = namespaces.filter((namespace) => !isTerminating(namespace));
  const stuck = ({ metadata }: KubeObject, why: string) =>
    finding(
      "stuck-terminating",
      metadata,
      `It has been terminating since ${metadata.deletionTimestamp}. ${why}`.trim(),
    );
  const expired = findExpired(staying, now);
  return [
    ...expired.namespaces.map(({ namespace: name, owner, expiredAt }) =>
      finding("expired", { name }, `It belongs to ${quote(owner)}, and expired at ${expiredAt}.`),
    ),
    ...(expired.unowned ?? []).map(({ namespace: name, expiredAt }) =>
      finding("expired", { name }, `It is a preview that no stack owns, and expired at ${expiredAt}.`),
    ),
    ...staying.flatMap((namespace) => temporaryAccessFindings(namespace, now)),
    ...staying.flatMap(({ metadata: { name, annotations = {} } }) =>
      annotations[RELEASED] && !annotations[OWNER]
        ? [finding("released", { name }, `It was released by ${quote(annotations[RELEASED])}, and has no owner.`)]
        : [],
    ),
    ...namespaces
      .filter(isTerminating)
      .map((namespace) => stuck(namespace, blockers?.get(namespace.metadata.name) ?? ownAccount(namespace))),
    ...snapshot.policies.filter(isTerminating).map((policy) => stuck(policy, finalizersOf(policy))),
  ];
}

function temporaryAccessFindings(namespace: NamespaceObject, now: number): Finding[] {
  const { name } = namespace.metadata;
  return [
    ...grantsInForce(namespace, now).map((grant) => finding("granted", { name }, describeGrant(grant))),
    ...revocationsInForce(namespace, now).map((each) => finding("revoked", { name }, describeRevocation(each))),
    ...lapsedJoins(namespace, now).map((join) =>
      finding("lapsed-join", { name }, `The next sweep or pulumi up ends ${describeLapsedJoin(join)}.`),
    ),
  ];
}

export function isTerminating({ metadata }: KubeObject): boolean {
  return Boolean(metadata.deletionTimestamp);
}

/** What a dump shows of why a namespace is still there. Its status has not been checked against any schema. */
function ownAccount(namespace: NamespaceObject): string {
  const conditions = namespace.status?.conditions;
  const holding = Array.isArray(conditions) ? conditions.filter((condition) => condition?.status === "True") : [];
  const report = holding.map(({ type, message }) => message ?? type).join(". ");
  return `${finalizersOf(namespace)} ${report && `Kubernetes says: ${report}.`}`.trim();
}

function finalizersOf({ metadata: { finalizers } }: KubeObject): string {
  return finalizers?.length ? `Its finalizers: ${[finalizers].flat().join(", ")}.` : "";
}
