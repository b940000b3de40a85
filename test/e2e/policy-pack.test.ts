import { expect, test } from "vitest";
import { longLived, namespaceObject } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { PACK } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

test("the pack refuses a hand-written program that joins the old way, even with --skip-preview", async () => {
  const output = await (await stackOfProgram(world, "old-way")).refused("up", ...PACK);
  expect(output).toMatch(/\[mandatory\].*no-allow-from-in-long-lived.*payments\/allow-from-pr-101/);
  expect(output).not.toMatch(/\[mandatory\].*pr-101\/allow-from-payments/);
  expect(output).toMatch(
    /payments:\s+gates: \{ default: \{\} \}\s+pr-101:\s+joins: \[\{ to: payments, direction: outbound \}\]/,
  );
  expect(await world.policyNames("payments")).not.toContain("allow-from-pr-101");
});

test("no name, patch, file or unknown value gets a rule past the pack", async () => {
  await world.create(...["shop", "preview-1", "preview-pinned"].map((name) => namespaceObject(name)));
  const stack = await stackOfProgram(world, "evasions");
  const waiver = (name: string, expires: string) => ({ rule: "*", namespace: "*", name, reason: "why", expires });
  const config = {
    shortLived: ["preview-*"],
    longLived: ["*-pinned"],
    systemPeers: ["monitoring"],
    waivers: [waiver("allow-from-*", "2999-01-01"), waiver("lapsed", "2020-01-01")],
  };
  const lapsed = { waivers: [waiver("*", "2020-01-01")] };
  world.write(
    "pack.json",
    JSON.stringify({ "no-allow-from-in-long-lived": config, "namespace-has-default-policies": lapsed }),
    stack.sandbox,
  );
  const output = await stack.refused("preview", ...PACK, "--policy-pack-config", "pack.json");
  const found = [...output.matchAll(/- \[(\w+)\] +(\S+) +\(\S+ (.*)\)/g)].map(
    ([, level, rule, name]) => `${name} ${rule} ${level}`,
  );
  const allowFrom = [
    ...["named-like-a-gate", "named-like-a-default", "gate-of-another", "unknown-peer", "unknown-namespace"],
    ...["long-lived-by-glob", "unlisted-peer", "patched-default", "patched-gate", "patched-open", "patched-global"],
    ...["patched-lifetime", "file:shop/from-a-file", "overwritten-default", "waived-default", "lapsed"],
    ...["patched-egress", "forced-gate"],
  ];
  expect(new Set(found)).toEqual(
    new Set([
      ...allowFrom.map((name) => `${name} no-allow-from-in-long-lived mandatory`),
      "forgeable no-forgeable-selector mandatory",
      "unknown-peer no-forgeable-selector mandatory",
      "no-lifetime namespace-has-lifetime mandatory",
      "no-lifetime namespace-has-default-policies mandatory",
      "self-exempt namespace-has-lifetime mandatory",
      "self-exempt namespace-has-default-policies mandatory",
      "fine-waived waived advisory",
      "no-dns egress-keeps-dns advisory",
    ]),
  );
});

test("the pack refuses a compact stack's contents before anything is written, where the program only warns", async () => {
  const namespaces = { open: longLived({ policies: { all: { podSelector: {}, ingress: [{}] } } }), fine: longLived() };
  const stack = (await world.stack("compact")).write({
    resources: "compact",
    enforcement: { mode: "inform" },
    namespaces,
  });
  const output = await stack.refused("up", ...PACK);
  expect(output).toMatch(/\[mandatory\].*no-allow-from-in-long-lived.*open\/all: ingress\[0\]/s);
  expect([await world.namespace("open"), await world.namespace("fine")]).toEqual([undefined, undefined]);
});
