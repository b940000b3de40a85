import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import { Client, hasStatus } from "../../sources/cluster/client.ts";
import { quote } from "../../wording.ts";

export interface Connection {
  readonly client: Client;
  /** The UID of kube-system. */
  readonly cluster: string;
}

const connections = new Map<string, Promise<Connection>>();

export function connect(context: string): Promise<Connection> {
  const connection = connections.get(context) ?? open(context);
  connections.set(context, connection);
  return connection;
}

async function open(context: string): Promise<Connection> {
  const client = new Client(context);
  const { metadata } = await client.request<NamespaceObject>("GET", namespacePath("kube-system"));
  return { client, cluster: metadata.uid ?? "" };
}

/** Runs a read, decide and write again if someone else wrote in between. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasStatus(error, 409) || tries === 10) throw error;
    }
  }
}

/** A merge patch's way to remove keys. */
export function nulls(keys: readonly string[]): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}

/** On another cluster every namespace would look gone, and the stack would forget the ones that it has. */
export async function sameCluster(context: string, expected: string): Promise<Client> {
  const { client, cluster } = await connect(context);
  if (cluster === expected) return client;
  throw new Failure(
    `The context ${quote(context)} leads to another cluster than the one that this stack was applied to. ` +
      "Correct the kubeconfig. If the cluster was rebuilt, start the stack afresh: " +
      "pulumi stack rm --force --preserve-config, and then pulumi stack init.",
  );
}
