import { beforeAll, describe, expect, test } from "vitest";
import type { Verification } from "../../src/cluster/verify/verify.ts";
import type { Labels, NamespaceObject } from "../../src/kube/objects.ts";
import { NAMESPACES, namespacePath, podsPath } from "../../src/kube/paths.ts";
import { follow } from "../docs/follow.ts";
import { commandsOf } from "../docs/pages.ts";
import { longLived, namespaceObject, policyObject } from "../e2e/harness/objects.ts";
import { eventually } from "../e2e/harness/world.ts";
import type { Distortion } from "./harness/distortion.ts";
import type { Kubelet, Pod } from "./harness/kubelet.ts";
import { useNetwork } from "./harness/network.ts";
import { NODE } from "./harness/node.ts";

interface SliceEndpoint {
  readonly targetRef: { readonly name: string };
  readonly conditions: { readonly ready: boolean; readonly serving: boolean };
}

const network = useNetwork(["TCP/80"]);
const { world } = network;
let kubelet: Kubelet;

/** It answers every query with "no such name". */
const DNS_SERVER = `const s = dgram.createSocket("udp4").bind(53);
  s.on("message", (m, to) => s.send(m.fill(0x81, 2, 3).fill(0x83, 3, 4), to.port, to.address))`;
const listener = (port: number) => `net.createServer((s) => s.on("error", () => {}).end()).listen(${port})`;
const IDLE = "setInterval(() => {}, 1e6)";

function podSpec(script: string, port?: number, isRestricted = true) {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  const ports = port ? [{ containerPort: port }] : [];
  return {
    containers: [{ name: "app", image: "node:24", command: ["node", "-e", script], ports, securityContext }],
    securityContext: isRestricted
      ? { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: "RuntimeDefault" } }
      : {},
  };
}

async function runPod(namespace: string, name: string, labels: Labels, spec: object): Promise<string> {
  await world.create({ apiVersion: "v1", kind: "Pod", metadata: { namespace, name, labels }, spec });
  const address = async () => (await world.client.get<Pod>(`${podsPath(namespace)}/${name}`))?.status.podIP;
  await eventually(`${name} runs`, async () => Boolean(await address()));
  return address();
}

async function verify(...args: string[]) {
  const { status, stdout, output } = await world.nsjoin("verify", "--json", ...args);
  expect(stdout, output).toMatch(/^\{/);
  const json: Verification = JSON.parse(stdout);
  const checks = [...json.features, ...json.expectations];
  const others = checks.filter(({ result }) => result !== "pass");
  const notPassed = Object.fromEntries(others.map(({ name, result, detail }) => [name, `${result}: ${detail}`]));
  return { ...json, status, notPassed };
}

async function leftovers(): Promise<string[]> {
  const lists = [NAMESPACES, "/api/v1/pods"].map((path) => world.client.list(path, { labelSelector: "nsjoin/verify" }));
  return (await Promise.all(lists)).flat().map(({ metadata }) => metadata.name);
}

/** Starts a run, and waits until it has pods. */
async function startRun(...args: string[]) {
  const before = kubelet.seen.length;
  const running = world.sandbox.start("nsjoin", ["verify", ...args]);
  await eventually("the run has pods", async () => kubelet.seen.length > before + 4);
  return running;
}

beforeAll(async () => {
  kubelet = await network.startKubelet();
  await network.addNode("second");
  kubelet.dnsServer = await runPod("kube-system", "dns", { "k8s-app": "kube-dns" }, podSpec(DNS_SERVER, 0, false));
});

describe("in scratch namespaces", () => {
  test("verify passes under kube-router, from both nodes, and leaves nothing behind", async () => {
    await network.enforce();
    const before = kubelet.seen.length;
    const { status, stdout, output } = await world.nsjoin("verify");
    expect(status, output).toBe(0);
    expect(stdout.match(/^.*?(?= +enforced)/gm)).toEqual([
      ...["default-deny", "a join", "a gate's pods", "a gate's ports", "restricted egress"],
      ...["DNS under restricted egress", "port ranges", "named ports", "UDP", "the end of a join"],
    ]);
    expect(stdout).toContain("with probes on 2 nodes");
    expect(output).toContain("Trying each connection without policies");
    const nodesOf = (name: string) =>
      new Set(
        kubelet.seen.slice(before).flatMap(({ metadata, spec }) => (metadata.name.endsWith(name) ? spec.nodeName : [])),
      );
    expect(["-db", "-neighbour", "-client"].map(nodesOf)).toEqual(
      [NODE.name, NODE.name, "second"].map((it) => new Set([it])),
    );
    expect(await leftovers()).toEqual([]);
  });

  test("verify fails with the enforcer stopped", async () => {
    await network.stopEnforcing();
    const { status, notPassed } = await verify();
    expect(status).toBe(1);
    expect(notPassed["default-deny"]).toBe(
      "fail: stranger/client to target/other on TCP/7002 got through, and the policies deny it.",
    );
    expect(Object.keys(notPassed)).toHaveLength(9);
  });

  const inPolicies =
    (pattern: RegExp, replacement: string): Distortion =>
    (json, path) =>
      path.includes("networkpolicies") ? json.replace(pattern, replacement) : json;

  test.each<[string, Distortion]>([
    ["port ranges", inPolicies(/,"endPort":\d+/g, "")],
    ["named ports", inPolicies(/,"port":"named"/g, "")],
    ["restricted egress", inPolicies(/"egress":\[/g, '"egress":[{},')],
    [
      "the end of a join",
      (json, path) => (path.includes("/namespaces") && json.includes('"MODIFIED"') ? undefined : json),
    ],
  ])("an enforcer that ignores just %s fails just that", async (feature, distort) => {
    await network.enforceBadly(distort);
    const { status, notPassed } = await verify();
    expect(notPassed).toEqual({ [feature]: expect.stringMatching(/^fail: /) });
    expect(status).toBe(1);
  });

  test("a connection that fails without policies is not taken for a denial", async () => {
    await network.enforce();
    const { dnsServer } = kubelet;
    kubelet.dnsServer = NODE.address;
    const { status, notPassed } = await verify().finally(() => Object.assign(kubelet, { dnsServer }));
    expect(notPassed).toEqual({
      "DNS under restricted egress": expect.stringMatching(/^unknown: .*failed even without nsjoin's policies/),
    });
    expect(status).toBe(2);
  });

  test("an image that cannot be pulled is no pass, and is named", async () => {
    const { status, features } = await verify("--image", "example.invalid/none");
    expect(status).toBe(2);
    const detail = expect.stringMatching(/ErrImagePull.*example.invalid\/none.*--image/);
    expect(features).toMatchObject(Array(10).fill({ result: "unknown", detail }));
    expect(await leftovers()).toEqual([]);
  });

  test("a run whose time runs out says what it waited for", async () => {
    const { status, features } = await verify("--timeout", "20s", "--image", "node:slow");
    expect(status).toBe(2);
    const detail = expect.stringMatching(/^The time ran out while waiting for the probe pod .* ContainerCreating/);
    expect(features).toMatchObject(Array(10).fill({ result: "unknown", detail }));
    await eventually("nothing is left", async () => (await leftovers()).length === 0);
  });

  test("Ctrl-C leaves nothing, and the next run removes what a killed run left and spares a live one", async () => {
    await network.enforce();
    const interrupted = await startRun();
    interrupted.child.kill("SIGINT");
    expect(await interrupted.result).toMatchObject({ status: 2, stdout: expect.stringContaining("was interrupted") });
    expect(await leftovers()).toEqual([]);

    const killed = await startRun();
    killed.kill();
    await killed.result;
    expect(await leftovers()).not.toEqual([]);
    await world.create(namespaceObject("bystander", { labels: { "nsjoin/verify": "copied" } }));
    const live = await startRun("--json");
    const next = await verify();
    const { status, output } = await live.result;
    expect([status, next.status], output + JSON.stringify(next.notPassed)).toEqual([0, 0]);
    expect(output).toContain("Removed what a killed run had left");
    await eventually("only the bystander is left", async () => String(await leftovers()) === "bystander");
    await world.deleteNamespaces("bystander");
  });
});

describe("with a stack", () => {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const web = { app: "web", version: "1" };
  const real = ["shop", "payments", "sandbox", "archive"];

  beforeAll(async () => {
    await network.enforce();
    const stack = await world.stack("prod");
    stack.write({
      guard: false,
      namespaces: {
        payments: longLived({ labels, gates: { db: { ports: [5432], from: { app: "web" } } } }),
        shop: longLived({ labels, joins: ["payments/db"] }),
        sandbox: longLived({
          labels,
          quota: { pods: "1", "limits.memory": "256Mi" },
          limits: { min: { memory: "128Mi" } },
        }),
        archive: longLived({ labels }),
      },
      expect: [
        { from: "shop", to: "payments", reach: "always", ports: [5432] },
        { from: "sandbox", to: "payments", reach: "never" },
        { from: "sandbox", to: "archive", reach: "never" },
      ],
    });
    await stack.up();
    await runPod("payments", "db", { app: "db" }, podSpec(listener(5432), 5432));
    await runPod("archive", "store", {}, podSpec(listener(9000), 9000));
    const metadata = { namespace: "shop", name: "web" };
    const selector = { app: "web" };
    await world.create(
      { apiVersion: "v1", kind: "Service", metadata, spec: { selector, ports: [{ port: 80 }] } },
      {
        apiVersion: "apps/v1",
        kind: "ReplicaSet",
        metadata,
        spec: { selector: { matchLabels: selector }, template: { metadata: { labels: web }, spec: podSpec(IDLE) } },
      },
    );
    await eventually("web runs", async () => (await world.client.list<Pod>(podsPath("shop")))[0]?.status.podIP);
    await network.settle();
  });

  test("its expectations hold, and the probes disturb nothing in the real namespaces", async () => {
    const versions = () => Promise.all(real.map((name) => world.versions(name)));
    const before = await versions();
    const { metadata } = await world.client.request<NamespaceObject>("GET", NAMESPACES);
    const { status, notPassed, features, expectations } = await verify("--stack", "prod");
    expect({ status, notPassed }).toEqual({ status: 0, notPassed: {} });
    expect(features.map(({ name }) => name)).not.toContain("port ranges");
    expect(expectations[0]?.connections).toEqual([
      { from: "shop (app=web)", to: "payments/db", port: "TCP/5432", predicted: "open", outcome: "open" },
    ]);
    expect(await versions()).toEqual(before);
    expect(await leftovers()).toEqual([]);

    const history = (path: string) => world.history(path, metadata.resourceVersion ?? "");
    const pods = (await history(podsPath("shop"))).map(({ object }) => object.metadata);
    expect(new Set(pods.map(({ ownerReferences }) => ownerReferences?.[0]?.kind))).toEqual(new Set(["Namespace"]));
    const slices = await history("/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices");
    const probes = slices
      .flatMap(({ object }) => (object as unknown as { endpoints: SliceEndpoint[] }).endpoints)
      .filter((it) => it.targetRef.name.startsWith("nsjoin-"));
    expect(new Set(probes.map(({ conditions }) => conditions.ready || conditions.serving))).toEqual(new Set([false]));
  });

  test("the guide's command prints what the guide shows", async () => {
    const shell = (line: string) => world.sandbox.start("bash", ["-c", line]).result;
    await follow(commandsOf("docs/guides/audit.md", "Verify"), shell);
  });

  test("a broken never is told from a target that is merely down", async () => {
    await world.create(policyObject("payments", "by-hand", { podSelector: {}, ingress: [{}] }));
    await world.kubectl("delete", "pod", "--namespace=archive", "store");
    await runPod("archive", "crashed", {}, podSpec(IDLE, 9000));
    await world.client.patch(`${namespacePath("shop")}/services/web`, { spec: { publishNotReadyAddresses: true } });
    await network.settle();
    const before = kubelet.seen.length;
    const { status, notPassed } = await verify("--stack", "prod");
    expect(notPassed).toEqual({
      "sandbox never reaches payments":
        "fail: sandbox to payments/db on TCP/5432 got through, and the cluster's policies allow it.",
      "sandbox never reaches archive": expect.stringMatching(/^unknown: .*archive\/crashed.*the target is down/),
      "shop always reaches payments on TCP/5432": expect.stringMatching(/^unknown: .*publishNotReadyAddresses/),
    });
    expect(status).toBe(1);
    expect(kubelet.seen.slice(before).filter(({ metadata }) => metadata.namespace === "shop")).toEqual([]);
  });
});
