import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { ROOT } from "../../dev/sandbox.ts";
import { Client } from "../../src/cluster/client/client.ts";
import { NAMESPACES, namespacePath, policiesPath } from "../../src/kube/paths.ts";
import { startIssuer } from "./harness/oidc-issuer.ts";
import { Proxies } from "./harness/proxies.ts";
import { useWorld } from "./harness/world.ts";

const folder = mkdtempSync(join(tmpdir(), "nsjoin-kubeconfigs-"));
const file = (name: string) => join(folder, name);
const text = (name: string) => readFileSync(file(name), "utf8");
const newCertificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=carol";
execFileSync("openssl", `${newCertificate} -keyout carol.key -out carol.crt`.split(" "), {
  cwd: folder,
  stdio: "pipe",
});

const issuer = await startIssuer(folder);
const world = useWorld({ apiServerFlags: [`--client-ca-file=${file("carol.crt")}`, ...issuer.apiServerFlags] });
const proxies = new Proxies();
let token: string;
let port: string;

function write(name: string, content: string | Buffer): string {
  mkdirSync(dirname(file(name)), { recursive: true });
  writeFileSync(file(name), content, { mode: 0o700 });
  return file(name);
}

beforeAll(async () => {
  token = JSON.parse(readFileSync(world.cluster.kubeconfig, "utf8")).users[0].user.token;
  port = new URL(world.cluster.server).port;
  await proxies.start(Number(port));
  copyFileSync(join(world.folder, "cluster/apiserver.crt"), file("ca.crt"));
  write("token", `${token}\n`);
  // The plugin notes what it was told, and prints the status that its kubeconfig put in the environment.
  write(
    "bin/plugin",
    `#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >>"${file("plugin.log")}"
if [ "$1" = ask ]; then printf 'Password: ' >&2; read -r word; STATUS="{\\"token\\":\\"$word\\"}"; fi
echo "{\\"apiVersion\\":\\"client.authentication.k8s.io/v1\\",\\"kind\\":\\"ExecCredential\\",\\"status\\":$STATUS}"`,
  );
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => {
  proxies.stop();
  issuer.stop();
  rmSync(folder, { recursive: true });
});

function config(user: object = { token }, cluster: object = {}, rest: object = {}): string {
  return stringify({
    clusters: [{ name: "c", cluster: { server: world.cluster.server, "certificate-authority": "ca.crt", ...cluster } }],
    users: [{ name: "u", user }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    "current-context": "x",
    ...rest,
  });
}

const files = (...texts: (string | Buffer)[]) => ({
  KUBECONFIG: texts.map((content, index) => write(`config-${index}`, content)).join(":"),
});
const plugin = (status: object, rest: object = {}) => ({
  exec: {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./bin/plugin",
    interactiveMode: "IfAvailable",
    env: [{ name: "STATUS", value: JSON.stringify(status) }],
    ...rest,
  },
});
/** Go sends nothing for loopback to the environment's proxy. 0.0.0.0 is not loopback to it, and still is this machine. */
const notLoopback = () =>
  files(config({ token }, { server: `https://0.0.0.0:${port}`, "tls-server-name": "kubernetes" }));

const REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

type Review = { status: { userInfo: { username: string } } };

/** Who the server took the caller for, what a plugin was told, and which proxies were used. */
async function trace(whoAmI: () => Promise<Review>) {
  write("plugin.log", "");
  proxies.tunnels.length = 0;
  const { userInfo } = (await whoAmI()).status;
  const told = text("plugin.log").split("\n").filter(Boolean);
  return { userInfo, told: told.map((line) => JSON.parse(line)), through: [...new Set(proxies.tunnels)] };
}

test.each<[string, () => NodeJS.ProcessEnv, string?, string[]?]>([
  [
    "the same user and cluster in two files",
    () => files(config(), config({ token: "wrong" }, { server: `${world.cluster.server}/wrong` })),
  ],
  ["a missing file in KUBECONFIG", () => ({ KUBECONFIG: `${file("absent")}::${files(config()).KUBECONFIG}` })],
  ["an empty file and one with only a comment", () => files("", "# later\n", config())],
  [
    "current-context in the second file",
    () => files(config({ token }, {}, { "current-context": "" }), "current-context: x"),
  ],
  ["a user in another file than its context", () => files(config({}, {}, { users: null }), config())],
  [
    "~/.kube/config",
    () => ({
      KUBECONFIG: "",
      HOME: dirname(dirname(write(".kube/config", config({ token }, { "certificate-authority": "../ca.crt" })))),
    }),
  ],
  ["a byte order mark and CRLF", () => files(`\uFEFF${config().replaceAll("\n", "\r\n")}`)],
  ["UTF-16", () => files(Buffer.from(`\uFEFF${config()}`, "utf16le"))],

  [
    "insecure-skip-tls-verify",
    () => files(config({ token }, { "certificate-authority": null, "insecure-skip-tls-verify": true })),
  ],
  ["a relative tokenFile", () => files(config({ tokenFile: "token" }))],
  ["a tokenFile beside a stale token", () => files(config({ token: "stale", tokenFile: "token" }))],
  [
    "a client certificate in files",
    () => files(config({ "client-certificate": "carol.crt", "client-key": "carol.key" })),
    "carol",
  ],
  [
    "a client certificate as data",
    () =>
      files(config({ "client-certificate-data": btoa(text("carol.crt")), "client-key-data": btoa(text("carol.key")) })),
    "carol",
  ],
  [
    "impersonation",
    () =>
      files(
        config({
          token,
          as: "dave",
          "as-uid": "7",
          "as-groups": ["a", "b"],
          "as-user-extra": { "example.com/why": ["audit"] },
        }),
      ),
    "dave",
  ],
  ["a relative exec command", () => files(config(plugin({ token })))],
  [
    "a plugin that asks about the cluster",
    () =>
      files(
        config(plugin({ token }, { provideClusterInfo: true }), {
          extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "eu" } }],
        }),
      ),
  ],
  [
    "a plugin that gives a certificate",
    () =>
      files(
        config(
          plugin(
            { clientCertificateData: text("carol.crt"), clientKeyData: text("carol.key") },
            {
              command: "sh",
              args: [
                "-c",
                'printf \'{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":%s}\' "$STATUS"',
              ],
            },
          ),
        ),
      ),
    "carol",
  ],
  ["a token beside a plugin", () => files(config({ token, ...plugin({ token: "wrong" }) }))],
  [
    "HTTPS_PROXY with a password",
    () => ({ ...notLoopback(), HTTPS_PROXY: `http://me:p%40ss@${proxies.http}` }),
    "admin",
    ["http me:p@ss"],
  ],
  ["https_proxy without a scheme", () => ({ ...notLoopback(), https_proxy: proxies.http }), "admin", ["http"]],
  ["a CIDR in NO_PROXY", () => ({ ...notLoopback(), HTTPS_PROXY: proxies.http, NO_PROXY: "example.com, 0.0.0.0/8" })],
  ["HTTPS_PROXY and a server on loopback", () => ({ ...files(config()), HTTPS_PROXY: proxies.http })],
  ["proxy-url", () => files(config({ token }, { "proxy-url": `http://${proxies.http}` })), "admin", ["http"]],
  ["a SOCKS proxy", () => files(config({ token }, { "proxy-url": `socks5://${proxies.socks}` })), "admin", ["socks"]],
])("with %s, nsjoin logs in as kubectl does", async (_, makeEnv, username = "admin", through = []) => {
  const env = { HTTPS_PROXY: "", https_proxy: "", NO_PROXY: "", no_proxy: "", ...makeEnv() };
  const review = write("review.json", "{}");
  const theirs = await trace(async () =>
    JSON.parse((await world.sandbox.run("kubectl", ["create", "--raw", REVIEWS, "-f", review], env)).stdout),
  );
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  expect(await trace(() => new Client().request("POST", REVIEWS, { body: {} }))).toEqual(theirs);
  expect(theirs).toMatchObject({ userInfo: { username }, through });
});

describe("the old auth-provider login", () => {
  const login = (name: string, settings: object) => files(config({ "auth-provider": { name, config: settings } }));
  const oidc = (settings: object) =>
    login("oidc", {
      "idp-issuer-url": issuer.url,
      "idp-certificate-authority": issuer.certificateFile,
      "client-id": "nsjoin",
      "id-token": issuer.idToken("erin", -60),
      ...settings,
    });
  const whoIs = async ({ KUBECONFIG }: { KUBECONFIG: string }) => {
    const review = await new Client("x", KUBECONFIG).request<Review>("POST", REVIEWS, { body: {} });
    return review.status.userInfo.username;
  };

  test.each<[string, () => object]>([
    ["an id-token that is still valid", () => ({ "id-token": issuer.idToken("erin", 600), "refresh-token": "spent" })],
    ["an expired id-token", () => ({ "refresh-token": issuer.refreshToken("erin") })],
    ["no id-token", () => ({ "id-token": undefined, "refresh-token": issuer.refreshToken("erin") })],
    ...(["header", "form"] as const).map((place): [string, () => object] => [
      `a client secret that the issuer wants in the ${place}`,
      () => ({
        "client-secret": "s3:cr+t",
        "refresh-token": issuer.refreshToken("erin", { place, secret: "s3:cr+t" }),
      }),
    ]),
    [
      "the issuer's authority as data",
      () => ({
        "idp-certificate-authority": undefined,
        "idp-certificate-authority-data": readFileSync(issuer.certificateFile, "base64"),
        "refresh-token": issuer.refreshToken("erin"),
      }),
    ],
  ])("oidc with %s logs in as kubectl does", async (_, settings) => {
    const theirs = await world.sandbox.run("kubectl", ["auth", "whoami", "-ojson"], oidc(settings()));
    expect([JSON.parse(theirs.stdout).status.userInfo.username, await whoIs(oidc(settings()))]).toEqual([
      "erin",
      "erin",
    ]);
  });

  test("clients share each renewal, since a refresh token works once, and the kubeconfig stays as it is", async () => {
    // These id-tokens are so near their end that each client renews again.
    const env = oidc({ "refresh-token": issuer.refreshToken("erin", { lifetime: 9 }) });
    const before = readFileSync(env.KUBECONFIG, "utf8");
    expect(await Promise.all([env, env, env].map(whoIs))).toEqual(["erin", "erin", "erin"]);
    expect(readFileSync(env.KUBECONFIG, "utf8")).toBe(before);
  });

  test.each<[string, () => object, RegExp]>([
    ["a spent refresh token", () => ({ "refresh-token": "spent" }), /answered 400 with invalid_grant\. Log in again/],
    ["no refresh token", () => ({}), /401.*\n.*log in again/],
    [
      "an issuer that its authority did not sign",
      () => ({ "refresh-token": "r", "idp-certificate-authority": file("carol.crt") }),
      /could not be renewed at https:.*certificate/,
    ],
    [
      "an issuer without TLS",
      () => ({ "refresh-token": "r", "idp-issuer-url": issuer.url.replace("https", "http") }),
      /is not an https URL/,
    ],
  ])("oidc with %s says what is wrong", async (_, settings, message) => {
    await expect(whoIs(oidc(settings()))).rejects.toThrow(message);
  });

  test("gcp and azure send their stored token until it expires, and then run their command", async () => {
    const output = JSON.stringify({ credential: { access_token: token, token_expiry: "2999-01-01T00:00:00Z" } });
    const command = {
      "cmd-path": write("bin/cloud tool", `#!/bin/sh\n[ "$*" = "config --json" ] && echo '${output}'`),
      "cmd-args": "config --json",
      "token-key": "{.credential.access_token}",
      "expiry-key": "{.credential.token_expiry}",
    };
    const broken = { ...command, "cmd-args": "wrong" };
    expect([
      await whoIs(login("gcp", { ...broken, "access-token": token, expiry: "2999-01-01T00:00:00Z" })),
      await whoIs(login("gcp", { ...command, "access-token": "old", expiry: "2020-01-01T00:00:00Z" })),
      await whoIs(login("gcp", command)),
      await whoIs(login("azure", { "access-token": token, "expires-on": "32503680000" })),
      await whoIs(login("azure", { ...command, "access-token": "old", "expires-on": "1600000000" })),
    ]).toEqual(Array(5).fill("admin"));
    await expect(whoIs(login("gcp", broken))).rejects.toThrow(/command .* exited with 1/);
    await expect(whoIs(login("gcp", { ...command, "token-key": "{.other}" }))).rejects.toThrow("a token at {.other}");
  });

  test("a token file or a plugin may stand in its settings", async () => {
    const { exec } = plugin({ token }, { command: file("bin/plugin") });
    expect(await whoIs(login("tokenFile", { tokenFile: file("token") }))).toBe("admin");
    expect(await whoIs(login("exec", { exec }))).toBe("admin");
  });
});

test("a plugin that prompts gets the terminal, and asks once in a command, as it does for kubectl", async () => {
  const env = files(config(plugin({}, { args: ["ask"], interactiveMode: "Always" })));
  for (const command of ["kubectl get namespaces", `${join(ROOT, "dev/bin/nsjoin")} reach --cluster`]) {
    write("plugin.log", "");
    // `script` runs the command on a terminal of its own, and types its input there.
    const { output } = await world.sandbox.run("script", ["-qec", command, "/dev/null"], env, `${token}\n`);
    expect(output).toContain("Password: ");
    expect(JSON.parse(text("plugin.log")).spec).toEqual({ interactive: true });
  }
  await expect(new Client("x", env.KUBECONFIG).get(NAMESPACES)).rejects.toThrow("needs a terminal, and there is none");
});

test("a plugin runs once for many requests, and a plugin that is missing gives its hint", async () => {
  write("plugin.log", "");
  const { KUBECONFIG } = files(config(plugin({ token }, { args: ["once"] })));
  await Promise.all([1, 2, 3].map(() => new Client("x", KUBECONFIG)).flatMap((it) => [it.get("/api"), it.get("/api")]));
  expect(text("plugin.log").trim().split("\n")).toHaveLength(1);

  files(config(plugin({}, { command: "./bin/absent", installHint: "Install it with brew." })));
  await expect(new Client("x", KUBECONFIG).get("/api")).rejects.toThrow("was not found. Install it with brew.");
});

test("a token that is rotated in its file is read again when the old one is refused", async () => {
  write("rotating", "old");
  const client = new Client("x", files(config({ tokenFile: "rotating" })).KUBECONFIG);
  await expect(client.get(NAMESPACES)).rejects.toThrow(/401.*\n.*log in again/);
  write("rotating", token);
  expect(await client.get(NAMESPACES)).toMatchObject({ kind: "NamespaceList" });
});

test("a server that the kubeconfig's authority did not sign is refused, through a proxy too", async () => {
  for (const proxy of [undefined, `http://${proxies.http}`, `socks5://${proxies.socks}`]) {
    const { KUBECONFIG } = files(config({ token }, { "certificate-authority": "carol.crt", "proxy-url": proxy }));
    await expect(new Client("x", KUBECONFIG).get(NAMESPACES)).rejects.toThrow(/Cannot reach .*certificate/);
  }
});

test("a 403 says what to ask for", async () => {
  const client = new Client("x", files(config({ token, as: "dave" })).KUBECONFIG);
  await expect(client.list(policiesPath("shop"))).rejects.toThrow(
    'Ask the cluster\'s administrators to let "dave" list networkpolicies (API group networking.k8s.io) in the namespace "shop", with a Role and a RoleBinding there.',
  );
  await expect(client.get(namespacePath("shop"))).rejects.toThrow(
    'let "dave" get namespaces across the cluster, with a ClusterRole and a ClusterRoleBinding.',
  );
});

test("requests outlast a restart of the API server", async () => {
  let isBack = false;
  const restart = world.cluster.restartApiServer().then(() => {
    isBack = true;
  });
  const names: string[] = [];
  while (!isBack) {
    const metadata = { name: `restart-${names.length}` };
    names.push(metadata.name);
    await world.client.apply(namespacePath(metadata.name), { apiVersion: "v1", kind: "Namespace", metadata });
  }
  await restart;
  expect((await world.client.list(NAMESPACES)).map(({ metadata }) => metadata.name)).toEqual(
    expect.arrayContaining(names),
  );
});

test("a cluster that names no authority is trusted by the system's store, as it is for kubectl", async () => {
  const KUBECONFIG = write("no-authority", config({ token }, { "certificate-authority": undefined }));
  const reach = (env: object) => world.sandbox.start("nsjoin", ["reach", "--cluster"], { KUBECONFIG, ...env }).result;
  expect((await reach({})).output).toContain("certificate");
  expect(await reach({ SSL_CERT_FILE: file("ca.crt") })).toMatchObject({ status: 0 });
});
