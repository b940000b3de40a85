import { debuggablePromise, promiseDebugString } from "@pulumi/pulumi/runtime/debuggable.js";
import { expect, onTestFinished, test } from "vitest";
import { withoutPromiseTraces } from "../../../src/pulumi/components/stack-traces.ts";

const THIS_FILE = "stack-traces.test.ts";

function traceOfSdkPromise(): string {
  const promise = Promise.resolve();
  debuggablePromise(promise, "a test");
  return promiseDebugString(promise);
}

test("the SDK's promises lose their traces during a registration, and the program's errors keep theirs", async () => {
  await withoutPromiseTraces(async () => {
    expect(traceOfSdkPromise()).not.toContain(THIS_FILE);
    expect(new Error("The program's own.").stack).toContain(THIS_FILE);
  });
  expect(traceOfSdkPromise()).toContain(THIS_FILE);
});

test("registrations that overlap or fail leave the traces as they were", async () => {
  const before = Error.prepareStackTrace;
  const later = Promise.withResolvers<void>();
  const first = withoutPromiseTraces(() => Promise.reject(new Error("It failed.")));
  const second = withoutPromiseTraces(() => later.promise);
  await expect(first).rejects.toThrow("It failed.");
  later.resolve();
  await second;
  expect(Error.prepareStackTrace).toBe(before);
});

test("errors keep their traces in a host that has removed Node's formatter", async () => {
  const { prepareStackTrace } = Error;
  onTestFinished(() => void Object.assign(Error, { prepareStackTrace }));
  Object.assign(Error, { prepareStackTrace: undefined });
  expect(await withoutPromiseTraces(async () => new Error("The program's own.").stack)).toContain(THIS_FILE);
});
