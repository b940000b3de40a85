import type { Client } from "../../cluster/client/client.ts";
import { type Engine, Run } from "../../cluster/run.ts";
import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import { quote } from "../../wording.ts";
import type { Login, PinnedLogin } from "./types.ts";

interface Connection {
  readonly client: Client;
  /** The UID of kube-system. */
  readonly cluster: string;
}

/** With `wasRunning`, the cluster has answered earlier in the run. */
type OpenClient = (login: Login, wasRunning: boolean) => Promise<Client>;

/** A run as nsjoin's provider sees it, with the logins that its resources bring. */
export class ProviderRun extends Run {
  readonly #openClient: OpenClient;
  readonly #connections = new Map<string, Promise<Connection>>();
  #login: Login | undefined;

  constructor(engine: Engine, openClient: OpenClient) {
    super(engine);
    this.#openClient = openClient;
  }

  /** Notes the login of a resource that the program has registered. */
  register({ context, kubeconfig }: Login): void {
    this.#login = { context, kubeconfig };
    this.isUpdate = true;
  }

  connect(login: Login): Promise<Connection> {
    const key = JSON.stringify([login.context, login.kubeconfig?.value]);
    const connection = this.#connections.get(key) ?? this.#open(login);
    this.#connections.set(key, connection);
    connection.catch(() => this.#connections.delete(key));
    return connection;
  }

  /** The login that this run uses. A resource that has left the program may have saved a context that has been renamed. */
  currentLogin(saved: Login): Login {
    return this.#login ?? { ...saved, context: this.announcement?.context ?? saved.context };
  }

  /** On another cluster every namespace would look gone, and the stack would forget the namespaces that it has. */
  async sameCluster(saved: PinnedLogin): Promise<Client> {
    const login = this.currentLogin(saved);
    const { client, cluster } = await this.connect(login);
    if (cluster === saved.cluster) return client;
    throw new Failure(
      `The context ${quote(login.context)} leads to another cluster than the one that this stack was applied to. ` +
        "Correct the kubeconfig. If the cluster was rebuilt, start the stack afresh: " +
        "pulumi stack rm --force --preserve-config, and then pulumi stack init.",
    );
  }

  async #open(login: Login): Promise<Connection> {
    // The program has reached the cluster already. A refresh or a destroy has not, and should fail quickly if it cannot.
    const client = await this.#openClient(login, this.isUpdate);
    const { metadata } = await client.request<NamespaceObject>("GET", namespacePath("kube-system"));
    return { client, cluster: metadata.uid ?? "" };
  }
}

/** The provider SDK cannot send a property whose value is undefined. */
export function withoutUndefined<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** A step that failed after changing the cluster. From these fields, the SDK has Pulumi save the state all the same. */
export class PartialFailure extends Failure {
  readonly id: string;
  readonly properties: object;
  readonly reasons: string[];

  constructor(id: string, state: object, reasons: string[]) {
    super(reasons.join("\n"));
    this.id = id;
    this.properties = withoutUndefined(state);
    this.reasons = reasons;
  }
}
