import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";

interface Terms {
  /** Where the client must give `secret`. Without it, the client is public, and only names itself. */
  readonly place?: "header" | "form";
  readonly secret?: string;
  /** Of the id-tokens that the refresh token buys, in seconds. Default: 600. */
  readonly lifetime?: number;
}

const CLIENT = "nsjoin";

/** An OpenID Connect issuer on loopback that an API server can trust. Each of its refresh tokens works once. */
export async function startIssuer(folder: string) {
  const [certificateFile, keyFile] = [join(folder, "issuer.crt"), join(folder, "issuer.key")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=issuer".split(" ");
  const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", keyFile, "-out", certificateFile];
  execFileSync("openssl", [...request, ...rest], { stdio: "pipe" });
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const unspent = new Map<string, Terms & { user: string }>();

  function idToken(user: string, lifetime: number): string {
    const claims = { iss: url, aud: CLIENT, sub: user, exp: Math.round(Date.now() / 1000) + lifetime };
    const signed = [{ alg: "RS256" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
    return [...signed, sign("sha256", Buffer.from(signed.join(".")), privateKey).toString("base64url")].join(".");
  }

  function refreshToken(user: string, terms: Terms = {}): string {
    const token = randomUUID();
    unspent.set(token, { ...terms, user });
    return token;
  }

  function renew(form: URLSearchParams, authorization = ""): [number, object] {
    const token = form.get("refresh_token") ?? "";
    const terms = unspent.get(token);
    if (!terms || form.get("grant_type") !== "refresh_token") return [400, { error: "invalid_grant" }];
    const [id, secret] =
      terms.place === "header"
        ? atob(authorization.slice("Basic ".length)).split(":").map(decodeURIComponent)
        : [form.get("client_id"), form.get("client_secret") ?? undefined];
    if (id !== CLIENT || secret !== terms.secret) return [401, { error: "invalid_client" }];
    unspent.delete(token);
    const tokens = {
      id_token: idToken(terms.user, terms.lifetime ?? 600),
      refresh_token: refreshToken(terms.user, terms),
    };
    return [200, { ...tokens, access_token: "unused", token_type: "Bearer" }];
  }

  const tls = { cert: readFileSync(certificateFile), key: readFileSync(keyFile) };
  const server = createServer(tls, async (request, response) => {
    const pages: Record<string, object> = {
      "/realm/.well-known/openid-configuration": {
        issuer: url,
        token_endpoint: `${url}/token`,
        jwks_uri: `${url}/keys`,
      },
      "/realm/keys": { keys: [publicKey.export({ format: "jwk" })] },
    };
    const page = pages[request.url ?? ""];
    const [status, body] = page
      ? [200, page]
      : renew(new URLSearchParams(await text(request)), request.headers.authorization);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/realm`;

  const apiServerFlags = [
    `--oidc-issuer-url=${url}`,
    `--oidc-client-id=${CLIENT}`,
    `--oidc-ca-file=${certificateFile}`,
    "--oidc-username-prefix=-",
  ];
  return {
    url,
    certificateFile,
    apiServerFlags,
    idToken,
    refreshToken,
    stop: () => server.close().closeAllConnections(),
  };
}
