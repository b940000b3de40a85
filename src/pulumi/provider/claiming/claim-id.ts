import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { promisify } from "node:util";
import type { NamespaceObject } from "../../../kube/objects.ts";
import { CLAIM } from "../../../stack/model/labels.ts";

/**
 * A claim's id is `<random>.<run>.<backend>`, where the last two are hashes. The ids of nsjoin's first release are the
 * random part alone. The namespace's claim annotation holds the id, followed at times by the suffixes below.
 */

/**
 * In the separate form, the suffix is on a namespace with `reclaim: delete` until its Repair is created, and again once
 * its Repair is deleted. A claim that finds no suffix knows that `pulumi state delete` has dropped the Repair.
 */
export const DELETABLE = "+deletable";

/**
 * The suffix of a namespace that its stack has created in place of one that someone deleted. If the run is then killed,
 * the state still has the earlier UID. A copy of the earlier namespace, as from a backup, cannot have this suffix.
 */
export function replacing(earlierUid: string): string {
  return `+replaces-${earlierUid}`;
}

const digest = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 8);

/** A run that replaces the provider has two provider processes. They have the same parent, and the same engine address. */
const RUN = digest(`${process.ppid} ${process.argv.at(-1)}`);

export async function newClaimId(organization: string | undefined): Promise<string> {
  return [randomUUID(), RUN, await backendId(organization)].filter(Boolean).join(".");
}

export function claimOn({ metadata }: NamespaceObject): string | undefined {
  return metadata.annotations?.[CLAIM]?.split("+")[0];
}

export function suffixesOn({ metadata }: NamespaceObject): string[] {
  return metadata.annotations?.[CLAIM]?.match(/\+[^+]*/g) ?? [];
}

export function isMarkedDeletable(live: NamespaceObject): boolean {
  return suffixesOn(live).includes(DELETABLE);
}

export function isFromThisRun(claim: string | undefined): boolean {
  return claim?.split(".")[1] === RUN;
}

/** Whether a stack of the same name, whose state is kept somewhere else, made the claim. */
export async function isFromAnotherBackend(claim: string | undefined, organization: string | undefined) {
  const backend = claim?.split(".")[2];
  return backend !== undefined && backend !== ((await backendId(organization)) ?? backend);
}

let backendUrl: Promise<string | undefined> | undefined;

/** Undefined if Pulumi cannot be asked, as when it is not on the PATH. The owner alone then identifies a stack. */
async function backendId(organization = ""): Promise<string | undefined> {
  backendUrl ??= readBackendUrl().catch(() => undefined);
  const url = await backendUrl;
  return url && digest(`${backendLocation(url)} ${organization}`);
}

async function readBackendUrl(): Promise<string> {
  if (process.env.PULUMI_BACKEND_URL) return process.env.PULUMI_BACKEND_URL;
  const { stdout } = await promisify(execFile)("pulumi", ["whoami", "--json"]);
  return JSON.parse(stdout).url;
}

/** A backend's URL without the credentials and options, which can change while the state stays where it is. */
export function backendLocation(url: string): string {
  const bare = url.replace(/\?.*/, "").replace(/\/+$/, "");
  if (!bare.startsWith("file://")) return bare.replace(/\/\/[^/]*@/, "//");
  return resolve(bare.slice("file://".length).replace(/^~/, homedir()));
}
