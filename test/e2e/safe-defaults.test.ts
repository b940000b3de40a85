import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { guardPreflight, readGuard } from "../../src/cluster/checks/guard.ts";
import type { Client } from "../../src/cluster/client/client.ts";
import { namespacePath } from "../../src/kube/paths.ts";
import { REVIEW } from "../../src/tenancy/projects/roles.ts";
import { identity, label, outcome, stackOf } from "./harness/identities.ts";
import { longLived, namespaceObject, policyObject, shortLived, target } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { CONTEXT, type TestStack } from "./harness/stack.ts";
import { useWorld, type World } from "./harness/world.ts";

const WRITE = ["get", "list", "watch", "create", "update", "patch", "delete"];
const LABELLER = [{ apiGroups: [""], resources: ["namespaces"], verbs: WRITE }];
/** What a team's pipeline holds. It may not read admission policies. */
const PIPELINE = [
  { apiGroups: [""], resources: ["namespaces"], verbs: [...WRITE, "join"] },
  { apiGroups: [""], resources: ["resourcequotas", "limitranges"], verbs: WRITE },
  { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: WRITE },
  { apiGroups: ["nsjoin"], resources: ["namespaces"], verbs: ["manage"] },
];
const UNGUARDED = /No stack guards this cluster.*nsjoin:guard: true.*nsjoin:guard: false/s;

async function expectGuarded(world: World, gate: string): Promise<void> {
  await world.create(namespaceObject("stranger"));
  const stranger = await identity(world, "stranger", LABELLER);
  expect(await outcome(stranger, label("stranger", { [gate]: "outbound" }))).toContain("needs the verb join");
  expect(await outcome(stranger, label("stranger", { "system-network-namespace": "true" }))).toContain("an admin");
}

describe("a project that init made", () => {
  const world = useWorld();
  let pipeline: Client;
  let team: TestStack;
  const ledger = (keys: object) => longLived({ gates: { db: { ports: [5432], ...keys } } });
  const shop = longLived({ joins: ["ledger/db"], expose: { web: { ports: [443], cidrs: ["0.0.0.0/0"] } } });
  const teamWith = (keys: object) => team.write({ guard: undefined, resources: "compact", ...keys });
  const allowing = (keys: object) => teamWith({ namespaces: { ledger: ledger(keys), shop } });

  beforeAll(async () => {
    world.sandbox.env.PULUMI_SKIP_CHECKPOINTS = "true";
    pipeline = await identity(world, "pipeline", PIPELINE);
    team = await world.stack("team");
    team.env = { KUBECONFIG: join(world.folder, "pipeline.kubeconfig") };
  });

  test("before it is applied, a gate is refused in a stack file and in components", async () => {
    expect(await allowing({ allow: ["shop"] }).refused("up")).toMatch(UNGUARDED);
    expect(await world.namespace("ledger")).toBeUndefined();
    const components = await stackOfProgram(world, "components");
    components.write({ guard: undefined, profiles: { preview: shortLived() } });
    expect(await components.refused("preview")).toMatch(UNGUARDED);

    const global = { namespaces: { edge: longLived({ global: true }) } };
    const problems = async (config: object) => (await guardPreflight(stackOf({ ...config }), world.client)).problems;
    expect(await problems(global)).toMatchObject([{ message: expect.stringMatching(UNGUARDED) }]);
    expect(await problems({ ...global, guard: false })).toEqual([]);
  });

  test("unedited, it keeps out a namespace that labels itself", async () => {
    const folder = join(world.folder, "new");
    await world.sandbox.run("nsjoin", ["init", "--cwd", folder, "--context", CONTEXT]);
    // The sandbox runs the checkout in place of the installed package, so it takes only the stack file.
    await (await world.stack("dev")).write(readFileSync(join(folder, "stacks/Pulumi.dev.yaml"), "utf8")).up();
    await expectGuarded(world, "example-api.gate.nsjoin/default");
  });

  test("each kind of login finds the guard, and its own stack cannot drop it in silence", async () => {
    const found = { state: "denies", owner: "nsjoin/dev", announcement: { systemPeers: ["kube-system"] } };
    expect(await readGuard(pipeline)).toMatchObject(found);
    expect(await readGuard(await identity(world, "reviewer", REVIEW))).toMatchObject(found);
    const gated = { namespaces: { api: target() } };
    const blind = await guardPreflight(stackOf(gated), await identity(world, "blind", []));
    expect(blind.problems[0]?.message).toMatch(/cannot tell.*resourceNames: \[nsjoin-guard-marks\]/s);
    const dropped = await guardPreflight(stackOf({}, "nsjoin/dev"), world.client);
    expect(dropped.problems[0]?.message).toContain("This run would remove the cluster's guard");
  });

  test("another stack's preview says which peer and waiver to give the guard", async () => {
    const waiver = { rule: "no-allow-from-in-long-lived", namespace: "ledger", reason: "Old", expires: "2999-01-01" };
    const old = { podSelector: {}, ingress: [{ from: [{ namespaceSelector: { matchLabels: { name: "old" } } }] }] };
    const output = await teamWith({
      systemPeers: [{ namespace: "scraper" }],
      waivers: [waiver],
      namespaces: { ledger: longLived({ policies: { old } }) },
    }).refused("preview");
    const entry = (key: string) => parse(new RegExp(`"nsjoin/dev".* nsjoin:${key},.*\\n(.*)`).exec(output)?.[1] ?? "");
    expect(entry("systemPeers")).toEqual([{ namespace: "scraper", optIn: true }]);
    expect(entry("waivers")).toEqual([waiver]);
  });

  test("narrowing allow is refused while another owner's joiner would stay, and a grant until 2099 is ended", async () => {
    await allowing({ allow: ["shop", "guest", "example-client"] }).up();
    const joined = { "ledger.gate.nsjoin/db": "outbound" };
    await world.create(namespaceObject("guest", { labels: joined }));
    const record = JSON.stringify({
      by: "me",
      at: new Date().toISOString(),
      reason: "r",
      until: "2099-01-01T00:00:00Z",
    });
    const granted = {
      labels: { "example-api.gate.nsjoin/default": "outbound" },
      annotations: { "example-api.grant.nsjoin/default": record },
    };
    await world.client.patch(namespacePath("shop"), { metadata: granted });

    const output = await allowing({ allow: ["shop"] }).refused("up");
    expect(output).toMatch(/ledger\/db would no longer allow.*guest \("no owner"\).*deny: \["guest"\]/s);
    await allowing({ allow: ["shop"], deny: ["guest"] }).up();
    const gate = (await world.policies("ledger")).find(({ metadata }) => metadata.name === "gate-db");
    expect(JSON.stringify(gate?.spec)).toContain('"operator":"NotIn","values":["guest"]');
    expect(await world.labels("shop")).not.toHaveProperty(["example-api.gate.nsjoin/default"]);
  });

  test("the previews of a destroy and of a removal name what is cut and what stays exposed", async () => {
    const destroy = await team.pulumi("destroy", "--preview-only", "--color=never");
    expect(destroy).toMatch(
      /whenDestroyed.*cut.*shop -> ledger.*gate ledger\/db.*stillExposed.*TCP\/443 to 0.0.0.0\/0/s,
    );
    const removal = await teamWith({ namespaces: { ledger: ledger({ allow: ["shop"], deny: ["guest"] }) } }).preview();
    expect(removal).toMatch(/cuts these connections.*\n\s+shop -> ledger: gate ledger\/db/);
    expect(removal).toMatch(/stay exposed to the outside:\n\s+shop: TCP\/443 to 0.0.0.0\/0/);
  });
});

describe("a project that import made", () => {
  const world = useWorld();

  test("unedited, it keeps out a namespace that labels itself, and its destroy says what it cuts", async () => {
    world.sandbox.env.PULUMI_SKIP_CHECKPOINTS = "true";
    const fromShop = [{ from: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "shop" } } }] }];
    await world.create(
      namespaceObject("shop"),
      namespaceObject("ledger"),
      policyObject("ledger", "allow-from-shop", { podSelector: {}, ingress: fromShop }),
    );
    const stack = await world.stack("imported");
    await world.sandbox.run("nsjoin", ["import", "--cluster", "--context", CONTEXT, "--into", "imported"]);
    await stack.up();
    await expectGuarded(world, "ledger.gate.nsjoin/default");
    expect(await stack.pulumi("destroy", "--preview-only", "--color=never")).toMatch(/whenDestroyed.*shop -> ledger/s);
  });
});
