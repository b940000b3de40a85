import { stringify } from "yaml";
import { hubManifests } from "../hub/manifests.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStack } from "../stack/config/load.ts";
import { waitingForApiServer } from "../stack/manifests/egress.ts";
import { decideMode } from "../stack/model/mode.ts";
import { RANCHER_GROUP } from "../stack/model/rancher-ids.ts";
import { clusterManifests } from "../tenancy/projects/cluster-manifests.ts";
import { unownedManifests } from "../tenancy/projects/unowned-manifests.ts";
import { rancherManifests } from "../tenancy/rancher/manifests.ts";
import { quote, someOf } from "../wording.ts";
import { type CommonOptions, print } from "./command.ts";

export function render(options: CommonOptions & { stack: string[]; unowned?: boolean }): void {
  const items = options.stack.flatMap((name) => {
    const { stack } = loadStack(projectOnDisk(options.cwd), name);
    if (options.unowned) return unownedManifests(stack);
    if (stack.hub) return hubManifests(stack, stack.hub);
    const adopted = stack.namespaces.filter(({ adopt, isolate }) => adopt && isolate).map(({ name }) => name);
    if (adopted.length > 0 && decideMode(stack).mode !== "enforce") {
      console.error(
        `note: ${name} does not enforce, so pulumi up leaves these without policies if they are open: ${someOf(adopted)}.`,
      );
    }
    const waiting = waitingForApiServer(stack);
    if (waiting.length > 0) {
      console.error(
        `note: pulumi up also lets these reach the API server, at the addresses that the cluster gives: ${someOf(waiting)}. To see that rule here, write nsjoin:apiServer.`,
      );
    }
    const onRancher = rancherManifests(stack);
    if (onRancher.length > 0) {
      console.error(
        `note: The ${RANCHER_GROUP} objects of ${name} go to the context ${quote(stack.rancher?.context)}.`,
      );
    }
    return [...clusterManifests(stack), ...onRancher];
  });
  // kubectl reads YAML 1.1, in which a bare yes, on or 2027-01-31 is not text.
  const style = { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;
  print(options, { apiVersion: "v1", kind: "List", items }, () =>
    items.map((item) => stringify(item, style)).join("---\n"),
  );
}
