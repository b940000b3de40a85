import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startLocalCluster } from "./local-cluster.ts";
import { loadDump, tryMigration } from "./migration-trial.ts";
import { Sandbox } from "./sandbox.ts";
import { scratchFolder } from "./scratch-folder.ts";

/** Rehearses the migration of a cluster's dump on a throwaway control plane. It exits with 1 if a check fails. */

const [path, ...extra] = process.argv.slice(2);
if (!path || extra.length > 0) {
  console.error(
    "usage: dev/run node dev/migrate-dump.ts DUMP.json\nDUMP.json is a List, as kubectl get -o json prints it.",
  );
  process.exit(2);
}
const { items } = JSON.parse(readFileSync(path, "utf8"));

const folder = scratchFolder("nsjoin-migration-");
// The pack's loader makes a cache folder there.
process.env.TMPDIR = folder;
const { client, kubeconfig, stop } = await startLocalCluster({ folder: join(folder, "cluster"), contexts: ["trial"] });
await loadDump(client, items);
console.error(`Loaded ${path}`);

const sandbox = new Sandbox(join(folder, "project"), kubeconfig);
const { report, figures, checks } = await tryMigration(client, sandbox, "trial", console.error);
await stop();
console.log(`${report}\n${JSON.stringify({ ...figures, ...checks }, null, 2)}`);
if (!Object.values(checks).every(Boolean)) process.exitCode = 1;
