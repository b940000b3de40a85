import type { z } from "zod";
import { Client } from "../cluster/client/client.ts";
import { contextOf, makeGrant } from "../cluster/grants/grant.ts";
import { callerName } from "../cluster/grants/joiner.ts";
import { liftRevocation, revokeJoins } from "../cluster/grants/revoke.ts";
import { realEnd } from "../cluster/sweep/health.ts";
import { Failure } from "../failure.ts";
import { portsJson, portsPhrase } from "../reach/connections/ports.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { PulumiProject } from "../stack/config/project.ts";
import { duration, joinTarget, name } from "../stack/config/values.ts";
import {
  describeGrant,
  describeRevocation,
  type GateName,
  instant,
  MAX_GRANT_DAYS,
} from "../stack/lifecycle/grants.ts";
import { DAY_MS, durationMs } from "../stack/model/expiry.ts";
import { splitGate } from "../stack/model/names.ts";
import { DEFAULT_GATE } from "../stack/model/stack.ts";
import { printable, quote } from "../wording.ts";
import { type ClusterOptions, type CommonOptions, print } from "./command.ts";

interface GrantOptions extends ClusterOptions {
  readonly for: string;
  readonly reason: string;
  readonly skipExpectations?: boolean;
}

interface RevokeOptions extends ClusterOptions {
  readonly for?: string;
  readonly reason?: string;
  readonly lift?: boolean;
}

export async function grant(joiner: string, gate: string, options: GrantOptions): Promise<void> {
  const now = Date.now();
  const asked = {
    joiner: parseJoiner(joiner),
    ...parseGate(gate),
    reason: parseReason(options.reason),
    at: instant(now),
    until: parseEndTime(options.for, now, MAX_GRANT_DAYS),
  };
  const client = connect(options);
  const grant = { ...asked, by: await callerName(client) };
  const files = options.skipExpectations ? undefined : projectOnDisk(options.cwd);
  const { ports, warnings } = await makeGrant(client, grant, files);
  const end = await realEnd(client, grant.until);
  report(
    options,
    client,
    { grant, endsBy: end.endsBy, ports: ports && portsJson(ports), warnings: [...warnings, ...end.warnings] },
    [describeGrant(grant), ...(ports ? [`The grant opens ${portsPhrase(ports)}.`] : []), end.sentence],
  );
}

export async function revoke(joiner: string, gate: string | undefined, options: RevokeOptions): Promise<void> {
  const now = Date.now();
  const joins = { joiner: parseJoiner(joiner), ...(gate !== undefined && parseGate(gate)) };
  if (options.lift) {
    const client = connect(options);
    const { lifted, warnings } = await liftRevocation(client, joiner, joins, now);
    return report(options, client, { lifted, warnings }, [
      `Lifted: ${describeRevocation(lifted)}`,
      "The next pulumi up restores the joins that the stack declares.",
    ]);
  }
  const reason = parseReason(options.reason);
  const until = options.for === undefined ? undefined : parseEndTime(options.for, now, MAX_REVOCATION_DAYS);
  const client = connect(options);
  const asked = { ...joins, reason, at: instant(now), until, by: await callerName(client) };
  const { revocation, ended, warnings } = await revokeJoins(client, asked, now);
  report(options, client, { revocation, ended, warnings }, [
    describeRevocation(revocation),
    `Ended: ${ended.map(({ target, gate }) => `${target}/${gate}`).join(", ") || "no join was in force"}.`,
    "Connections that are open already may last until the joiner's pods restart.",
  ]);
}

function connect({ context, stack, cwd }: ClusterOptions): Client {
  return new Client(context ?? (stack && contextOf(new PulumiProject(projectOnDisk(cwd)), stack)));
}

function report<Result extends { warnings: readonly string[] }>(
  options: CommonOptions,
  { context }: Client,
  result: Result,
  lines: string[],
): void {
  print(options, { context, ...result }, () => printable([`In the context ${context}:`, ...lines].join("\n  ")));
  for (const warning of result.warnings) console.error(printable(`warning: ${warning}.`));
}

/** The rest checks the arguments, before anything is sent to a cluster. */

const MAX_REASON = 500;
const MAX_REVOCATION_DAYS = 3650;

function checked(schema: z.ZodType<string>, what: string, text: string): string {
  const { error } = schema.safeParse(text);
  if (error) throw new Failure(`${what}: ${error.issues[0]?.message}`);
  return text;
}

export function parseJoiner(text: string): string {
  return checked(name, "The joiner", text);
}

export function parseGate(text: string): GateName {
  const { to, gate = DEFAULT_GATE } = splitGate(checked(joinTarget, "The gate", text));
  return { target: to, gate };
}

export function parseReason(text = ""): string {
  const reason = text.trim().replace(/\s+/g, " ");
  if (reason === "") throw new Failure("Say why with --reason. It is recorded on the joiner.");
  if (reason.length > MAX_REASON) throw new Failure(`--reason has at most ${MAX_REASON} characters.`);
  return reason;
}

/** The instant that lies the duration `text` after `now`. */
export function parseEndTime(text: string, now: number, maxDays: number): string {
  const length = durationMs(checked(duration, "--for", text)) ?? 0;
  if (length > maxDays * DAY_MS) {
    throw new Failure(`--for ${quote(text)} is over the limit of ${maxDays} days. For longer, edit the stack's joins.`);
  }
  return instant(now + length);
}
