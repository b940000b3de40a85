import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { load } from "js-yaml";
import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";
import { type ClusterEntry, dataOrFile, type PluginEntry } from "./kubeconfig.ts";

/** The `status` of the ExecCredential that a plugin prints. */
interface PluginCredential {
  readonly token?: string;
  readonly clientCertificateData?: string;
  readonly clientKeyData?: string;
  readonly expirationTimestamp?: string;
}

/** Runs a kubeconfig's `exec` command as kubectl does, which includes lending it the terminal so that it can prompt. */
export async function runCredentialPlugin(plugin: PluginEntry, cluster: ClusterEntry): Promise<PluginCredential> {
  const failure = (cause: string) => new Failure(`The credential plugin ${quote(plugin.command)} ${cause}`.trimEnd());
  const interactive = plugin.interactiveMode !== "Never" && isatty(0);
  if (plugin.interactiveMode === "Always" && !interactive) throw failure("needs a terminal, and there is none.");

  const spec = { interactive, cluster: plugin.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion: plugin.apiVersion, spec }),
  };
  const child = spawn(plugin.command, plugin.args ?? [], {
    env,
    stdio: interactive ? ["inherit", "pipe", "inherit"] : ["ignore", "pipe", "pipe"],
  });
  // A plugin may print a URL to open, so its words are shown at once. They are also kept for the error, because Pulumi
  // hides what a provider prints.
  let complaint = "";
  child.stderr?.on("data", (chunk) => {
    process.stderr.write(chunk);
    complaint = (complaint + chunk).slice(-1000);
  });
  const [[status, signal], output] = await Promise.all([
    once(child, "close"),
    child.stdout && text(child.stdout),
  ]).catch((error: NodeJS.ErrnoException) => {
    throw failure(error.code === "ENOENT" ? `was not found. ${plugin.installHint ?? ""}` : `failed: ${error.message}`);
  });
  if (status !== 0) throw failure(`exited with ${status ?? signal}. ${complaint}`);

  const credential = parseCredential(output ?? "");
  if (!credential?.token && !(credential?.clientCertificateData && credential.clientKeyData)) {
    throw failure("printed no ExecCredential with a token, or with a certificate and its key.");
  }
  return credential;
}

function clusterInfo(cluster: ClusterEntry): object {
  const authority = dataOrFile(cluster["certificate-authority-data"], cluster["certificate-authority"]);
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": authority?.toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}

/** The parser's error is dropped, because it would quote the output, which holds a credential. */
function parseCredential(output: string): PluginCredential | undefined {
  try {
    return (load(output) as { status?: PluginCredential }).status;
  } catch {
    return undefined;
  }
}
