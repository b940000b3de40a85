import { randomBytes } from "node:crypto";
import { Client, ifForbidden } from "../cluster/client/client.ts";
import { Failure } from "../failure.ts";
import type { KubeObject } from "../kube/objects.ts";
import { namespacePath, objectPath } from "../kube/paths.ts";
import { RBAC_VERSION } from "../kube/rbac.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStack } from "../stack/config/load.ts";
import { projectName } from "../stack/config/tenant-schema.ts";
import { waitingForApiServer } from "../stack/manifests/egress.ts";
import { firstMark } from "../stack/manifests/target-mark.ts";
import { overlap } from "../stack/model/glob-overlap.ts";
import { GROUP_TEMPLATE } from "../stack/model/groups.ts";
import { TARGET_LABEL } from "../stack/model/labels.ts";
import { projectObjectName } from "../stack/model/names.ts";
import { groupObjects, groupTemplate } from "../tenancy/projects/group-template.ts";
import { quote } from "../wording.ts";
import type { CommonOptions } from "./command.ts";

export interface GroupOptions extends CommonOptions {
  readonly stack?: string[];
  readonly project?: string;
  readonly join?: string[];
  readonly ttl?: string;
  readonly context?: string;
}

/** One group's objects, by the template of the platform stack's file or else of the cluster. */
export async function renderGroup(name: string, options: GroupOptions): Promise<KubeObject[]> {
  const { stack: [stack] = [], join: joins = [], ttl } = options;
  const { template, markOf } = stack === undefined ? await fromCluster(name, options) : fromStack(name, stack, options);
  return groupObjects(template, { name, joins, ttl, markOf });
}

function fromStack(group: string, name: string, { project, cwd }: GroupOptions) {
  const { stack } = loadStack(projectOnDisk(cwd), name);
  const found = stack.projects.find(
    (it) =>
      it.role === "previews" && (project ? it.name === project : it.namespaces.some((glob) => overlap(glob, group))),
  );
  if (!found) {
    throw new Failure(
      `The stack ${name} has no previews project ${project ? quote(project) : `that matches ${quote(group)}`}.`,
    );
  }
  if (waitingForApiServer(stack).some((it) => it === found.profile)) {
    throw new Failure(
      "The project's profile has egress.apiServer, whose addresses only the cluster knows. Leave out --stack.",
    );
  }
  // The output is the same each time, as a tool that applies it again and again needs.
  const markOf = async (namespace: string) => (namespace === group ? firstMark(`${stack.owner}/${group}`) : undefined);
  return { template: groupTemplate(found, stack), markOf };
}

async function fromCluster(group: string, { project = "", context }: GroupOptions) {
  if (!projectName.safeParse(project).success) {
    throw new Failure("Name the group's previews project with --project, or the platform stack with --stack.");
  }
  const client = new Client(context);
  const role = { apiVersion: RBAC_VERSION, kind: "ClusterRole", metadata: { name: projectObjectName(project) } };
  const live = await client.get<KubeObject>(objectPath(role)).catch(ifForbidden(undefined));
  const template = live?.metadata.annotations?.[GROUP_TEMPLATE];
  if (!template) {
    throw new Failure(
      `The cluster of ${quote(client.context)} has no previews project ${quote(project)} that this login may read. If the name is right, run pulumi up on the platform stack.`,
    );
  }
  const markOf = async (namespace: string) => {
    const mark = (await client.get<KubeObject>(namespacePath(namespace)))?.metadata.labels?.[TARGET_LABEL];
    if (mark || namespace === group) return mark ?? randomBytes(8).toString("hex");
    throw new Failure(`--join: ${quote(namespace)} does not exist, or has no gate.`);
  };
  return { template, markOf };
}
