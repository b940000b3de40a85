import {
  CALICO_GROUP,
  CALICO_POOL,
  CALICO_STORAGE_GROUP,
  CALICO_SUPPORT_KINDS,
  groupOf,
  isKind,
  isPolicyKind,
  type Kind,
  OTHER_POLICY_GROUPS,
} from "../../kube/kinds.ts";
import { forbiddenGap, type Gap } from "../../reach/snapshot/gaps.ts";
import { Inventory, type ReadOptions } from "../../sources/inventory.ts";
import { type Client, hasStatus, PAGE_SIZE } from "../client/client.ts";

/** A log gets a line for each this many objects, where a terminal gets one for each page. */
const LOG_EVERY = 5000;

/** Adds what it reads to an inventory, and keeps track of what the login may not read. */
export class ObjectReader {
  readonly inventory: Inventory;
  readonly gaps: Gap[] = [];
  readonly #client: Client;

  constructor(client: Client, options: ReadOptions) {
    this.#client = client;
    this.inventory = new Inventory(options);
  }

  async list(kind: Kind, namespace?: string): Promise<void> {
    const { plural } = kind;
    const { context } = this.#client;
    const progress = (count: number) => `Reading ${context}: ${count} ${plural}`;
    const onPage = (count: number) => {
      // One request is too quick to need a word of progress.
      if (count <= PAGE_SIZE) return;
      if (process.stderr.isTTY) process.stderr.write(`${progress(count)}\r`);
      else if (count % LOG_EVERY === 0) console.error(`${progress(count)} so far`);
    };
    const objects = await this.#client.list(listPath(kind, namespace), namespace ? {} : { onPage });
    if (!namespace && objects.length > PAGE_SIZE) console.error(progress(objects.length));
    this.inventory.add(objects, `context ${context} ${plural}`);
  }

  /** Those of these kinds that the server has, each in a version that it serves. */
  served(kinds: readonly Kind[]): Promise<ServedKind[]> {
    const groups = kinds.map(({ apiVersion }) => groupOf(apiVersion));
    return servedKinds(this.#client, groups, (group, kind) => kinds.some((it) => isKind(it, `${group}/`, kind)));
  }

  /** False if the login may not list the kind. */
  tryList(kind: Kind, namespace?: string): Promise<boolean> {
    return this.#ifAllowed(this.list(kind, namespace), forbiddenGap(kind.kind, namespace));
  }

  /** Lists the kind everywhere, or else in each of these namespaces. Gives the namespaces where it could not. */
  async listOrNear(kind: Kind, namespaces: readonly string[]): Promise<string[]> {
    if (await this.tryList(kind)) return [];
    const refused: string[] = [];
    for (const namespace of new Set(namespaces)) if (!(await this.tryList(kind, namespace))) refused.push(namespace);
    return refused;
  }

  tryGet(path: string, { kind }: Kind): Promise<boolean> {
    const adding = this.#client
      .get(path)
      .then((object) => this.inventory.add(object ?? null, `context ${this.#client.context} ${path}`));
    const name = path.split("/").at(-1);
    return this.#ifAllowed(adding, { ...forbiddenGap(kind, name), subject: `${kind} ${name}` });
  }

  async #ifAllowed(reading: Promise<void>, gap: Gap): Promise<boolean> {
    try {
      await reading;
      return true;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      this.gaps.push(gap);
      return false;
    }
  }
}

export function listPath({ apiVersion, plural }: Kind, namespace?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `${groupOf(apiVersion) ? "/apis" : "/api"}/${apiVersion}${scope}/${plural}`;
}

interface Groups {
  readonly groups: { readonly name: string; readonly versions: { readonly groupVersion: string }[] }[];
}

interface Resources {
  readonly resources: { readonly name: string; readonly kind: string; readonly namespaced: boolean }[];
}

export interface ServedKind extends Kind {
  readonly namespaced: boolean;
}

/** The kinds of other APIs' policies that the server has, and what Calico's policies refer to. */
export function servedPolicyKinds(client: Client, groups = OTHER_POLICY_GROUPS): Promise<ServedKind[]> {
  return servedKinds(
    client,
    groups,
    (group, kind) =>
      isPolicyKind(kind) || (group.endsWith(CALICO_GROUP) && [...CALICO_SUPPORT_KINDS, CALICO_POOL].includes(kind)),
  );
}

/** Asks the server what it serves, since the versions of these APIs vary. */
async function servedKinds(
  client: Client,
  wantedGroups: readonly string[],
  isWanted: (group: string, kind: string) => boolean,
): Promise<ServedKind[]> {
  const { groups } = await client.request<Groups>("GET", "/apis");
  // Beside the storage group, Calico's own group only shows the same objects again, through a server that may be down.
  const isMirror = (name: string) => name === CALICO_GROUP && groups.some((it) => it.name === CALICO_STORAGE_GROUP);
  const kinds = new Map<string, ServedKind>();
  for (const { name: group, versions } of groups.filter(({ name }) => wantedGroups.includes(name) && !isMirror(name))) {
    for (const { groupVersion: apiVersion } of versions) {
      const { resources } = await client.request<Resources>("GET", `/apis/${apiVersion}`);
      for (const { name: plural, kind, namespaced } of resources) {
        if (isWanted(group, kind) && !plural.includes("/")) {
          kinds.set(`${group} ${kind}`, { apiVersion, kind, plural, namespaced });
        }
      }
    }
  }
  return [...kinds.values()];
}
