import { Provider, type ProviderArgs } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import { afterEach, describe, expect, test, vi } from "vitest";
import { Cluster, Gate, Join, Namespace } from "../../../src/index.ts";
import { type MockedRun, mockedRun, unknownOutput } from "./mocked-run.ts";

const LONG = { lifetime: "long-lived" } as const;
const KUBECONFIG = "apiVersion: v1\nusers: [{ name: a, user: { token: hunter2 } }]\n";

const contexts = (run: MockedRun) =>
  Object.fromEntries(run.ofType("core/v1:Namespace").map((namespace) => [namespace.name, run.contextOf(namespace)]));

afterEach(() => void vi.unstubAllEnvs());

describe.each([false, true])("with preview %s", (preview) => {
  test("a namespace goes where its provider leads, however the provider is passed", async () => {
    const run = await mockedRun(
      () => {
        const provider = new Provider("staging", { context: "staging-eu" });
        const parent = new pulumi.ComponentResource("acme:index:Team", "team", {}, { providers: [provider] });
        new Namespace("a", LONG, { provider });
        new Namespace("b", LONG, { providers: [provider] });
        new Namespace("c", LONG, { providers: { kubernetes: provider } });
        expect(new Namespace("d", LONG, { parent }).cluster.provider).toBe(provider);
        return new Namespace("a-again", { ...LONG, name: "a" }).cluster;
      },
      { preview },
    );
    const inStaging = Object.fromEntries(["a", "b", "c", "d"].map((name) => [`staging/${name}`, "staging-eu"]));
    expect(contexts(run)).toEqual({ a: "prod", ...inStaging });
    expect(run.get("Claim", "staging/a").inputs.context).toBe("staging-eu");
  });

  test.each<[string, ProviderArgs]>([
    ["neither a context nor a kubeconfig", {}],
    ["overrides its context's cluster", { context: "a", cluster: "b" }],
    ["renders YAML", { context: "a", renderYamlToDirectory: "out" }],
  ])("a provider is refused because it shows %s, or the like", async (message, args) => {
    vi.stubEnv("KUBECONFIG", "/home/me/kubeconfig");
    const program = () => new Namespace("a", LONG, { provider: new Provider("other", args) }).cluster;
    await expect(mockedRun(program, { preview })).rejects.toThrow(new RegExp(`"other".*${message}.*new Cluster`));
  });
});

test("a provider that leads to the stack's own context changes no name, and shares its check", async () => {
  const run = await mockedRun(() => {
    const to = new Namespace("api", LONG);
    new Gate("gate", { namespace: to });
    const joiner = new Namespace("web", LONG, { provider: new Provider("same", { context: "prod" }) });
    new Join("join", { joiner, to });
    return joiner.cluster;
  });
  expect(contexts(run)).toEqual({ api: "prod", web: "prod" });
  expect(run.ofType("Config")).toHaveLength(1);
});

test("a join to a namespace of another cluster is refused", async () => {
  const program = () => {
    const to = new Namespace("api", { ...LONG, cluster: new Cluster({ name: "other", context: "other" }) });
    const joiner = new Namespace("web", LONG);
    new Join("join", { joiner, to });
    return joiner.cluster;
  };
  await expect(mockedRun(program)).rejects.toThrow('"web" cannot join "api", which is declared for another cluster');
});

test("a cluster decides where nsjoin cannot follow the provider, and may not contradict one that it can", async () => {
  const program = (args: ProviderArgs) => () =>
    new Namespace("a", { ...LONG, cluster: new Cluster({ context: "dev" }) }, { provider: new Provider("p", args) })
      .cluster;
  expect(contexts(await mockedRun(program({ kubeconfig: "" })))).toEqual({ a: "dev" });
  await expect(mockedRun(program({ context: "staging" }))).rejects.toThrow('"p" leads to another cluster');
});

test.each<[string, () => Namespace, object?]>([
  ["a Cluster", () => new Namespace("a", { ...LONG, cluster: new Cluster({ kubeconfig: pulumi.output(KUBECONFIG) }) })],
  ["the stack's config", () => new Namespace("a", LONG), { "kubernetes:kubeconfig": KUBECONFIG }],
])("the kubeconfig of %s reaches every provider, and only as a secret", async (_, make, config) => {
  const run = await mockedRun(
    () => {
      const { cluster } = make();
      expect(cluster.provider).toBe(cluster.provider);
      return cluster;
    },
    { config: { ...config } },
  );
  const holders = run.resources.filter(({ inputs }) => JSON.stringify(inputs).includes("hunter2"));
  expect(holders).toEqual(expect.arrayContaining([...run.ofType("providers:kubernetes"), run.get("Claim", "a")]));
  for (const { inputs } of holders) expect(pulumi.runtime.isRpcSecret(inputs.kubeconfig)).toBe(true);
});

test.each<[string, () => Namespace]>([
  ["kubeconfig", () => new Namespace("a", { ...LONG, cluster: new Cluster({ kubeconfig: unknownOutput() }) })],
  ["context", () => new Namespace("a", LONG, { provider: new Provider("new", { context: unknownOutput() }) })],
])("a preview that does not know a cluster's %s shows its namespaces, and asks no other cluster", async (_, make) => {
  const run = await mockedRun(() => make().cluster, { preview: true });
  expect(run.ofType("NetworkPolicy")).toHaveLength(3);
  const writers = [
    run.get("providers:nsjoin", run.ofType("Claim")[0]?.provider ?? ""),
    run.get("providers:kubernetes", run.ofType("NetworkPolicy")[0]?.provider ?? ""),
  ];
  for (const { inputs } of writers) expect(JSON.stringify(inputs.kubeconfig)).toContain(pulumi.runtime.unknownValue);
});

test("an empty kubeconfig is not taken for the machine's own", async () => {
  const program = () =>
    new Namespace("a", { ...LONG, cluster: new Cluster({ kubeconfig: pulumi.output("") }) }).cluster;
  await expect(mockedRun(program)).rejects.toThrow("kubeconfig is empty");
});

test("the provider for workloads has none of nsjoin's settings, and leads a namespace back to its cluster", async () => {
  const run = await mockedRun(() => {
    const cluster = new Cluster({ context: "dev" });
    expect(new Namespace("a", LONG, { provider: cluster.provider }).cluster).toBe(cluster);
    return cluster;
  });
  expect(run.get("providers:kubernetes", "cluster-workloads").inputs).toEqual({ context: "dev", kubeconfig: "" });
  expect(run.get("core/v1:Namespace", "a").provider).toBe("cluster");
});

test("each run has a default cluster of its own", async () => {
  for (const context of ["first", "second"]) {
    const run = await mockedRun(() => new Namespace("a", LONG).cluster, { config: { "kubernetes:context": context } });
    expect(contexts(run)).toEqual({ a: context });
  }
});

test("a provider may wait for a namespace of the stack's own cluster, as that of a virtual cluster does", async () => {
  const run = await mockedRun(() => {
    const host = new Namespace("host", LONG);
    const provider = new Provider("virtual", { kubeconfig: host.name.apply(() => KUBECONFIG), context: "inner" });
    return new Namespace("guest", LONG, { provider }).cluster;
  });
  expect(contexts(run)).toEqual({ host: "prod", "virtual/guest": "inner" });
});
