import { randomBytes } from "node:crypto";
import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath, namespacePath } from "../../kube/paths.ts";
import { MANAGED } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import { proxyUrl, RANCHER_VERSION, type Rancher, rancherUserId } from "../../stack/model/rancher-ids.ts";
import { quote } from "../../wording.ts";
import { Client, hasStatus } from "./client.ts";

/** What a project's CI needs to reach its cluster. */
interface Login {
  /** A kubeconfig's `cluster`. */
  readonly cluster: object;
  readonly token: string;
  readonly expires: string;
}

/** A token of the project's ServiceAccount. The server stores none, and may shorten its life. */
export async function accountLogin(client: Client, project: string, ttlMs: number): Promise<Login> {
  const path = `${namespacePath(projectObjectName(project))}/serviceaccounts/${project}/token`;
  const body = {
    apiVersion: "authentication.k8s.io/v1",
    kind: "TokenRequest",
    spec: { expirationSeconds: ttlMs / 1000 },
  };
  const { status } = await client
    .request<{ status: { token: string; expirationTimestamp: string } }>("POST", path, { body })
    .catch((error) => Promise.reject(hasStatus(error, 404) ? notApplied(project, client, ON_RANCHER) : error));
  return { cluster: client.endpoint(), token: status.token, expires: status.expirationTimestamp };
}

/** A Rancher token of the project's user, valid for this one cluster, through Rancher's proxy. */
export async function rancherLogin(rancher: Rancher, project: string, ttlMs: number): Promise<Login> {
  const client = new Client(rancher.context);
  const userId = rancherUserId(rancher, project);
  const collection = (kind: string) => collectionPath({ apiVersion: RANCHER_VERSION, kind });
  if (!(await client.get(`${collection("User")}/${userId}`))) throw notApplied(project, client);
  const [name, secret] = [`nsjoin-${randomBytes(6).toString("hex")}`, randomBytes(32).toString("hex")];
  const token = {
    apiVersion: RANCHER_VERSION,
    kind: "Token",
    metadata: { name, labels: { ...MANAGED, "authn.management.cattle.io/token-userId": userId } },
    token: secret,
    userId,
    clusterName: rancher.clusterId,
    ttl: ttlMs,
    authProvider: "local",
    isDerived: true,
    userPrincipal: { metadata: { name: `local://${userId}` }, principalType: "user", provider: "local" },
  };
  const { metadata } = await client.create<KubeObject>(collection("Token"), token);
  const server = proxyUrl(rancher);
  // The management context's authority vouches for Rancher only if that context goes through Rancher too.
  const isThroughRancher = new URL(client.server).origin === new URL(server).origin;
  return {
    cluster: { ...(isThroughRancher && client.endpoint()), server },
    token: `${name}:${secret}`,
    expires: new Date(Date.parse(metadata.creationTimestamp ?? "") + ttlMs).toISOString(),
  };
}

const ON_RANCHER = " If that stack has the key rancher, name it with --stack.";

function notApplied(project: string, { context }: Client, hint = ""): Failure {
  return new Failure(
    `The context ${quote(context)} has no identity for the project ${quote(project)}. ` +
      `Apply the stack that declares it.${hint} A project that lists its own subjects gets none.`,
  );
}
