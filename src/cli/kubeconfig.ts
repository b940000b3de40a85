import { stringify } from "yaml";
import { Client } from "../cluster/client/client.ts";
import { accountLogin, rancherLogin } from "../cluster/client/project-login.ts";
import { Failure } from "../failure.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStackSettings } from "../stack/config/load.ts";
import { projectName } from "../stack/config/tenant-schema.ts";
import { DAY_MS, durationMs } from "../stack/model/expiry.ts";
import type { Stack } from "../stack/model/stack.ts";
import { didYouMean, quote, someOf } from "../wording.ts";
import { type ClusterOptions, print } from "./command.ts";

interface KubeconfigOptions extends ClusterOptions {
  readonly project: string;
  readonly ttl: string;
}

/** Kubernetes issues no token for less than ten minutes. */
const [SHORTEST_MS, LONGEST_MS] = [600_000, DAY_MS];

export async function kubeconfig(options: KubeconfigOptions): Promise<void> {
  const { project, ttl } = options;
  const ttlMs = durationMs(ttl) ?? 0;
  const loaded = options.stack ? loadStackSettings(projectOnDisk(options.cwd), options.stack) : undefined;
  const faults = [
    !projectName.safeParse(project).success && `--project: ${quote(project)} is not a project's name.`,
    loaded && projectFault(project, loaded.stack),
    (ttlMs < SHORTEST_MS || ttlMs > LONGEST_MS) && `--ttl: ${quote(ttl)} is not a duration from 10m to 24h.`,
  ].filter(Boolean);
  if (faults.length > 0) throw new Failure(faults.join("\n"));

  const { context, cluster, token, expires } = await logIn(
    project,
    ttlMs,
    loaded?.context ?? options.context,
    loaded?.stack,
  );
  const user = `nsjoin-${project}`;
  // The context keeps its name, since stack files pin it.
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": context,
    clusters: [{ name: context, cluster }],
    users: [{ name: user, user: { token } }],
    contexts: [{ name: context, context: { cluster: context, user } }],
  };
  print(options, config, () => stringify(config, { version: "1.1", lineWidth: 0 }));
  console.error(`The token of ${quote(project)} expires at ${expires}.`);
}

async function logIn(project: string, ttlMs: number, context: string | undefined, stack: Stack | undefined) {
  if (context && stack?.rancher) return { context, ...(await rancherLogin(stack.rancher, project, ttlMs)) };
  const client = new Client(context);
  return { context: client.context, ...(await accountLogin(client, project, ttlMs)) };
}

function projectFault(name: string, { projects }: Stack): string | false {
  const project = projects.find((it) => it.name === name);
  const names = projects.map((it) => it.name);
  if (!project) {
    return `--project: The stack has no project ${quote(name)}.${didYouMean(name, names)} Its projects: ${someOf(names) || "none"}.`;
  }
  return (
    !project.hasOwnIdentity && `--project: ${quote(name)} lists its own subjects, so nsjoin made no identity for it.`
  );
}
