import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { boolYaml11Tag, CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import { Failure } from "../../failure.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";

// The Kubernetes client library reads kubeconfigs by other rules than kubectl: it refuses a name that two files share
// and a file that is missing, and it drops fields such as `tokenFile` and `as-groups`. This file follows kubectl.

/** A kubeconfig's `cluster`, with absolute paths. */
export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  extensions?: { name: string; extension: unknown }[];
}

export interface PluginEntry {
  apiVersion: string;
  command: string;
  args?: string[];
  env?: { name: string; value: string }[];
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
}

export interface AuthProviderEntry {
  name: string;
  config?: Partial<Record<AuthProviderKey, string>> & { exec?: PluginEntry };
}

type AuthProviderKey =
  | `${"id" | "refresh" | "access"}-token`
  | `client-${"id" | "secret"}`
  | `idp-${"issuer-url" | "certificate-authority" | "certificate-authority-data"}`
  | `cmd-${"path" | "args"}`
  | `${"token" | "expiry"}-key`
  | "expiry"
  | "expires-on"
  | "tokenFile";

/** A kubeconfig's `user`, with absolute paths. */
export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  exec?: PluginEntry;
  "auth-provider"?: AuthProviderEntry;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
}

export interface Context {
  readonly name: string;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}

interface Kubeconfig {
  "current-context"?: string;
  clusters?: { name: string; cluster?: ClusterEntry }[];
  users?: { name: string; user?: UserEntry }[];
  contexts?: { name: string; context?: { cluster?: string; user?: string } }[];
}

/** The name by which a stack or a command asks for the service account of the pod that it runs in. */
const IN_CLUSTER_CONTEXT = "inClusterContext";
const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * A context by its name, or the current one. `kubeconfig` is a path or the text of a kubeconfig, as in Pulumi's
 * Kubernetes provider. Without it, the files are those that kubectl reads, and the first to define a name wins. In a
 * pod, the service account comes after them.
 */
export function findContext(wanted?: string, kubeconfig?: string): Context {
  const files = kubeconfig ? [readGiven(kubeconfig)] : [...defaultFiles(), serviceAccount() ?? {}];
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const name = wanted || files.find((file) => file["current-context"])?.["current-context"];
  const found = contexts.find((entry) => entry.name === name);
  if (!found) {
    const names = [...new Set(contexts.map((entry) => String(entry.name)))];
    if (names.length === 0 && kubeconfig) throw new Failure("The kubeconfig that was given has no context.");
    if (names.length === 0) throw new Failure("No kubeconfig with a context was found. Set KUBECONFIG.");
    const missing = name ? `context ${quote(name)}.${didYouMean(name, names)}` : "current context.";
    throw new Failure(`The kubeconfig has no ${missing} Its contexts: ${someOf(names)}.`);
  }
  const { cluster: clusterName, user: userName } = found.context ?? {};
  const cluster = files.flatMap((file) => file.clusters ?? []).find((entry) => entry.name === clusterName)?.cluster;
  if (typeof cluster?.server !== "string" || !cluster.server) {
    throw new Failure(`The kubeconfig has no server for ${quote(clusterName)}, the cluster of context ${quote(name)}.`);
  }
  const user = files.flatMap((file) => file.users ?? []).find((entry) => entry.name === userName)?.user ?? {};
  return { name: found.name, cluster: { ...cluster, server: serverUrl(cluster) }, user };
}

/** A kubeconfig's text for the pod's service account, if `context` means that account. It names the token's file. */
export function serviceAccountKubeconfig(context: string): string | undefined {
  const account = context === IN_CLUSTER_CONTEXT && serviceAccount();
  if (!account || defaultFiles().some((file) => file.contexts?.some(({ name }) => name === context))) return undefined;
  return JSON.stringify({ apiVersion: "v1", kind: "Config", ...account });
}

/** The contents of a certificate or key, which a kubeconfig gives in base64 or as a path. */
export function dataOrFile(data: string | undefined, path: string | undefined): Buffer | undefined {
  if (data) return Buffer.from(data, "base64");
  return path ? readFileSync(path) : undefined;
}

function defaultFiles(): Kubeconfig[] {
  const paths = process.env.KUBECONFIG ? process.env.KUBECONFIG.split(delimiter) : [join(homedir(), ".kube/config")];
  return paths.filter(existsSync).map(readKubeconfig);
}

function readGiven(kubeconfig: string): Kubeconfig {
  if (/\n|^\s*\{/.test(kubeconfig)) return parse(kubeconfig, "that was given as text", ".");
  const path = kubeconfig.replace(/^~(?=\/)/, homedir());
  // The value is not repeated, because it may be a credential in a form that was not recognised, such as base64.
  if (!existsSync(path)) throw new Failure("The kubeconfig that was given is neither a file's path nor YAML or JSON.");
  return readKubeconfig(path);
}

function readKubeconfig(path: string): Kubeconfig {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new Failure(`Cannot read the kubeconfig ${path}: ${(error as Error).message}.`);
  }
  // PowerShell saves redirected output as UTF-16, which kubectl reads.
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8";
  return parse(new TextDecoder(encoding).decode(bytes), path, dirname(path));
}

function parse(text: string, place: string, folder: string): Kubeconfig {
  const unreadable = (cause: string) => new Failure(`Cannot read the kubeconfig ${place}: ${cause}.`);
  let file: Kubeconfig;
  try {
    file = loadAll(text, { schema: CORE_SCHEMA.withTags(mergeTag, boolYaml11Tag), json: true })[0] ?? {};
  } catch (error) {
    // The parser's own words can quote the file, which holds credentials.
    const line = error instanceof YAMLException && error.mark ? ` at line ${error.mark.line + 1}` : "";
    throw unreadable(`it is not valid YAML${line}`);
  }
  if (typeof file !== "object" || Array.isArray(file)) throw unreadable("it is not a map");
  for (const key of ["clusters", "users", "contexts"] as const) {
    const entries: unknown = file[key] ?? [];
    if (!Array.isArray(entries) || entries.includes(null)) throw unreadable(`${key} is not a list of named entries`);
  }
  const makeAbsolute = <T>(entry: T | undefined, ...keys: (keyof T)[]) => {
    for (const key of keys) if (entry?.[key]) Object.assign(entry, { [key]: resolve(folder, String(entry[key])) });
  };
  for (const { cluster } of file.clusters ?? []) makeAbsolute(cluster, "certificate-authority");
  for (const { user } of file.users ?? []) {
    makeAbsolute(user, "tokenFile", "client-certificate", "client-key");
    // A bare command is looked for on PATH.
    if (/[\\/]/.test(user?.exec?.command ?? "")) makeAbsolute(user?.exec, "command");
  }
  return file;
}

/** A server's address without the user and password that it may have. It need not be a valid URL. */
export function withoutLogin(address: string): string {
  return address.replace(/^(\w+:\/\/)?.*@/s, "$1");
}

/** For kubectl, a server that is written as `host:port` speaks plain HTTP. */
function serverUrl(cluster: ClusterEntry): string {
  const url = cluster.server.includes("://") ? cluster.server : `http://${cluster.server}`;
  if (!URL.canParse(url))
    throw new Failure(
      `The kubeconfig's server is not a URL. Without any user and password, it is ${quote(withoutLogin(cluster.server))}.`,
    );
  return url.replace(/\/+$/, "");
}

function serviceAccount(): Kubeconfig | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const tokenFile = `${SERVICE_ACCOUNT}/token`;
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const name = IN_CLUSTER_CONTEXT;
  return {
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` } }],
    users: [{ name, user: { tokenFile } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}
