import { expect, test } from "vitest";
import { longLived, shortLived } from "./harness/objects.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

test("diff --cluster is empty after up, and then shows drift and edits, as graph shows the live joins", async () => {
  const pay = (gate: object) => longLived({ egress: "restricted", gates: { default: gate } });
  const pr = shortLived({ joins: [{ to: "pay", direction: "both" }] });
  const stack = (await world.stack("dev")).write({ namespaces: { pay: pay({ pods: { role: "db" } }), pr } });
  await stack.up();
  const clean = await world.nsjoin("diff", "--stack", "dev", "--cluster", "--exit-code");
  expect([clean.status, clean.stdout]).toEqual([0, "No change to access or to namespaces.\n"]);

  await world.kubectl("label", "namespace", "default", "pay.gate.nsjoin/default=outbound");
  await world.kubectl("delete", "networkpolicy", "--namespace", "pay", "restrict-egress");
  expect(JSON.parse((await world.nsjoin("graph", "--cluster", "--json")).stdout).edges).toEqual([
    { joiner: "default", target: "pay", gate: "default", direction: "outbound" },
    { joiner: "pr", target: "pay", gate: "default", direction: "both" },
  ]);

  stack.write({ namespaces: { pay: pay({}) } });
  const { status, stdout } = await world.nsjoin("diff", "--stack", "dev", "--cluster", "--exit-code", "--json");
  const { namespaces, access } = JSON.parse(stdout);
  expect(status).toBe(1);
  expect(namespaces).toMatchObject([{ action: "deleted", name: "pr" }]);
  expect(access).toEqual(
    expect.arrayContaining(
      [
        { kind: "opened", from: "default", to: "pay", before: ["all ports to pods role=db"], after: ["all ports"] },
        { kind: "closed", from: "pr", to: "pay" },
        { kind: "closed", from: "pay", to: "(anywhere)" },
      ].map((change) => expect.objectContaining(change)),
    ),
  );
});
