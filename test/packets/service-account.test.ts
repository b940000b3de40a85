import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { DEFAULTS, shortLived } from "../e2e/harness/objects.ts";
import { useWorld } from "../e2e/harness/world.ts";
import { becomeNode } from "./harness/node.ts";

// A pod finds its token at a fixed path. Mounting one there takes root, which is why this is among the packet tests.
// Their network starts without even a loopback device, so this hook comes before the world's.
beforeAll(becomeNode);
const world = useWorld();
let token: string;

beforeAll(async () => {
  const secrets = join(world.folder, "run/secrets/kubernetes.io/serviceaccount");
  mkdirSync(secrets, { recursive: true });
  token = (await world.kubectl("create", "token", "default", "--namespace=default")).trim();
  writeFileSync(join(secrets, "token"), token);
  copyFileSync(join(world.folder, "cluster/apiserver.crt"), join(secrets, "ca.crt"));
});

/** Runs a command with no kubeconfig, and with a mount that is private to the command. */
function inPod(...command: string[]) {
  const run = join(world.folder, "run");
  const { hostname, port } = new URL(world.cluster.server);
  const env = {
    KUBECONFIG: join(world.folder, "none"),
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
  const mounted = ["--mount", "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"', run];
  return world.sandbox.start("unshare", [...mounted, ...command], env).result;
}

test("in a pod with no kubeconfig, nsjoin uses the pod's service account, as kubectl does", async () => {
  const refusal = 'User "system:serviceaccount:default:default" cannot list resource "namespaces"';
  expect((await inPod("kubectl", "get", "namespaces")).output).toContain(refusal);
  expect((await inPod("nsjoin", "expired", "--cluster")).output).toContain(refusal);

  expect((await inPod("kubectl", "get", "namespaces", "--context=prod")).status).toBe(1);
  expect((await inPod("nsjoin", "expired", "--cluster", "--context=prod")).output).toContain(
    'no context "prod". Its contexts: inClusterContext.',
  );
});

test("a stack goes up and is destroyed with the pod's service account, whose token stays out of the state", async () => {
  const binding = ["ci", "--clusterrole=cluster-admin", "--serviceaccount=default:default"];
  await world.kubectl("create", "clusterrolebinding", ...binding);
  const stack = await world.stack("dev");
  stack.write({ "kubernetes:context": "inClusterContext", namespaces: { shop: shortLived() } });
  const pulumi = async (verb: string) => {
    const { status, output } = await inPod("pulumi", verb, "--stack=dev", "--yes", "--skip-preview");
    expect(status, output).toBe(0);
  };

  await pulumi("up");
  expect(await world.policyNames("shop")).toEqual(DEFAULTS);
  expect(await stack.pulumi("stack", "export", "--show-secrets")).not.toContain(token);
  await pulumi("destroy");
  expect(await world.namespace("shop")).toBeUndefined();
});
