import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import { authProviderToken } from "./auth-provider.ts";
import { runCredentialPlugin } from "./credential-plugin.ts";
import { type Context, dataOrFile, type UserEntry } from "./kubeconfig.ts";
import type { Credentials } from "./transport.ts";

/** A token in a file is rotated, and client-go reads the file again after this long. */
const REREAD_MS = 60_000;

/**
 * As in client-go, clients that would run the same plugin in the same way share its answer, so that a command prompts
 * once. The key holds everything that the plugin is given, so no client gets credentials that it could not have got.
 */
const pluginAnswers = new Map<string, Promise<Credentials>>();

export async function credentialsOf(context: Context, stale?: Credentials): Promise<Credentials> {
  const { user, cluster } = context;
  const cert = dataOrFile(user["client-certificate-data"], user["client-certificate"]);
  const key = cert && dataOrFile(user["client-key-data"], user["client-key"]);
  const authorization = staticAuthorization(user) ?? (await authProviderAuthorization(context));
  if (authorization || cert || !user.exec) return { authorization, cert, key, expires: Date.now() + REREAD_MS };

  const given = hash("sha256", JSON.stringify([user.exec, cluster, process.env]));
  const shared = pluginAnswers.get(given);
  const known = shared && (await shared);
  if (known && known !== stale) return known;
  const answer = runCredentialPlugin(user.exec, cluster).then((status) => ({
    authorization: status.token && `Bearer ${status.token}`,
    cert: status.clientCertificateData,
    key: status.clientKeyData,
    expires: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : Number.POSITIVE_INFINITY,
  }));
  pluginAnswers.set(given, answer);
  answer.catch(() => pluginAnswers.delete(given));
  return answer;
}

export function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  return {
    ...(user.as && { "impersonate-user": user.as }),
    ...(user["as-uid"] && { "impersonate-uid": user["as-uid"] }),
    ...(user["as-groups"]?.length && { "impersonate-group": user["as-groups"] }),
    ...Object.fromEntries(extras.map(([name, values]) => [`impersonate-extra-${encodeURIComponent(name)}`, values])),
  };
}

function staticAuthorization({ token, tokenFile, username, password }: UserEntry): string | undefined {
  // As in kubectl, the file wins, and a token beside it stands in only while the file is missing.
  if (tokenFile && (!token || existsSync(tokenFile))) return `Bearer ${readFileSync(tokenFile, "utf8").trim()}`;
  if (token) return `Bearer ${token}`;
  return username ? `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}` : undefined;
}

async function authProviderAuthorization({ user, cluster }: Context): Promise<string | undefined> {
  const entry = user["auth-provider"];
  const token = entry && (await authProviderToken(entry, cluster));
  return token ? `Bearer ${token}` : undefined;
}
