import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { styleText } from "node:util";
import { parseDocument } from "yaml";
import type { KubeObject } from "../src/kube/objects.ts";
import { NAMESPACES, namespacePath, policiesPath } from "../src/kube/paths.ts";
import { startLocalCluster } from "./local-cluster.ts";
import { ROOT, Sandbox } from "./sandbox.ts";
import { scratchFolder } from "./scratch-folder.ts";

const folder = scratchFolder("nsjoin-demo-");

// The pack's loader makes a cache folder there.
process.env.TMPDIR = folder;

const say = (text: string) => console.log(`\n${styleText("bold", text)}`);
const show = (lines: Iterable<string>) => console.log([...lines].map((line) => `  ${line}`).join("\n"));

say("Starting a throwaway Kubernetes control plane and Pulumi backend.");
const { client, kubeconfig } = await startLocalCluster({ folder: join(folder, "cluster"), contexts: ["dev-eu"] });
const sandbox = new Sandbox(join(folder, "project"), kubeconfig);
// This state is thrown away, so it need not be saved after every step.
sandbox.env.PULUMI_SKIP_CHECKPOINTS = "true";
const stackFile = join(sandbox.folder, "stacks", "Pulumi.dev.yaml");
writeFileSync(stackFile, readFileSync(join(ROOT, "stacks", "Pulumi.dev.yaml")));
await sandbox.run("pulumi", ["stack", "init", "dev"]);
const stack = parseDocument(readFileSync(stackFile, "utf8"));
const UP = ["up", "--yes", "--skip-preview", "--parallel=32", "--color=never", "--policy-pack", "policy-pack"];

/** Applies the stack as it now stands, and shows the lines that match and Pulumi's count of changes. */
async function up(interesting: RegExp): Promise<void> {
  writeFileSync(stackFile, stack.toString());
  show(["$ pulumi up --policy-pack policy-pack"]);
  const { output } = await sandbox.run("pulumi", UP);
  const summary = /^Resources:\n([\s\S]*?)\n\n/m.exec(output)?.[1]?.trim().replace(/\n\s*/g, ", ");
  show([...[...new Set(output.match(interesting))].map((line) => line.replace(/\s+/, " ")).sort(), summary ?? ""]);
}

async function payments(): Promise<string[]> {
  const objects = [
    await client.request<KubeObject>("GET", namespacePath("payments")),
    ...(await client.list(policiesPath("payments"))),
  ];
  return objects.map(
    ({ kind, metadata }) => `${`${kind} ${metadata.name}`.padEnd(44)}resourceVersion ${metadata.resourceVersion}`,
  );
}

async function showJoiners(): Promise<void> {
  const joiners = await client.list(NAMESPACES, { labelSelector: "payments.gate.nsjoin/default" });
  show([`Joined to payments/default: ${joiners.map(({ metadata }) => metadata.name).join(", ")}`]);
}

say("1. Apply the dev stack. payments is long-lived, and has two gates.");
await up(/\+ +nsjoin:index:Namespace \S+/g);
const before = await payments();
show(["", ...before]);

say("2. Three previews join payments.");
const previews = { "pr-101": "outbound", "pr-102": "outbound", "pr-103": "both" };
const entry = (name: string) => ["config", "nsjoin:namespaces", name];
for (const [name, direction] of Object.entries(previews)) {
  stack.setIn(entry(name), { lifetime: "short-lived", joins: [{ to: "payments", direction }] });
}
await up(/\+ +nsjoin:index:Join .*?\)/g);
await showJoiners();

say("3. They leave: one is deleted behind Pulumi's back, and all are taken out of the stack file.");
show(["$ kubectl delete namespace pr-101"]);
await sandbox.run("kubectl", ["delete", "namespace", "pr-101", "--wait=false"]);
for (const name of Object.keys(previews)) stack.deleteIn(entry(name));
await up(/- +nsjoin:index:Join .*?\)/g);
await showJoiners();

say("4. payments was never written to: the same objects, at the same versions.");
const after = await payments();
show(after);
assert.deepEqual(after, before);

say("5. Someone's own Pulumi program joins the old way, with a policy in payments. The pack refuses it.");
const theirs = new Sandbox(join(folder, "theirs"), kubeconfig);
const project = { name: "by-hand", runtime: { name: "nodejs", options: { typescript: false } }, main: "index.js" };
const policy = {
  metadata: { namespace: "payments", name: "allow-from-pr-104" },
  spec: {
    podSelector: {},
    ingress: [{ from: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "pr-104" } } }] }],
  },
};
writeFileSync(join(theirs.folder, "Pulumi.yaml"), JSON.stringify(project));
writeFileSync(
  join(theirs.folder, "index.js"),
  `import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1/networkPolicy.js";
   new NetworkPolicy("allow-from-pr-104", ${JSON.stringify(policy)});`,
);
await theirs.run("pulumi", ["stack", "init", "dev"]);
show(["$ pulumi up --policy-pack policy-pack"]);
const { status, output } = await theirs.start("pulumi", UP).result;
const refusal = /^ +- \[mandatory\][\s\S]*?joins: \[.*\]/m.exec(output)?.[0];
assert(status !== 0 && refusal, `The pack did not refuse it:\n${output}`);
console.log(refusal.replace(/^ {6}/gm, ""));
assert.deepEqual(await payments(), before);
