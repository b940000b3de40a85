import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useWorld } from "../e2e/harness/world.ts";

// A pod finds its token at a fixed path. Mounting one there takes root, which is why this is among the packet tests.
const world = useWorld();

test("in a pod with no kubeconfig, nsjoin uses the pod's service account, as kubectl does", async () => {
  const run = join(world.folder, "run");
  const secrets = join(run, "secrets/kubernetes.io/serviceaccount");
  mkdirSync(secrets, { recursive: true });
  writeFileSync(join(secrets, "token"), await world.kubectl("create", "token", "default", "--namespace=default"));
  copyFileSync(join(world.folder, "cluster/apiserver.crt"), join(secrets, "ca.crt"));
  const { hostname, port } = new URL(world.cluster.server);
  const env = { KUBECONFIG: "", HOME: run, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  // The mount is private to the command.
  const mounted = ["--mount", "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"', run];
  const inPod = (...command: string[]) => world.sandbox.start("unshare", [...mounted, ...command], env).result;

  const refusal = 'User "system:serviceaccount:default:default" cannot list resource "namespaces"';
  expect((await inPod("kubectl", "get", "namespaces")).output).toContain(refusal);
  expect((await inPod("nsjoin", "expired", "--cluster")).output).toContain(refusal);

  expect((await inPod("kubectl", "get", "namespaces", "--context=prod")).status).toBe(1);
  expect((await inPod("nsjoin", "expired", "--cluster", "--context=prod")).output).toContain(
    'This pod\'s service account is the context "inClusterContext".',
  );
});
