import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import type { Client } from "../../cluster/client/client.ts";
import type { Engine, SavedState } from "../../cluster/run.ts";
import { log } from "../sdk.ts";
import type { Login } from "./types.ts";

/** The Pulumi process that has started this provider. */
const PULUMI = process.ppid;

const exported = new Map<string, Promise<SavedState | undefined>>();

export const pulumiEngine: Engine = {
  // A run that replaces the provider has two provider processes. They have the same parent, and the same engine address.
  id: createHash("sha256")
    .update(`${PULUMI} ${process.argv.at(-1)}`)
    .digest("hex")
    .slice(0, 8),
  config: JSON.parse(process.env.PULUMI_CONFIG || "{}"),
  recovers: process.env.NSJOIN_RECOVER,
  readState({ owner, organization }) {
    const stack = organization ? `${organization}/${owner}` : owner.slice(owner.indexOf("/") + 1);
    const saved = exported.get(stack) ?? exportState(stack).catch(() => undefined);
    exported.set(stack, saved);
    return saved;
  },
  warn: (message) => log.warn(message),
  info: (message, options) => log.info(message, undefined, undefined, options?.isPassing),
};

/** Pulumi shows a provider only the resources that a run touches, and a replacement not even the one that it replaces. */
async function exportState(stack: string): Promise<SavedState> {
  const args = ["stack", "export", `--stack=${stack}`, "--non-interactive"];
  const { stdout } = await promisify(execFile)("pulumi", args, { maxBuffer: Number.POSITIVE_INFINITY });
  const { savedState } = await import("./saved-claims.ts");
  return savedState(JSON.parse(stdout).deployment.resources ?? []);
}

/** Pulumi starts a provider in a process group of its own, so a signal that kills Pulumi does not reach the provider. */
export function exitIfOrphaned(): void {
  if (process.ppid !== PULUMI) process.exit(1);
}

export async function openClient({ context, kubeconfig }: Login, wasRunning: boolean): Promise<Client> {
  const { Client } = await import("../../cluster/client/client.ts");
  return new Client(context || undefined, kubeconfig?.value, { wasRunning, beforeEach: exitIfOrphaned });
}
