import * as fc from "fast-check";
import { expect, test } from "vitest";
import { learn, missesTheStack } from "../../../src/migration/learn/plan.ts";
import { editedFiles } from "../../../src/migration/learn/write.ts";
import { portsJson } from "../../../src/reach/connections/ports.ts";
import { Evaluator } from "../../../src/reach/evaluator/evaluator.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { loadStack } from "../../../src/stack/config/load.ts";
import { opening, pod, recordingOf } from "../../sources/flows/records.ts";
import { FILE, HEAD, load, PROJECT, projectInMemory } from "../../stack/config/project.ts";

const long = (keys: object = {}) => ({ lifetime: "long-lived", ...keys });
const recorded = (...lines: string[]) =>
  recordingOf(
    lines.map((line) => {
      const [from = "", to = "", protocol] = line.split(" ");
      return opening(from, to, {}, protocol);
    }),
  );
const learned = async (config: object, ...lines: string[]) =>
  learn(load(config), await recorded(...lines), snapshotOf({}));

test("each set of joiners gets a gate for the pods and ports that it used, as if the open namespaces were isolated", async () => {
  const open = long({ adopt: true, isolate: false });
  const result = await learned(
    { namespaces: { pay: open, shop: open, blog: open } },
    ...[
      "shop/web pay/api:80",
      "blog/web pay/api:80",
      "shop/web pay/api:81",
      "shop/job pay/db:5432",
      "pay/api pay/db:5432",
    ],
  );
  expect(result.additions).toEqual({
    namespaces: {
      blog: { joins: ["pay/api-80"] },
      pay: {
        gates: {
          "api-80": { pods: { app: "api" }, ports: [80], from: { app: "web" } },
          "api-81": { pods: { app: "api" }, ports: [81], from: { app: "web" } },
          "db-5432": { pods: { app: "db" }, ports: [5432], from: { app: "job" } },
        },
      },
      shop: { joins: ["pay/api-80", "pay/api-81", "pay/db-5432"] },
    },
  });
  expect(result.passing).toEqual({ before: 1, after: 5, of: 5 });
});

test("the narrowest gate that serves is reused, and a wide one is passed over where it would break a never", async () => {
  const gates = { default: {}, db: { pods: { app: "db" }, ports: [5432] } };
  const namespaces = { pay: long({ gates }), shop: long(), blog: long(), wiki: long() };
  const expectations = [{ from: "blog", to: "pay", reach: "never", ports: [5432] }];
  const { additions, forbidden } = await learned(
    { namespaces, expect: expectations },
    ...[
      "shop/web pay/db:5432",
      "wiki/web pay/db:5432",
      "wiki/web pay/api:80",
      "blog/web pay/api:80",
      "blog/web pay/db:5432",
    ],
  );
  expect(additions.namespaces).toEqual({
    shop: { joins: ["pay/db"] },
    wiki: { joins: ["pay"] },
    blog: { joins: ["pay/api-80"] },
    pay: { gates: { "api-80": { pods: { app: "api" }, ports: [80], from: { app: "web" } } } },
  });
  expect(forbidden).toMatchObject([
    { from: "blog/web", to: "pay/db", port: "TCP/5432", reason: "blog never reaches pay on TCP/5432" },
  ]);
});

test("a gate's refusal is not worked round, and another stack's preview is never admitted by name", async () => {
  const namespaces = { pay: long({ gates: { db: { ports: [5432], allow: ["billing"] } } }), shop: long() };
  const { additions, unresolved } = await learned({ namespaces }, "shop/web pay/db:5432", "pr-7/web pay/api:80");
  expect(additions).toEqual({});
  expect(unresolved.map(({ reason }) => reason)).toEqual([
    expect.stringContaining("Its own stack has to join"),
    expect.stringContaining("allows only billing"),
  ]);
});

test("a gate's refusal also holds for pods that its from leaves out, and where the server's labels are not known", async () => {
  const db = { pods: { app: "db" }, ports: [5432], from: { client: "yes" }, allow: ["billing"] };
  const loaded = load({ namespaces: { pay: long({ gates: { db } }), shop: long() } });
  for (const fields of [{}, { destination: { namespace: "pay", pod_name: "db-0" } }]) {
    const recording = await recordingOf([opening("shop/web", "pay/db:5432", fields)]);
    const { additions, unresolved } = learn(loaded, recording, snapshotOf({}));
    expect([additions, unresolved.length]).toEqual([{}, 1]);
  }
});

test("a new gate admits a few clients by name, and every pod if they are many or one has no name", async () => {
  const fromFor = async (...records: object[]) => {
    const loaded = load({ namespaces: { pay: long(), shop: long() } });
    return learn(loaded, await recordingOf(records), snapshotOf({})).stack.namespaces[0]?.gates[0]?.from;
  };
  const clients = [..."abcdef"].map((name) => opening(`shop/${name}`, "pay/api:80"));
  const unlabelled = opening("shop/job", "pay/api:80", { source: { namespace: "shop", pod_name: "job-0" } });
  expect(await fromFor(...clients.slice(0, 2))).toEqual({
    matchExpressions: [{ key: "app", operator: "In", values: ["a", "b"] }],
  });
  expect(await fromFor(...clients)).toBeUndefined();
  expect(await fromFor(...clients.slice(0, 1), unlabelled)).toBeUndefined();
});

test("servers that have the same clients and ports share a gate", async () => {
  const lines = ["api", "db"].map((server) => `shop/probe pay/${server}:9090`);
  const { additions } = await learned({ namespaces: { pay: long(), shop: long() } }, ...lines);
  const pods = { matchExpressions: [{ key: "app", operator: "In", values: ["api", "db"] }] };
  expect(additions.namespaces).toEqual({
    pay: { gates: { "api-db-9090": { pods, ports: [9090], from: { app: "probe" } } } },
    shop: { joins: ["pay/api-db-9090"] },
  });
});

test("a block around many clients leaves out the private ranges, and an ended pod's address is never exposed", async () => {
  const source = snapshotOf({ workloads: [pod("shop/web", "10.1.0.2")] });
  const clients = ["10.1.0.77", "192.168.1.1", ...Array.from({ length: 9 }, (_, n) => `${2 + 14 * n}.0.0.1`)];
  const entries = clients.map(
    (client) =>
      `tcp 6 9 CLOSE src=${client} dst=10.1.0.2 sport=40000 dport=80 src=10.1.0.2 dst=${client} sport=80 dport=40000`,
  );
  const loaded = load({ namespaces: { shop: long() } });
  const { additions, unresolved } = learn(loaded, await recordingOf(entries, source), source);
  expect(additions.namespaces?.shop?.expose).toEqual({
    "web-80": {
      pods: { app: "web" },
      ports: [80],
      cidrs: ["0.0.0.0/1", "192.168.1.1/32"],
      except: ["10.0.0.0/8", "100.64.0.0/10"],
    },
  });
  expect(unresolved).toMatchObject([{ reason: expect.stringContaining("a pod that has ended") }]);
});

test("an exposure that has to admit every namespace comes with a warning, and is left out where a never forbids it", async () => {
  const [namespaces, line] = [{ shop: long(), blog: long() }, "node@10.0.0.4 shop/hook:9443"];
  expect((await learned({ namespaces }, line)).warnings).toEqual([
    expect.stringContaining("shop: expose.hook-9443 admits"),
  ]);
  const bound = await learned({ namespaces, expect: [{ from: "blog", to: "shop", reach: "never" }] }, line);
  expect([bound.additions, bound.unresolved.length]).toEqual([{}, 1]);
});

test("flows that touch no namespace of the stack are not taken to show that the stack is complete", async () => {
  expect(missesTheStack(await learned({ namespaces: {} }, "shop/web pay/api:80"))).toBe(true);
  expect(missesTheStack(await learned({ namespaces: { shop: long() } }, "shop/web pay/api:80"))).toBe(false);
});

test("a short-lived server joins its long-lived client, inbound", async () => {
  const namespaces = { ci: long({ egress: "restricted" }), pr: { lifetime: "short-lived" } };
  const { additions, unresolved } = await learned({ namespaces }, "ci/runner pr/web:8080");
  expect(additions.namespaces?.pr).toEqual({
    joins: [{ to: "ci/callbacks", direction: "inbound", pods: { app: "web" }, ports: [8080] }],
  });
  expect(unresolved).toEqual([]);
});

test("outside clients become opt-in peers or exposures, and outside servers become egress", async () => {
  const { additions, unresolved } = await learned(
    { defaults: { egress: { cidrs: ["192.0.2.0/24"] } }, namespaces: { shop: long() } },
    ...["monitoring/prometheus shop/web:9090", "198.51.100.7 shop/web:443", "node@10.0.0.4 shop/hook:9443"],
    ...["shop/web 203.0.113.9:443", "shop/web 169.254.20.10:53 UDP", "shop/web tracing/agent:4317"],
  );
  expect(additions).toMatchObject({
    systemPeers: [{ namespace: "monitoring", pods: { app: "prometheus" }, optIn: true }],
    dns: { cidrs: ["169.254.20.10/32"] },
    namespaces: {
      shop: {
        admit: [{ peer: "monitoring", pods: { app: "web" }, ports: [9090] }],
        expose: {
          "web-443": { ports: [443], cidrs: ["198.51.100.7/32"] },
          "hook-9443": { ports: [9443], anyone: true },
        },
        egress: { cidrs: ["192.0.2.0/24"], to: [{ pods: { app: "web" }, ports: [443], cidrs: ["203.0.113.9/32"] }] },
        policies: { "to-tracing": { policyTypes: ["Egress"] } },
      },
    },
  });
  expect(unresolved).toEqual([]);
});

test("a namespace that reaches many others becomes a system peer, and not a bearer of many labels", async () => {
  const teams = Array.from({ length: 11 }, (_, n) => `team-${n}`);
  const namespaces = Object.fromEntries(["metrics", ...teams].map((name) => [name, long()]));
  const { additions } = await learned({ namespaces }, ...teams.map((name) => `metrics/scraper ${name}/web:9090`));
  expect(additions.systemPeers).toHaveLength(1);
  expect(Object.keys(additions.namespaces ?? {})).toEqual(teams.toSorted());
});

test("whatever the traffic, the written stack opens exactly its ports between namespaces, and then needs nothing", async () => {
  const names = ["a", "b", "c", "d"];
  const end = fc.tuple(fc.constantFrom(...names), fc.constantFrom("web", "db")).map((parts) => parts.join("/"));
  const entry = fc.record({
    lifetime: fc.constantFrom("long-lived", "short-lived"),
    egress: fc.constantFrom("open", "restricted"),
  });
  const traffic = fc.array(fc.tuple(end, end, fc.constantFrom(80, 443, 5432)), { minLength: 1, maxLength: 8 });
  await fc.assert(
    fc.asyncProperty(fc.tuple(...names.map(() => entry)), traffic, async (entries, connections) => {
      const text = `${HEAD}  nsjoin:namespaces:\n${names.map((name, at) => `    ${name}: ${JSON.stringify(entries[at])}\n`).join("")}`;
      const recording = await recorded(...connections.map(([from, to, port]) => `${from} ${to}:${port}`));
      const after = load(written({ [FILE]: text }, recording)[FILE] ?? text);
      const wanted = connections
        .map(([from, to, port]) => `${from[0]} ${to[0]} TCP/${port}`)
        .filter((line) => line[0] !== line[2]);
      const open = [...new Evaluator(stackSnapshot([after.stack])).reach()].flatMap(({ from, to, ports }) =>
        [portsJson(ports)].flat().map((port) => `${from} ${to} ${port}`),
      );
      expect(new Set(open)).toEqual(new Set(wanted));
      expect(learn(after, recording, snapshotOf({}))).toMatchObject({ additions: {}, unresolved: [] });
    }),
    { numRuns: 30, seed: 1 },
  );
});

function written(
  texts: Record<string, string>,
  recording: Awaited<ReturnType<typeof recorded>>,
  links: Record<string, string> = {},
) {
  const files = projectInMemory(texts);
  const loaded = loadStack(files, "dev");
  const result = learn(loaded, recording, snapshotOf({}));
  return Object.fromEntries(
    editedFiles(
      files,
      loaded,
      result,
      (path) => texts[path] ?? "",
      (path) => links[path] ?? path,
    ),
  );
}

test.each(["\n", "\r\n"])(
  "writing only inserts text, and leaves comments, layout and the line ends %j alone",
  async (newline) => {
    const marked = `# The dev stack.
${HEAD}  nsjoin:include: [own.yaml, common.yaml]
  nsjoin:namespaces:
    pay:   # the money
      lifetime: long-lived
      gates:
        old: {ports: [1]}   # keep this«
        db-5432: { pods: { app: db }, ports: [5432], from: { app: web } }»«
      admit:
        - { peer: edge, pods: { app: api }, ports: [80] }»

    # The shop.
    shop: {lifetime: long-lived, joins: [pay/old«, pay/db-5432»]}«
    wiki:
      overlay: true
      joins: [pay/db-5432]»«
  nsjoin:systemPeers:
    - { namespace: kube-system }
    - { namespace: edge, pods: { app: proxy }, optIn: true }»
# The end.
`.replaceAll("\n", newline);
    const own = "blog:\n  lifetime: long-lived\n  joins:\n  - pay/old«\n  - pay/db-5432»";
    const [before, after] = [/«[^»]*»/g, /[«»]/g].map((pattern) => ({
      [FILE]: marked.replace(pattern, ""),
      "stacks/own.yaml": own.replace(pattern, ""),
    }));
    const others = {
      "Pulumi.yaml": `${PROJECT}config:\n  nsjoin:systemPeers: { value: [{ namespace: kube-system }] }\n`,
      "stacks/common.yaml": "wiki: { lifetime: long-lived }\n",
      "stacks/Pulumi.prod.yaml": `${HEAD}  nsjoin:include: [common.yaml]\n`,
    };
    const recording = await recorded(
      ...["shop", "blog", "wiki"].map((name) => `${name}/web pay/db:5432`),
      "edge/proxy pay/api:80",
    );
    expect(written({ ...before, ...others }, recording)).toEqual(after);
  },
);

test("what is added to a namespace does not reach those that share its keys through an anchor", async () => {
  const before = `
    pay: { lifetime: long-lived, gates: { old: { ports: [1] }, db: { ports: [5432] } } }
    shop: &team # the first
      lifetime: long-lived
      joins: &usual [pay/old]
    idle: *team
    blog: *team
    wiki:
      <<: *team
    docs: { lifetime: long-lived, joins: *usual }
    quiet: { lifetime: long-lived, joins: *usual }
`;
  const after = `
    pay: { lifetime: long-lived, gates: { old: { ports: [1] }, db: { ports: [5432] } } }
    shop: # the first
      lifetime: long-lived
      joins: [pay/old, pay/db]
    idle: &team { lifetime: long-lived, joins: [pay/old] }
    blog: { <<: *team, joins: [pay/old, pay/db] }
    wiki:
      <<: *team
      joins: [pay/old, pay/db]
    docs: { lifetime: long-lived, joins: [pay/old, pay/db] }
    quiet: { lifetime: long-lived, joins: &usual [pay/old] }
`;
  const recording = await recorded(...["shop", "blog", "wiki", "docs"].map((name) => `${name}/web pay/db:5432`));
  const file = (namespaces: string) => ({ [FILE]: `${HEAD}  nsjoin:namespaces:${namespaces}` });
  expect(written(file(before), recording)).toEqual(file(after));
});

test("an alias that is added to can also take over its anchor", async () => {
  const text = `${HEAD}  nsjoin:namespaces:\n    pay: &common { lifetime: long-lived }\n    shop: *common\n`;
  expect(written({ [FILE]: text }, await recorded("shop/web pay/db:5432"))[FILE]).toContain(
    "shop: { <<: &common { lifetime: long-lived }, joins: [pay/db-5432] }",
  );
});

test("a file that another stack reaches through a link is not edited", async () => {
  const texts = {
    [FILE]: `${HEAD}  nsjoin:include: [dev.yaml]\n`,
    "stacks/Pulumi.prod.yaml": `${HEAD}  nsjoin:include: [prod.yaml]\n`,
    "stacks/dev.yaml": "pay: { lifetime: long-lived }\nshop: { lifetime: long-lived }\n",
    "stacks/prod.yaml": "",
  };
  const recording = await recorded("shop/web pay/db:5432");
  expect(Object.keys(written(texts, recording, { "stacks/dev.yaml": "stacks/prod.yaml" }))).toEqual([FILE]);
  expect(() => written(texts, recording, { [FILE]: "stacks/Pulumi.prod.yaml" })).toThrow(
    "The stack prod reads this same file",
  );
});
