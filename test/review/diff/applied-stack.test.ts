import { expect, test } from "vitest";
import { appliedStack } from "../../../src/reach/applied-stack.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { reviewAgainstCluster } from "../../../src/review/diff/against-cluster.ts";
import { isEmpty } from "../../../src/review/diff/review.ts";
import { loaded, short } from "./stacks.ts";

const KEEP = { "kargo.akuity.io/keep-namespace": "true" };

test("keep-namespace makes a namespace retained, whether the file or the cluster has it, and is then no drift", () => {
  const declared = loaded({ written: short({ annotations: KEEP }), live: short(), plain: short() });
  const live = { apiVersion: "v1", kind: "Namespace", metadata: { name: "live", annotations: KEEP } } as const;
  const { stack } = appliedStack(declared.stack, snapshotOf({ namespaces: [live] }));
  expect(stack.namespaces.map(({ name, reclaim }) => `${name} ${reclaim}`)).toEqual([
    "live retain",
    "plain delete",
    "written retain",
  ]);

  const namespaces = stack.namespaces.map((it) => (it.name === "live" ? { ...it, annotations: KEEP } : it));
  expect(isEmpty(reviewAgainstCluster(stackSnapshot([{ ...stack, namespaces }]), [declared]))).toBe(true);
});
