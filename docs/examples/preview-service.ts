import { delimiter, resolve } from "node:path";
import { LocalWorkspace, type Stack } from "@pulumi/pulumi/automation/index.js";
import { Cluster, Join, Namespace } from "nsjoin";

export interface Settings {
  /** The text of a kubeconfig. An inline program does not see a KUBECONFIG that is set under `envVars`. */
  readonly kubeconfig: string;
  /** The folder that holds pulumi-resource-nsjoin. Default: node_modules/.bin. */
  readonly providerFolder?: string;
  /** More environment for the Pulumi CLI, such as PULUMI_BACKEND_URL. */
  readonly envVars?: Record<string, string>;
}

/** Gives each preview a stack of its own, so that any number of previews can be opened and closed at once. */
export class PreviewService {
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Creates or updates a preview that joins some gates, given as `target/gate`. Returns its namespace's name. */
  async open(name: string, gates: readonly string[]): Promise<string> {
    const stack = await this.#stack(name, gates);
    const { outputs } = await stack.up();
    return outputs.namespace?.value;
  }

  /** Deletes a preview's namespace, which ends its joins, and then its stack. */
  async close(name: string): Promise<void> {
    const stack = await this.#stack(name, []);
    await stack.destroy({ remove: true });
  }

  #stack(name: string, gates: readonly string[]): Promise<Stack> {
    const { kubeconfig, providerFolder = "node_modules/.bin", envVars } = this.#settings;
    const program = async () => {
      const cluster = new Cluster({ kubeconfig });
      const preview = new Namespace(name, { cluster, lifetime: "short-lived", ttl: "7d" });
      for (const gate of gates) new Join(gate, { joiner: preview, to: gate });
      // With this, a refusal ends the program as an ordinary error, and nothing is left waiting for the namespace.
      await cluster.checked();
      return { namespace: preview.name };
    };
    const PATH = [resolve(providerFolder), process.env.PATH].join(delimiter);
    return LocalWorkspace.createOrSelectStack(
      { projectName: "previews", stackName: name, program },
      { envVars: { ...envVars, PATH } },
    );
  }
}
