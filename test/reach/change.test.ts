import { expect, test } from "vitest";
import type { NetworkPolicy } from "../../src/kube/objects.ts";
import { newlyBroken } from "../../src/reach/advice/proof.ts";
import { accessChanges } from "../../src/reach/change.ts";
import { formatPorts } from "../../src/reach/connections/ports.ts";
import { neversOf } from "../../src/reach/nevers.ts";
import { snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { allowFrom, namespace, peer, tcp } from "./makers.ts";

const cluster = (...policies: NetworkPolicy[]) =>
  snapshotOf({ namespaces: [namespace("a"), namespace("b")], policies });
const changes = (before: NetworkPolicy[], after: NetworkPolicy[]) =>
  accessChanges(cluster(...before), cluster(...after)).map(
    ({ from, to, gained, lost }) => `${from} > ${to} +${formatPorts(gained)} -${formatPorts(lost)}`,
  );
const narrow = allowFrom("b/in", [peer("a", { app: "web" })], [{ port: 80 }]);
const wide = allowFrom("b/in", [peer("a")], [{ port: 80 }]);
const blocks = (...cidrs: string[]) =>
  allowFrom(
    "b/in",
    cidrs.map((cidr) => ({ ipBlock: { cidr } })),
  );

test("dropping a selector is a change, although the ports of the pair stay the same", () => {
  expect(changes([narrow], [wide])).toEqual(["a > b +TCP/80 -none"]);
});

test("a first policy closes the inside of its namespace and the outside too", () => {
  expect(changes([], [allowFrom("b/in", [peer("a")])])).toEqual(["b > b +none -all", "(outside) > b +none -all"]);
});

test("address blocks are compared by the addresses in them", () => {
  expect(changes([blocks("10.0.0.0/8")], [blocks("10.0.0.0/9", "10.128.0.0/9")])).toEqual([]);
  expect(changes([blocks("10.0.0.0/9")], [blocks("10.0.0.0/8")])).toEqual(["(outside) > b +all -none"]);
});

test("a never is newly broken only by access that it forbids", () => {
  const never = (port: number) => ({ from: "*", to: "b", reach: "never", ports: tcp(port) }) as const;
  const broken = newlyBroken(
    accessChanges(cluster(narrow), cluster(wide)),
    neversOf({ expect: [never(22), never(80)] }),
  );
  expect(broken.map(({ text }) => text)).toEqual(["* never reaches b on TCP/80"]);
});
