import { Failure } from "../failure.ts";
import { hubManifests } from "../hub/manifests.ts";
import { manifestText } from "../kube/manifest-text.ts";
import type { KubeObject } from "../kube/objects.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStack } from "../stack/config/load.ts";
import { waitingForApiServer } from "../stack/manifests/egress.ts";
import { decideMode } from "../stack/model/mode.ts";
import { RANCHER_GROUP } from "../stack/model/rancher-ids.ts";
import { clusterManifests } from "../tenancy/projects/cluster-manifests.ts";
import { projectRequestTemplate } from "../tenancy/projects/project-requests.ts";
import { unownedManifests } from "../tenancy/projects/unowned-manifests.ts";
import { rancherManifests } from "../tenancy/rancher/manifests.ts";
import { quote, someOf } from "../wording.ts";
import { print, printNote } from "./command.ts";
import type { GroupOptions } from "./render-group.ts";

interface RenderOptions extends GroupOptions {
  readonly unowned?: boolean;
  readonly projectTemplate?: boolean;
  readonly name?: string;
}

export async function render(options: RenderOptions): Promise<void> {
  const { name, project, join, ttl, context, stack = [], unowned } = options;
  if (name === undefined ? (project ?? join ?? ttl ?? context) !== undefined : !unowned) {
    throw new Failure("--name, --project, --join, --ttl and --context describe a group. Write --unowned --name NAME.");
  }
  if (name === undefined && stack.length === 0)
    throw new Failure("Name what to print: --stack NAME, or --unowned --name NAME.");
  if ((name !== undefined || options.projectTemplate) && stack.length > 1)
    throw new Failure("Name one --stack: the platform stack.");
  const items =
    name === undefined
      ? stackObjects(stack, options)
      : await (await import("./render-group.ts")).renderGroup(name, options);
  print(options, { apiVersion: "v1", kind: "List", items }, () => manifestText(items));
}

function stackObjects(names: readonly string[], options: RenderOptions): KubeObject[] {
  return names.flatMap((name): KubeObject[] => {
    const { stack } = loadStack(projectOnDisk(options.cwd), name);
    if (options.projectTemplate) return [projectRequestTemplate(stack)];
    if (options.unowned) return unownedManifests(stack);
    if (stack.hub) return hubManifests(stack, stack.hub);
    const adopted = stack.namespaces.filter(({ adopt, isolate }) => adopt && isolate).map(({ name }) => name);
    if (adopted.length > 0 && decideMode(stack).mode !== "enforce") {
      printNote(
        `${name} does not enforce, so pulumi up leaves these without policies if they are open: ${someOf(adopted)}.`,
      );
    }
    const waiting = waitingForApiServer(stack);
    if (waiting.length > 0) {
      printNote(
        `pulumi up also lets these reach the API server, at the addresses that the cluster gives: ${someOf(waiting)}. To see that rule here, write nsjoin:apiServer.`,
      );
    }
    const onRancher = rancherManifests(stack);
    if (onRancher.length > 0) {
      printNote(`The ${RANCHER_GROUP} objects of ${name} go to the context ${quote(stack.rancher?.context)}.`);
    }
    return [...clusterManifests(stack), ...onRancher];
  });
}
