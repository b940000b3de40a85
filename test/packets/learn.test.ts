import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { namespaceObject } from "../e2e/harness/objects.ts";
import { CONTEXT } from "../e2e/harness/stack.ts";
import { probeName, useNetwork } from "./harness/network.ts";

const network = useNetwork(["TCP/80", "TCP/5432", "UDP/53"]);
const { world } = network;

const TRAFFIC = [
  ["shop/web", "pay/api", "TCP/80"],
  ["pay/api", "pay/db", "TCP/5432"],
  ["reports/job", "pay/db", "TCP/5432"],
  ["reports/job", "shop/web", "UDP/53"],
  ["shop/web", "pr-1/app", "TCP/80"],
  ["metrics/scraper", "shop/web", "TCP/80"],
  ["office", "shop/web", "TCP/80"],
] as const;

test("a cluster with no policies learns from conntrack, and then passes what was recorded and refuses the rest", async () => {
  await world.create(...["shop", "pay", "reports", "pr-1", "metrics"].map((name) => namespaceObject(name)));
  const pods = ["shop/web", "shop/worker", "pay/api", "pay/db", "reports/job", "pr-1/app", "metrics/scraper"];
  await network.addPods(Object.fromEntries(pods.map((name) => [name, { app: name.split("/")[1] ?? "" }])));
  await network.addOutsider("office", "192.0.2.7");
  await network.enforce();
  const everyone = [...network.pods, "office"];
  const closing = network.pods.filter((name) => !name.startsWith("metrics/"));
  expect(Object.values(await network.sweep(everyone, closing))).not.toContain(false);

  execFileSync("conntrack", ["-F"], { stdio: "ignore" });
  for (const [from, to, port] of TRAFFIC)
    expect(await network.sweep([from], [to], [port])).toEqual({ [probeName(from, to, port)]: true });
  world.write("conntrack.txt", execFileSync("conntrack", ["-L"], { encoding: "utf8", stdio: "pipe" }));

  const stack = (await world.stack("prod")).write(
    `config:
  kubernetes:context: ${CONTEXT}
  # Ours.
  nsjoin:namespaces:
    shop: &team { lifetime: long-lived, adopt: true }
    pay: *team
    reports: *team
    pr-1: { lifetime: short-lived, adopt: true }
`,
  );
  await world.sandbox.run("nsjoin", ["learn", "--stack", "prod", "--cluster", "--flows", "conntrack.txt", "--write"]);
  expect(readFileSync(stack.file, "utf8")).toContain("# Ours.");
  const review = await world.nsjoin("diff", "--stack", "prod", "--cluster", "--flows", "conntrack.txt", "--json");
  expect(JSON.parse(review.stdout).flows.cut).toEqual([]);
  await world.sandbox.run("nsjoin", ["pipeline", "up", "--stack", "prod"]);
  await network.settle();

  const open = Object.entries(await network.sweep(everyone, closing)).flatMap(([probe, isOpen]) =>
    isOpen ? probe : [],
  );
  const isBetweenNamespaces = (probe: string) => !/^(\w+)\/\w+ > \1\//.test(probe);
  const recorded = TRAFFIC.map(([from, to, port]) => probeName(from, to, port));
  expect(open).toEqual(expect.arrayContaining(recorded));
  // An inbound join admits every pod of its target, where a gate admits only the recorded clients.
  const throughInboundJoin = probeName("shop/worker", "pr-1/app", "TCP/80");
  expect(open.filter(isBetweenNamespaces).sort()).toEqual(
    [...recorded.filter(isBetweenNamespaces), throughInboundJoin].sort(),
  );
});
