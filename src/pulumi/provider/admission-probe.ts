import { randomUUID } from "node:crypto";
import { Failure } from "../../failure.ts";
import { NAMESPACES, objectPath } from "../../kube/paths.ts";
import { ApiError, type Client } from "../../sources/cluster/client.ts";
import { poll } from "../../sources/cluster/termination.ts";
import { withHash } from "../../stack/model/names.ts";
import { admissionObjects } from "../../tenancy/guard/admission.ts";
import { literal } from "../../tenancy/guard/cel.ts";

const PROBE_LABEL = "nsjoin/probe";
const PATIENCE_SECONDS = 120;
/** Each API server reloads its policies once a second, and the probe hears from only one of them. */
const OTHER_SERVERS_MS = 1500;

/**
 * Returns when the admission policies and bindings written so far are in force, which nothing reports. A server learns
 * of them in order, so this writes one more that refuses a dry run of its own, waits for that refusal, and removes it.
 */
export async function awaitAdmission(client: Client, owner: string): Promise<void> {
  // The name is constant, so that what a killed run left is removed by the next.
  const name = withHash("nsjoin-probe", owner, 63);
  const labels = { [PROBE_LABEL]: randomUUID() };
  const rules = {
    name,
    watches: [{ group: "", resources: ["namespaces"], operations: ["CREATE" as const] }],
    objectSelector: { matchLabels: labels },
    validations: [{ allow: "false", message: literal(labels[PROBE_LABEL]) }],
  };
  const objects = admissionObjects(rules, ["Deny"], owner);
  const request = {
    query: { dryRun: "All" },
    body: { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } },
  };
  let answer = "";
  let firstRefusal = Number.POSITIVE_INFINITY;
  try {
    for (const object of objects.toReversed()) await client.delete(objectPath(object));
    for (const object of objects) await client.apply(objectPath(object), object);
    const isInForce = await poll(Date.now() + PATIENCE_SECONDS * 1000, async () => {
      answer = await client.request("POST", NAMESPACES, request).then(
        () => "it was admitted",
        (error) => (error instanceof ApiError ? error.message : Promise.reject(error)),
      );
      firstRefusal = answer.includes(labels[PROBE_LABEL])
        ? Math.min(firstRefusal, Date.now())
        : Number.POSITIVE_INFINITY;
      return Date.now() - firstRefusal >= OTHER_SERVERS_MS;
    });
    if (isInForce) return;
    throw new Failure(
      `The admission policies were not in force after ${PATIENCE_SECONDS} s, so nothing that relies on them was applied. ` +
        `Check that the API server runs the ValidatingAdmissionPolicy plugin. It should have refused a dry run, but ${answer}.`,
    );
  } finally {
    for (const object of objects.toReversed()) await client.delete(objectPath(object));
  }
}
