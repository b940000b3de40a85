import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { endLapsedJoins } from "../../src/cluster/sweep/lapsed-joins.ts";
import { joinRule } from "../../src/tenancy/guard/rights.ts";
import { identity } from "./harness/identities.ts";
import { longLived, shortLived } from "./harness/objects.ts";
import { CONTEXT, type TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

/** These tests go on from one another, so that two Pulumi runs serve them all. */

const ENFORCE = "pod-security.kubernetes.io/enforce";

const world = useWorld();
let stack: TestStack;

const config = ({ expires = "2999-01-01", gate = { pods: { role: "db" } } as object } = {}) => ({
  guard: true,
  projects: { shop: { role: "deploy", subjects: [{ kind: "Group", name: "shop" }] } },
  expect: [{ from: "billing", to: "vault", reach: "never" }],
  namespaces: {
    pay: longLived({
      egress: "restricted",
      gates: { default: gate, db: { ports: [5432], allow: ["billing", "batch"] }, admin: { ports: [22] } },
    }),
    vault: longLived({ gates: { default: {} } }),
    billing: longLived({ egress: "restricted", project: "shop", quota: { pods: 5 } }),
    batch: longLived({ egress: "restricted" }),
    web: longLived({ joins: ["pay"], labels: { [ENFORCE]: "restricted" } }),
    pr: shortLived({ egress: "restricted", joins: [{ to: "pay", direction: "both" }] }),
    temp: shortLived({ joins: [{ to: "pay", direction: "both", expires }] }),
  },
});

function asOnCall(line: string) {
  return world.sandbox.start("nsjoin", line.split(" "), { KUBECONFIG: join(world.folder, "on-call.kubeconfig") })
    .result;
}

/** The labels and policies by which a namespace joins `pay`. */
async function joinsOf(name: string): Promise<string[]> {
  const names = [...Object.keys(await world.labels(name)), ...(await world.policyNames(name))];
  return names.filter((each) => /^pay\.|-pay\b/.test(each));
}

const diff = (...flags: string[]) => world.nsjoin("diff", "--stack", "dev", "--cluster", "--exit-code", ...flags);
const GRANTED = ["pay.gate.nsjoin/db", "allow-to-pay.db"];

test("diff --cluster is empty after up, guard, project and quota included", async () => {
  stack = (await world.stack("dev")).write(config());
  await stack.up();
  const { status, stdout } = await diff();
  expect([status, stdout]).toEqual([0, "No change to access or to namespaces.\n"]);
});

test("a restricted login can grant only what the guard, the gate's allow and every never let it", async () => {
  await identity(world, "on-call", [
    { apiGroups: [""], resources: ["namespaces"], verbs: ["get", "list", "patch"] },
    {
      apiGroups: ["networking.k8s.io"],
      resources: ["networkpolicies"],
      verbs: ["get", "list", "create", "patch", "delete"],
    },
    joinRule({ to: "pay", gate: "db" }),
    joinRule({ to: "vault", gate: "default" }),
  ]);
  const untouched = () => Promise.all(["pay", "vault", "web"].map((name) => world.versions(name)));
  const [others, billing] = [await untouched(), await world.versions("billing")];
  for (const [request, cause] of [
    ["billing pay/admin", "needs the verb join"],
    ["web pay/db", "allows only billing, batch"],
    ["billing vault", "billing never reaches vault"],
  ] as const) {
    const refused = await asOnCall(`grant ${request} --for 2h --reason Incident`);
    expect(refused).toMatchObject({ status: 2, output: expect.stringContaining(cause) });
  }
  expect(await world.versions("billing")).toEqual(billing);

  const granted = await asOnCall("grant billing pay/db --for 2h --reason Incident");
  expect(granted).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("by system:serviceaccount:default:on-call: Incident"),
  });
  expect([await joinsOf("billing"), await untouched()]).toEqual([GRANTED, others]);
});

test("the same login can revoke, and only an admin can lift that", async () => {
  expect(await asOnCall("revoke pr --reason Compromised")).toMatchObject({ status: 0 });
  expect(await asOnCall("revoke web pay --reason Noisy")).toMatchObject({ status: 0 });
  expect([await joinsOf("pr"), await joinsOf("web")]).toEqual([[], []]);
  expect(await asOnCall("revoke pr --lift")).toMatchObject({ status: 2, output: expect.stringContaining("verb lift") });
  expect(await world.nsjoin("revoke", "web", "pay", "--lift")).toMatchObject({ status: 0 });

  const { access, grants, revocations } = JSON.parse((await diff("--json")).stdout);
  expect({ access, grants, revocations }).toMatchObject({
    access: [{ kind: "opened", from: "web", to: "pay" }],
    grants: [{ joiner: "billing", reason: "Incident" }],
    revocations: [{ joiner: "pr", reason: "Compromised" }],
  });
});

test("the sweep ends a lapsed grant and a lapsed join with their policies, and nothing else", async () => {
  const before = await world.annotations("batch");
  expect(await asOnCall("grant batch pay/db --for 1s --reason Brief")).toMatchObject({ status: 0 });
  await sleep(1000);
  const listed = await world.nsjoin("expired", "--cluster");
  expect(listed).toMatchObject({ status: 1, stdout: expect.stringContaining("the join of batch to pay/db") });
  const swept = await asOnCall(`pipeline sweep --context ${CONTEXT}`);
  expect(swept).toMatchObject({ status: 0, stdout: expect.stringContaining("Ended the join of batch to pay/db") });
  expect([await joinsOf("batch"), await world.annotations("batch"), await joinsOf("billing")]).toEqual([
    [],
    before,
    GRANTED,
  ]);

  expect(await joinsOf("temp")).toEqual(["pay.gate.nsjoin/default", "allow-from-pay"]);
  await endLapsedJoins(world.client, (name) => name === "temp", Date.parse("2999-01-02"));
  expect(await joinsOf("temp")).toEqual([]);
});

test("an unrelated up keeps a grant and a revocation, ends what has lapsed and restores what was lifted", async () => {
  expect(await asOnCall("grant batch pay/db --for 1s --reason Brief")).toMatchObject({ status: 0 });
  await sleep(1000);
  await stack.write(config({ expires: "2020-01-01" })).up();
  expect(await Promise.all(["billing", "pr", "batch", "temp", "web"].map(joinsOf))).toEqual([
    GRANTED,
    [],
    [],
    [],
    ["pay.gate.nsjoin/default"],
  ]);
  const clean = await diff();
  expect(clean).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/billing has a grant of pay\/db.*\n +pr has a revocation/),
  });
  const { findings } = JSON.parse((await world.nsjoin("audit", "--cluster", "--stack", "dev", "--json")).stdout);
  const ofJoiners = findings.filter(({ namespace }: { namespace: string }) => ["billing", "pr"].includes(namespace));
  expect(ofJoiners.map(({ rule }: { rule: string }) => rule).sort()).toEqual(["granted", "revoked"]);
});

test("diff --cluster shows drift, edits and what up would refuse, as graph shows the live joins", async () => {
  await world.kubectl("label", "namespace", "default", "pay.gate.nsjoin/default=outbound");
  await world.kubectl("delete", "networkpolicy", "--namespace", "pay", "restrict-egress");
  expect(JSON.parse((await world.nsjoin("graph", "--cluster", "--json")).stdout).edges).toEqual([
    { joiner: "billing", target: "pay", gate: "db", direction: "outbound", until: expect.any(String) },
    { joiner: "default", target: "pay", gate: "default", direction: "outbound" },
    { joiner: "web", target: "pay", gate: "default", direction: "outbound" },
  ]);

  const edited = config({ expires: "2020-01-01", gate: {} });
  const { pr: _, ...namespaces } = edited.namespaces;
  await world.kubectl("label", "namespace", "web", "by=hand");
  const ops = { role: { clusterRole: "absent" }, subjects: [{ kind: "Group", name: "ops" }] };
  stack.write({
    ...edited,
    namespaces: { ...namespaces, web: longLived({ joins: ["pay"] }) },
    guard: false,
    projects: { ...edited.projects, ops },
  });
  const { status, stdout } = await diff("--json");
  const review = JSON.parse(stdout);
  const including = (...parts: object[]) => expect.arrayContaining(parts.map((part) => expect.objectContaining(part)));
  expect([status, review.namespaces]).toMatchObject([
    1,
    ["nsjoin-system", "pr"].map((name) => ({ action: "deleted", name })),
  ]);
  expect(review.settings).toEqual(including({ key: expect.stringContaining("guard"), after: [] }));
  expect(review.settings.filter(({ name }: { name: string }) => name === "web")).toMatchObject([
    { key: `labels.${ENFORCE}`, before: ["restricted"], after: [] },
  ]);
  expect(review.refusals).toMatchObject([{ message: expect.stringContaining('no ClusterRole "absent"') }]);
  expect(review.access).toEqual(
    including(
      { kind: "opened", from: "default", to: "pay", before: ["all ports to pods role=db"], after: ["all ports"] },
      { kind: "closed", from: "pay", to: "(anywhere)" },
    ),
  );
});
