import { Client } from "../cluster/client/client.ts";
import { contextOf } from "../cluster/grants/binding-stacks.ts";
import { makeGrant } from "../cluster/grants/grant.ts";
import { callerName } from "../cluster/grants/joiner.ts";
import * as request from "../cluster/grants/requests.ts";
import { liftRevocation, revokeJoins } from "../cluster/grants/revoke.ts";
import { realEnd } from "../cluster/sweep/health.ts";
import { portsJson, portsPhrase } from "../reach/connections/ports.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { PulumiProject } from "../stack/config/project.ts";
import { describeGrant, describeRevocation, instant, MAX_GRANT_DAYS } from "../stack/lifecycle/grants.ts";
import { printable } from "../wording.ts";
import { type CommonOptions, print } from "./command.ts";

interface ClusterOptions extends CommonOptions {
  readonly stack?: string;
  readonly context?: string;
}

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
    joiner: request.parseJoiner(joiner),
    ...request.parseGate(gate),
    reason: request.parseReason(options.reason),
    at: instant(now),
    until: request.parseEndTime(options.for, now, MAX_GRANT_DAYS),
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
  const joins = { joiner: request.parseJoiner(joiner), ...(gate !== undefined && request.parseGate(gate)) };
  if (options.lift) {
    const client = connect(options);
    const { lifted, warnings } = await liftRevocation(client, joiner, joins, now);
    return report(options, client, { lifted, warnings }, [
      `Lifted: ${describeRevocation(lifted)}`,
      "The next pulumi up restores the joins that the stack declares.",
    ]);
  }
  const reason = request.parseReason(options.reason);
  const until =
    options.for === undefined ? undefined : request.parseEndTime(options.for, now, request.MAX_REVOCATION_DAYS);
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
