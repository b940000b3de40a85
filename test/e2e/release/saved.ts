import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../../../dev/sandbox.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { collectionPath, policiesPath, policyPath } from "../../../src/kube/paths.ts";
import { towerPolicy } from "../../../src/stack/manifests/tower.ts";
import { StandInTower } from "../../tower/stand-in.ts";
import { CONTEXT, TestStack } from "../harness/stack.ts";
import type { World } from "../harness/world.ts";

/** What the recorder and the upgrade test share: the stacks of each release, and the form in which they are saved. */

export interface Release {
  /** Also the name of the folder that has its stack files and what it saved. */
  readonly commit: string;
  /** In the order in which they are applied. */
  readonly stacks: readonly string[];
  /** Commands of the release's own command line, which run after its stacks have been applied. */
  readonly commands: readonly string[];
}

export const RELEASES: Release[] = [
  { commit: "1199e03", stacks: ["platform", "fleet", "components"], commands: [] },
  {
    commit: "edee5e0",
    stacks: ["platform", "compact"],
    commands: [
      "grant storefront payments/postgres --for 2h --reason incident --skip-expectations",
      "grant pr-1 payments/postgres --for 2h --reason incident --skip-expectations",
      "revoke demo payments/postgres --reason leak",
      "revoke pr-2 --reason leak",
    ],
  },
];

export const savedFile = ({ commit }: Release) => join(import.meta.dirname, commit, "saved.json.gz");
export const CONTEXTS = [CONTEXT, "management"];
/** Tower's address in the saved files. It is replaced with the stand-in's. */
export const SAVED_TOWER_URL = "http://127.0.0.1:8043";

export interface Saved {
  readonly commit: string;
  /** When the grants were made. Absent if the release has none. */
  readonly time?: string;
  /** The UID of kube-system, by which a state knows its cluster. */
  readonly cluster: string;
  /** The definitions and namespaces that Rancher and the hub would have brought. */
  readonly prerequisites: KubeObject[];
  /** Every object that the stacks made, as the API server held it, with its field managers. */
  readonly objects: KubeObject[];
  /** The files of each stack's backend, by the stack's name and then by path. */
  readonly backends: Record<string, Record<string, string>>;
  /** The titles of the objects that were left after the release's own `destroy`. */
  readonly afterDestroy: string[];
}

export function title({ kind, metadata: { namespace, name } }: KubeObject): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** In the order in which they can be created. Admission comes last, so that it judges none of the others. */
const KINDS = {
  v1: ["Namespace", "ServiceAccount", "ConfigMap", "ResourceQuota", "LimitRange"],
  "networking.k8s.io/v1": ["NetworkPolicy"],
  "rbac.authorization.k8s.io/v1": ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
  "management.cattle.io/v3": ["Project", "RoleTemplate", "User", "ProjectRoleTemplateBinding"],
  "policy.open-cluster-management.io/v1": ["Policy", "PlacementBinding"],
  "cluster.open-cluster-management.io/v1beta1": ["Placement"],
  "cluster.open-cluster-management.io/v1beta2": ["ManagedClusterSetBinding"],
  "admissionregistration.k8s.io/v1": ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"],
};

/** The objects of every kind that nsjoin writes, without those that Kubernetes makes by itself. */
export async function objectsOf({ client }: World): Promise<KubeObject[]> {
  const paths = Object.entries(KINDS).flatMap(([apiVersion, kinds]) =>
    kinds.map((kind) => collectionPath({ apiVersion, kind })),
  );
  const objects = (await Promise.all(paths.map((path) => client.list(path)))).flat();
  return objects.filter(
    ({ metadata: { namespace, name, labels = {} } }) =>
      !/^kube-/.test(namespace ?? name) && name !== "default" && !("kubernetes.io/bootstrapping" in labels),
  );
}

export function startTower({ client }: World): Promise<StandInTower> {
  const policy = ({ target_namespace: into = "", source_namespace: from = "" }) => towerPolicy({ into, from });
  return new StandInTower([
    { name: "join", playbook: (it) => client.create(policiesPath(it.target_namespace ?? ""), policy(it)) },
    { name: "leave", playbook: (it) => client.delete(policyPath(policy(it).metadata)) },
  ]).start();
}

/** Puts each stack's files into a Pulumi project of its own. */
export function layOutStacks(
  release: Release,
  world: World,
  towerUrl: string,
  newProject: (name: string) => Sandbox,
): TestStack[] {
  return release.stacks.map((name) => {
    const stack = new TestStack(name, newProject(name));
    const { folder } = stack.sandbox;
    const edit = (path: string, change: (text: string) => string) =>
      world.write(path, change(readFileSync(join(folder, path), "utf8")), stack.sandbox);
    cpSync(join(import.meta.dirname, release.commit, "stacks"), join(folder, "stacks"), { recursive: true });
    edit(`stacks/Pulumi.${name}.yaml`, (text) => text.replace(SAVED_TOWER_URL, towerUrl));
    if (name === "components") {
      cpSync(join(import.meta.dirname, "program.js"), join(folder, "program.js"));
      // A release is recorded from its source, and the upgrade runs today's built package.
      const entry = existsSync(join(folder, "src/index.js")) ? "./src/index.js" : "./src/index.ts";
      world.write("nsjoin.js", `export * from "${entry}";`, stack.sandbox);
      edit("Pulumi.yaml", (text) => text.replace(/^name: .*/m, "name: shop").replace(/^main: .*/m, "main: program.js"));
    }
    return stack;
  });
}
