import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../../../dev/sandbox.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { collectionPath, policiesPath, policyPath } from "../../../src/kube/paths.ts";
import { towerPolicy } from "../../../src/stack/manifests/tower.ts";
import { StandInTower } from "../../tower/stand-in.ts";
import { CONTEXT, TestStack } from "../harness/stack.ts";
import type { World } from "../harness/world.ts";

/** What the recorder and the upgrade test share: the three stacks of this folder, and the form in which they are saved. */

export const SAVED_FILE = join(import.meta.dirname, "saved.json.gz");
export const CONTEXTS = [CONTEXT, "management"];
/** Tower's address in the saved files. It is replaced with the stand-in's. */
export const SAVED_TOWER_URL = "http://127.0.0.1:8043";

export interface Saved {
  readonly commit: string;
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
export function layOutStacks(world: World, towerUrl: string, newProject: (name: string) => Sandbox): TestStack[] {
  return ["platform", "fleet", "components"].map((name) => {
    const stack = new TestStack(name, newProject(name));
    const { folder } = stack.sandbox;
    const edit = (path: string, change: (text: string) => string) =>
      world.write(path, change(readFileSync(join(folder, path), "utf8")), stack.sandbox);
    cpSync(join(import.meta.dirname, "stacks"), join(folder, "stacks"), { recursive: true });
    edit(`stacks/Pulumi.${name}.yaml`, (text) => text.replace(SAVED_TOWER_URL, towerUrl));
    if (name === "components") {
      cpSync(join(import.meta.dirname, "program.js"), join(folder, "program.js"));
      edit("Pulumi.yaml", (text) => text.replace(/^name: .*/m, "name: shop").replace(/^main: .*/m, "main: program.js"));
    }
    return stack;
  });
}
