import { Client } from "../cluster/client/client.ts";
import type { Check } from "../cluster/verify/result.ts";
import { type Verification, verifyCluster } from "../cluster/verify/verify.ts";
import { Failure } from "../failure.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStackSettings } from "../stack/config/load.ts";
import { durationMs } from "../stack/model/expiry.ts";
import { columns, counted, printable, quote } from "../wording.ts";
import { type ClusterOptions, EXIT_FAILURE, EXIT_FINDINGS, print, printNote } from "./command.ts";

interface VerifyOptions extends ClusterOptions {
  readonly timeout: string;
  readonly image?: string;
}

const [SHORTEST_MS, LONGEST_MS] = [20_000, 3_600_000];
/** Left for printing, so that the whole command ends within its timeout. */
const MARGIN_MS = 500;

export async function verify(options: VerifyOptions): Promise<void> {
  const timeoutMs = durationMs(options.timeout) ?? 0;
  if (timeoutMs < SHORTEST_MS || timeoutMs > LONGEST_MS) {
    throw new Failure(`--timeout: ${quote(options.timeout)} is not a duration from 20s to 1h.`);
  }
  if (options.image !== undefined && !/^\S+$/.test(options.image)) {
    throw new Failure(`--image: ${quote(options.image)} is not an image's name.`);
  }
  const loaded = options.stack === undefined ? undefined : loadStackSettings(projectOnDisk(options.cwd), options.stack);
  const client = new Client(options.context ?? loaded?.context);

  const interrupt = new AbortController();
  // A second Ctrl-C finds no handler, and ends the command at once.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => interrupt.abort());
  try {
    const verification = await verifyCluster(client, {
      stack: loaded?.stack,
      image: options.image,
      timeoutMs: timeoutMs - Math.ceil(performance.now()) - MARGIN_MS,
      interrupt: interrupt.signal,
      say: (progress) => console.error(`${String(Math.round(performance.now() / 1000)).padStart(3)} s  ${progress}`),
    });
    print(options, verification, () => printable(verificationText(verification)));
    for (const note of verification.notes) printNote(`${note}.`);
    process.exitCode = { pass: 0, fail: EXIT_FINDINGS, unknown: EXIT_FAILURE }[verification.result];
  } finally {
    // A request that the server never answers must not keep the command alive.
    setTimeout(() => process.stdout.write("", () => process.exit()), 100).unref();
  }
}

function verificationText({ context, result, nodes, features, expectations }: Verification): string {
  let previous = "";
  const rows = (checks: readonly Check[], pass: string, fail: string) =>
    checks.map(({ name, result, detail }) => {
      const isRepeated = result === "unknown" && detail === previous;
      previous = detail;
      return [name, { pass, fail, unknown: "could not tell" }[result], isRepeated ? "As above." : detail];
    });
  const table = [
    ["FEATURE", "RESULT", "DETAIL"],
    ...rows(features, "enforced", "FAILED"),
    ...(expectations.length > 0
      ? [[], ["EXPECTATION", "RESULT", "DETAIL"], ...rows(expectations, "holds", "BROKEN")]
      : []),
  ];
  const count = (wanted: string) => [...features, ...expectations].filter(({ result }) => result === wanted).length;
  const summary = {
    pass: "every connection went as the policies say",
    fail: `${counted(count("fail"), "check")} failed`,
    unknown: `nothing failed, but ${counted(count("unknown"), "check")} could not tell`,
  }[result];
  const where = nodes.length > 0 ? `, with probes on ${counted(nodes.length, "node")}` : "";
  return `${columns(table)}\n\nIn the context ${context}${where}: ${summary}.`;
}
