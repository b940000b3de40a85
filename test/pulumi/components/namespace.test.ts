import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { applyStack, Cluster, Gate, Join, Namespace } from "../../../src/index.ts";
import { resolveInput } from "../../../src/pulumi/sdk.ts";
import { allPolicies, namespaceManifests } from "../../../src/stack/manifests/stack.ts";
import { load } from "../../stack/config/project.ts";
import { type MockedRun, mockedRun, unknownOutput } from "./mocked-run.ts";

const LONG = { lifetime: "long-lived" } as const;
const SHORT = { lifetime: "short-lived" } as const;

const metadata = (run: MockedRun, name: string) => run.get("core/v1:Namespace", name).inputs.metadata;
const parents = (run: MockedRun, namespace: string) =>
  Object.fromEntries(
    run
      .ofType("NetworkPolicy")
      .filter(({ inputs }) => inputs.metadata.namespace === namespace)
      .map(({ inputs, parent }) => [inputs.metadata.name, parent]),
  );

test("the components register what a stack file with the same keys does", async () => {
  const settings = {
    systemPeers: [{ name: "scraper", namespace: "monitoring", optIn: true }],
    dns: { cidrs: ["169.254.20.10/32"] },
    apiServer: { cidrs: ["10.0.0.1/32"], ports: [6443] },
    profiles: { small: { ...LONG, quota: { pods: 5 }, labels: { team: "a" } } },
  };
  const keys = {
    profile: "small",
    drop: ["labels.team"],
    admit: [{ peer: "scraper", ports: ["metrics"] }],
    inside: "closed",
    expose: { web: { anyone: true, ports: [443] } },
    egress: { apiServer: true, to: [{ cidrs: ["0.0.0.0/0"], except: ["10.0.0.0/8"], ports: [443] }] },
    limits: { default: { memory: "1Gi" } },
  } as const;
  const gate = {
    pods: { matchExpressions: [{ key: "db", operator: "Exists" as const }] },
    from: { a: "b" },
    allow: ["pr-*"],
  };
  const join = { to: "pay/db", direction: "both", ports: [80], expires: "2999-01-01", reason: "Tests" } as const;
  const run = await mockedRun(() => {
    const cluster = new Cluster(settings);
    new Gate("db", { ...gate, name: "db", namespace: new Namespace("pay", { ...keys, cluster }) });
    new Join("join", { ...join, joiner: new Namespace("pr-1", { ...SHORT, cluster }) });
    return cluster;
  });

  const namespaces = { pay: { ...keys, gates: { db: gate } }, "pr-1": { ...SHORT, joins: [join] } };
  const stack = { ...load({ ...settings, namespaces }).stack, owner: metadata(run, "pay").annotations["nsjoin/owner"] };
  const expected = stack.namespaces.flatMap((namespace) => allPolicies(namespaceManifests(namespace, stack)));
  expect(run.ofType("NetworkPolicy")).toHaveLength(expected.length);
  for (const { metadata, spec } of expected) {
    expect(run.get("NetworkPolicy", `${metadata.namespace}/${metadata.name}`).inputs.spec).toEqual(spec);
  }
  expect(metadata(run, "pay").labels).not.toHaveProperty("team");
  expect(run.ofType("ResourceQuota")).toMatchObject([{ inputs: { spec: { hard: { pods: "5" } } } }]);
  expect(run.ofType("LimitRange")).toHaveLength(1);
});

test("each policy is under its own gate or join, whatever is inherited or has lapsed before it", async () => {
  const inbound = { direction: "inbound" } as const;
  const profiles = { preview: { ...SHORT, gates: { debug: {} }, joins: [{ to: "inherited", ...inbound }] } };
  const run = await mockedRun(
    () => {
      const joiner = new Namespace("pr", { profile: "preview" });
      new Gate("own gate", { namespace: joiner, name: "web" });
      new Join("lapsed", { joiner, to: "old", ...inbound, expires: "2020-01-01" });
      new Join("own join", { joiner, to: "api/v2", ...inbound });
      return joiner.cluster;
    },
    { config: { profiles } },
  );
  expect(parents(run, "pr")).toMatchObject({
    "default-deny": "pr",
    "gate-debug": "pr/debug",
    "gate-web": "own gate",
    "allow-from-inherited": "pr joins inherited/default (inbound)",
    "allow-from-api.v2": "own join",
  });
  expect(run.resources.filter(({ parent }) => parent === "lapsed")).toEqual([]);
});

test("a Tower join that the stack's defaults choose is registered, unless it has lapsed", async () => {
  const config = {
    defaults: { strategy: "tower" },
    tower: { url: "https://tower.example.com", joinTemplate: "join" },
    waivers: [{ rule: "*", namespace: "*", reason: "Migration", expires: new Date(Date.now() + 864e5).toISOString() }],
  };
  const run = await mockedRun(
    () => {
      const joiner = new Namespace("pr", SHORT);
      new Join("in force", { joiner, to: "api" });
      new Join("lapsed", { joiner, to: "old", expires: "2020-01-01" });
      return joiner.cluster;
    },
    { config },
  );
  expect(run.ofType("TowerRule").map(({ parent }) => parent)).toEqual(["in force"]);
});

test("a program gets its stack's platform and defaults, and a Cluster's arguments come first", async () => {
  const config = { platform: "openshift", defaults: { egress: "restricted" }, "shop:platform": "the program's own" };
  const policies = async (args: object) => {
    const run = await mockedRun(() => new Namespace("a", { ...LONG, cluster: new Cluster(args) }).cluster, { config });
    return JSON.stringify(run.ofType("NetworkPolicy"));
  };
  expect(await policies({})).toMatch(/restrict-egress.*openshift-dns|openshift-dns.*restrict-egress/);
  expect(await policies({ platform: "kubernetes", defaults: { egress: "open" } })).not.toMatch(/egress|openshift/);
});

test("a program cannot drop its stack's expectations", async () => {
  const program = () => {
    const cluster = new Cluster({ expect: [{ from: "x", to: "y", reach: "never" }] });
    const to = new Namespace("pay", { ...LONG, cluster });
    new Gate("gate", { namespace: to });
    new Join("join", { joiner: new Namespace("pr", { ...SHORT, cluster }), to });
    return cluster;
  };
  const config = { expect: [{ from: "pr*", to: "pay", reach: "never" }] };
  await expect(mockedRun(program, { config })).rejects.toThrow("is broken: pr reaches pay");
});

test("a namespace needs a lifetime from itself or from a profile", async () => {
  await expect(mockedRun(() => new Namespace("a", {}).cluster)).rejects.toThrow(/namespaces\.a.*lifetime/s);
});

test("labels and annotations take Outputs, even the name of another namespace of the same cluster", async () => {
  const run = await mockedRun(() => {
    const shop = new Namespace("shop", { ...LONG, labels: pulumi.output({ team: pulumi.output("a") }) });
    new Namespace("pr", { ...SHORT, labels: { of: shop.name }, annotations: { note: Promise.resolve("b") } });
    return shop.cluster;
  });
  expect([metadata(run, "shop"), metadata(run, "pr")]).toMatchObject([
    { labels: { team: "a" } },
    { labels: { of: "shop" }, annotations: { note: "b" } },
  ]);
});

test("a label that a preview does not know is shown as unknown", async () => {
  const labels = { id: unknownOutput(), "pod-security.kubernetes.io/enforce": unknownOutput(), team: "a" };
  const run = await mockedRun(() => new Namespace("a", { ...LONG, labels }).cluster, { preview: true });
  expect(metadata(run, "a").labels).toMatchObject({ id: pulumi.runtime.unknownValue, team: "a" });
});

test.each<[string, () => pulumi.Input<Record<string, pulumi.Input<string>>>]>([
  ['labels["a"] is a secret', () => ({ a: pulumi.secret("hunter2") })],
  ["labels is a secret", () => pulumi.secret({ a: "hunter2" })],
  ["Make it with pulumi.interpolate", () => ({ a: `team-${pulumi.output("x")}` })],
  ["nsjoin/global", () => pulumi.output({ "nsjoin/global": "true" })],
  ["not a label value", () => ({ a: pulumi.output("not a label value") })],
])("an Output of labels is refused with %j", async (message, labels) => {
  const error = await mockedRun(() => new Namespace("a", { ...LONG, labels: labels() }).cluster).catch(
    (error) => error,
  );
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("hunter2");
});

test("an Output anywhere else is refused by its path", async () => {
  await mockedRun(() => {
    const output = pulumi.output("x") as never;
    const namespace = new Namespace("a", LONG);
    expect(() => new Namespace("b", { ...LONG, name: output })).toThrow("name is an Output, and must be a plain value");
    expect(() => new Namespace("b", { ...LONG, quota: { pods: output } })).toThrow("quota.pods is an Output");
    expect(() => new Gate("g", { namespace, ports: [80, output] })).toThrow('The gate "g": ports[1] is an Output');
    expect(() => new Join("j", { joiner: namespace, to: output })).toThrow("to is an Output");
    expect(() => new Cluster({ context: output })).toThrow("context is an Output");
    expect(() => new Namespace(`pr-${output}`, LONG)).toThrow("name is text made from an Output");
    return namespace.cluster;
  });
});

test("a name in the place of a Namespace or a Cluster is refused by its argument", async () => {
  await mockedRun(() => {
    const name = "a" as never;
    const joiner = new Namespace("a", LONG);
    expect(() => new Gate("g", { namespace: name })).toThrow("namespace must be one of nsjoin's Namespace objects");
    expect(() => new Join("j", { joiner: name, to: "b" })).toThrow('The join "j": joiner must be');
    expect(() => new Join("j", { joiner } as never)).toThrow("to, unless it is a name, must be");
    expect(() => new Namespace("b", { ...LONG, cluster: name })).toThrow("cluster must be one of nsjoin's Cluster");
    return joiner.cluster;
  });
});

test("a component without a name or without arguments is refused, with no stack trace for Pulumi to format", async () => {
  await mockedRun(() => {
    const missing = undefined as never;
    const refusal = (call: string) => {
      const message = `new ${call}, …) needs a name that is not empty, and then an object of arguments.`;
      return expect.objectContaining({ message, stack: `Error: ${message}` });
    };
    expect(() => new Namespace("a", missing)).toThrow(refusal('Namespace("a"'));
    expect(() => new Namespace(missing, LONG)).toThrow(refusal("Namespace(undefined"));
    expect(() => new Namespace("", LONG)).toThrow(refusal('Namespace(""'));
    expect(() => new Gate("g", missing)).toThrow(refusal('Gate("g"'));
    expect(() => new Join("j", missing)).toThrow(refusal('Join("j"'));
    return undefined;
  });
});

test("protect covers the namespace, and none of the policies that an edit replaces or removes", async () => {
  const run = await mockedRun(() => {
    const namespace = new Namespace("a", SHORT, { protect: true });
    new Gate("gate", { namespace });
    new Join("join", { joiner: namespace, to: "api", direction: "both" });
    return namespace.cluster;
  });
  expect([run.get("core/v1:Namespace", "a").protect, run.get("Claim", "a").protect]).toEqual([true, true]);
  const parts = [...run.ofType("NetworkPolicy"), ...run.ofType("Gate"), ...run.ofType("Join")];
  expect(parts.filter(({ protect }) => protect)).toEqual([]);
});

test("the components register their outputs", async () => {
  await mockedRun(() => {
    const namespace = new Namespace("a", LONG);
    new Gate("gate", { namespace, name: "db" });
    new Join("join", { joiner: namespace, to: "api/v2" });
    return namespace.cluster;
  });
  // biome-ignore lint/suspicious/noExplicitAny: the mock monitor keeps outputs as protobuf structs.
  const { resources } = pulumi.runtime.getMonitor() as any;
  const outputs = (suffix: string) =>
    [...resources.values()].find(({ urn }) => urn.endsWith(suffix)).state.toJavaScript();
  expect(["index:Namespace::a", "Gate::gate", "Join::join"].map(outputs)).toEqual([
    { name: "a" },
    { label: "a.gate.nsjoin/db" },
    { joiner: "a", target: "api", gate: "v2" },
  ]);
});

test("a gate that comes after its cluster's check has begun is refused, and so is one that is declared twice", async () => {
  await mockedRun(async () => {
    const namespace = new Namespace("a", LONG);
    new Gate("first", { namespace });
    expect(() => new Gate("second", { namespace })).toThrow("The gate a/default is declared twice.");
    await namespace.cluster.checked();
    expect(() => new Gate("late", { namespace, name: "late" })).toThrow("comes too late");
    return undefined;
  });
});

test("applyStack leaves the stack trace settings as it found them, and needs no project folder", async () => {
  const before = [Error.stackTraceLimit, Error.prepareStackTrace];
  const run = await mockedRun(async () => void (await applyStack()), { config: { namespaces: { a: LONG } } });
  expect(metadata(run, "a").annotations["nsjoin/owner"]).toBe("shop/dev");
  expect([Error.stackTraceLimit, Error.prepareStackTrace]).toEqual(before);
});

test("a secret among a stack's settings is refused", async () => {
  const options = { config: { platform: "openshift" }, secretKeys: ["nsjoin:platform"] };
  await expect(mockedRun(() => new Namespace("a", LONG).cluster, options)).rejects.toThrow("This holds a secret");
});

test("what must always be reachable is still checked when a label arrives late", async () => {
  const program = (isJoined: boolean) => () => {
    const to = new Namespace("shop", LONG);
    new Gate("gate", { namespace: to });
    const joiner = new Namespace("pr", { ...SHORT, labels: { of: to.name } });
    if (isJoined) new Join("join", { joiner, to });
    return to.cluster;
  };
  const config = { expect: [{ from: "pr", to: "shop", reach: "always" }] };
  expect((await mockedRun(program(true), { config })).ofType("Repair")).toHaveLength(2);
  await expect(mockedRun(program(false), { config })).rejects.toThrow("pr cannot reach shop");
});

test("a stack file's gates and joins are not dropped in silence from a Namespace's arguments", async () => {
  await expect(mockedRun(() => new Namespace("a", { ...LONG, joins: ["b"] } as never).cluster)).rejects.toThrow(
    "Make a Gate or a Join",
  );
});

test("a program that throws halfway has none of its declarations applied", async () => {
  const run = await mockedRun(async () => {
    let checked: Promise<void> | undefined;
    const program = async () => {
      checked = new Namespace("a", LONG).cluster.checked();
      throw new Error("The gates could not be read.");
    };
    const stack = new pulumi.runtime.Stack(program);
    await expect(resolveInput(stack.outputs)).rejects.toThrow("The gates could not be read.");
    await expect(checked).rejects.toThrow("The gates could not be read.");
    return undefined;
  });
  expect(run.ofType("Claim")).toEqual([]);
});
