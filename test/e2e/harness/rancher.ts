import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { World } from "./world.ts";

/** Definitions that take any field. dev/check-crds holds the objects against Rancher's real ones. */
export const RANCHER_CRDS = Object.entries({
  Project: "Namespaced",
  ProjectRoleTemplateBinding: "Namespaced",
  RoleTemplate: "Cluster",
  User: "Cluster",
  Token: "Cluster",
}).map(([kind, scope]) => {
  const [group, plural] = ["management.cattle.io", `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope, names: { kind, plural }, versions: [{ name: "v3", served: true, storage: true, schema }] },
  };
});

/** Serves a world's cluster under `/k8s/clusters/<id>`, for any id, as Rancher's proxy does. */
export class RancherProxy {
  /** `<cluster id> <method> <path>` of each request. One without the prefix has the id `none`, and gets a 404. */
  readonly requests: string[] = [];
  url!: string;
  #server: Server | undefined;

  async start(world: World): Promise<void> {
    const [cert, key] = ["crt", "key"].map((ending) =>
      readFileSync(join(world.folder, "cluster", `apiserver.${ending}`)),
    );
    this.#server = createServer({ cert, key }, (incoming, outgoing) => {
      const [, id, path = incoming.url] = /^\/k8s\/clusters\/([^/]+)(\/.*)$/.exec(incoming.url ?? "") ?? [];
      this.requests.push(`${id ?? "none"} ${incoming.method} ${path}`);
      if (!id) return void outgoing.writeHead(404).end("Not found");
      const options = { method: incoming.method, headers: incoming.headers, ca: cert };
      const onward = request(`${world.cluster.server}${path}`, options, (answer) => {
        outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
        answer.pipe(outgoing);
      });
      onward.on("error", () => outgoing.destroy());
      outgoing.on("close", () => onward.destroy());
      incoming.pipe(onward);
    }).listen(0, "127.0.0.1");
    await once(this.#server, "listening");
    this.url = `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.#server?.close().closeAllConnections();
  }
}
