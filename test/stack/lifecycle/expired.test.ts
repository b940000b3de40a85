import { expect, test } from "vitest";
import type { NamespaceObject } from "../../../src/kube/objects.ts";
import { findExpired } from "../../../src/stack/lifecycle/expired.ts";
import { namespaceObject } from "../../e2e/harness/objects.ts";

const live = (name: string, owner: string, annotations: object, lifetime = "short-lived") =>
  namespaceObject(name, {
    creationTimestamp: "2027-01-30T12:00:00Z",
    labels: { "nsjoin/lifetime": lifetime },
    annotations: { "nsjoin/owner": owner, ...annotations },
  }) as NamespaceObject;
const PAST = { "nsjoin/expires": "2020-01-01" };

test.each([
  [{ "nsjoin/expires": "2027-01-31" }, "2027-02-01T00:00:00Z"],
  [{ "nsjoin/expires": "2027-01-31T10:00:00+02:00" }, "2027-01-31T08:00:00Z"],
  [{ "nsjoin/ttl": "1d12h" }, "2027-02-01T00:00:00Z"],
  [{ "nsjoin/ttl": "30m", "nsjoin/expires": "2030-01-01" }, "2027-01-30T12:30:00Z"],
])("%j expires at %s and not before", (annotations, expiredAt) => {
  const at = (now: number) => findExpired([live("a", "p/s", annotations)], now).namespaces;
  expect([at(Date.parse(expiredAt) - 1), at(Date.parse(expiredAt))]).toMatchObject([[], [{ expiredAt }]]);
});

test("a stack is offered only when every namespace of it is short-lived and expired", () => {
  const found = findExpired(
    [
      ...[live("a1", "p/all", PAST), live("a2", "p/all", PAST)],
      ...[live("b1", "p/some", PAST), live("b2", "p/some", {})],
      live("c", "p/long", PAST, "long-lived"),
      ...[live("d1", "p/garbled", PAST), live("d2", "p/garbled", { "nsjoin/expires": "1" })],
      live("e", "p/x; rm -rf", PAST),
    ],
    Date.parse("2027-01-01"),
  );
  expect(found.stacks).toEqual(["p/all"]);
  expect(found.namespaces.flatMap(({ remove }) => remove ?? [])).toEqual([
    "namespaces.b1",
    "namespaces.c",
    "namespaces.d1",
  ]);
  expect(found.unreadable).toEqual(["d2"]);
});

test("a rendered preview that no stack owns is listed apart, and only if it is short-lived", () => {
  const rendered = (name: string, annotations: object, lifetime = "short-lived") =>
    namespaceObject(name, {
      labels: { "nsjoin/lifetime": lifetime },
      annotations: { "nsjoin/rendered": "true", ...PAST, ...annotations },
    }) as NamespaceObject;
  const { unowned, stacks } = findExpired(
    [
      rendered("due", {}),
      rendered("kept", { "kargo.akuity.io/keep-namespace": "true" }),
      rendered("young", { "nsjoin/expires": "2999-01-01" }),
      rendered("lasting", {}, "long-lived"),
      rendered("released", { "nsjoin/released": "p/s" }),
    ],
    Date.now(),
  );
  expect([unowned?.map(({ namespace, kept }) => [namespace, kept]), stacks]).toEqual([
    [
      ["due", false],
      ["kept", true],
    ],
    [],
  ]);
});
