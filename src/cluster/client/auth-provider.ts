import { exec } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";
import { runCredentialPlugin } from "./credential-plugin.ts";
import type { AuthProviderEntry, ClusterEntry } from "./kubeconfig.ts";
import { Transport } from "./transport.ts";

type Settings = NonNullable<AuthProviderEntry["config"]>;

/** client-go also renews a token this long before it expires. */
const MARGIN_MS = 10_000;

/**
 * Each login's settings, with the tokens that have been renewed since the kubeconfig was read. Clients share them and
 * renew in turn, because an identity provider may accept a refresh token only once.
 */
const logins = new Map<string, Promise<Settings>>();

/** The token of a kubeconfig's `auth-provider`, the login that came before credential plugins. */
export async function authProviderToken(entry: AuthProviderEntry, cluster: ClusterEntry): Promise<string | undefined> {
  const { name } = entry;
  const config = entry.config ?? {};
  const renewed = (renew: (settings: Settings) => Promise<Settings>) => {
    const key = JSON.stringify(entry);
    const before = logins.get(key) ?? Promise.resolve(config);
    const after = before.then(renew);
    logins.set(
      key,
      after.catch(() => before),
    );
    return after;
  };
  if (name === "gcp" || name === "azure") return (await renewed(renewAccessToken))["access-token"];
  if (config.exec) return (await runCredentialPlugin(config.exec, cluster)).token;
  if (config.tokenFile) return readFileSync(config.tokenFile, "utf8").trim();
  return name === "oidc" ? (await renewed(renewIdToken))["id-token"] : undefined;
}

/** Google's and Azure's tokens are renewed by a command that prints JSON. */
async function renewAccessToken(settings: Settings): Promise<Settings> {
  const { "access-token": token, expiry, "expires-on": expiresOn, "cmd-path": command } = settings;
  const expires = expiry ? Date.parse(expiry) : Number(expiresOn || Number.POSITIVE_INFINITY) * 1000;
  if (!command || (token && expires > Date.now() + MARGIN_MS)) return settings;

  const failure = (cause: string) => new Failure(`The auth-provider's command ${quote(command)} ${cause}`.trimEnd());
  const { stdout } = await promisify(exec)(`"${command}" ${settings["cmd-args"] ?? ""}`).catch((error) => {
    throw failure(`exited with ${error.code ?? error.signal}. ${error.stderr}`);
  });
  const { "token-key": tokenKey = "{.access_token}", "expiry-key": expiryKey = "{.token_expiry}" } = settings;
  const renewed = textAt(stdout, tokenKey);
  if (!renewed) throw failure(`printed no JSON with a token at ${tokenKey}.`);
  return { ...settings, "access-token": renewed, expiry: textAt(stdout, expiryKey), "expires-on": undefined };
}

/** An expired token that cannot be renewed is still sent, so that the cluster's refusal says to log in again. */
async function renewIdToken(settings: Settings): Promise<Settings> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret, "refresh-token": refresh } = settings;
  const claims = Buffer.from(settings["id-token"]?.split(".")[1] ?? "", "base64url").toString();
  const isValid = Number(textAt(claims, "exp")) * 1000 > Date.now() + MARGIN_MS;
  if (isValid || !issuer || !id || !refresh) return settings;

  const failure = (cause: string) => new Failure(`The id-token could not be renewed at ${issuer}: ${cause}.`);
  const send = async (address: string, form?: Record<string, string>, authorization?: string) => {
    const url = URL.parse(address);
    if (url?.protocol !== "https:") throw failure(`${quote(address)} is not an https URL`);
    const cluster = {
      server: url.origin,
      "certificate-authority": settings["idp-certificate-authority"],
      "certificate-authority-data": settings["idp-certificate-authority-data"],
    };
    const headers = {
      accept: "application/json",
      ...(form && { "content-type": "application/x-www-form-urlencoded" }),
      ...(authorization && { authorization }),
    };
    return new Transport(cluster)
      .send(form ? "POST" : "GET", url, headers, String(new URLSearchParams(form)))
      .catch((error) => Promise.reject(failure(error.message || error.code)));
  };

  const discovery = await send(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  const endpoint = textAt(discovery.body, "token_endpoint");
  if (!endpoint) throw failure(`its discovery document names no token_endpoint (status ${discovery.status})`);

  // As kubectl does, this offers a client's secret in a header first, and then in the form.
  const grant = { grant_type: "refresh_token", refresh_token: refresh };
  const basic = secret && `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`)}`;
  let answer = basic ? await send(endpoint, grant, basic) : undefined;
  if (answer?.status !== 200) {
    answer = await send(endpoint, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
  }
  const token = textAt(answer.body, "id_token");
  // The rest of the answer is not repeated, because it may hold a token.
  const cause = textAt(answer.body, "error") ?? "no id_token";
  if (!token) throw failure(`it answered ${answer.status} with ${cause}. Log in again`);
  return { ...settings, "id-token": token, "refresh-token": textAt(answer.body, "refresh_token") ?? refresh };
}

/** The value at a path such as `{.credential.access_token}`, if the text is JSON and has one. */
function textAt(json: string, path: string): string | undefined {
  try {
    return path
      .match(/[\w-]+/g)
      ?.reduce((value, key) => value[key], JSON.parse(json))
      .toString();
  } catch {
    return undefined;
  }
}
