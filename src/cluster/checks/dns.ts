import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacePath } from "../../kube/paths.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { DNS } from "../../stack/manifests/egress.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { someOf } from "../../wording.ts";
import { type Client, ifForbidden } from "../client/client.ts";

/** Refuses restricted egress whose DNS rule is for another platform. A stack without such egress makes no request. */
export async function dnsProblems(stack: Stack, client: Client): Promise<Problem[]> {
  const { platform, namespaces, profiles, projects, dnsCidrs } = stack;
  const required = profiles.filter(({ name }) => projects.some(({ profile }) => profile === name));
  const restricted = [...namespaces, ...required].filter(
    ({ egress, isolate }) => isolate && egress.kind === "restricted",
  );
  // Pods that ask a listed server, such as a node's cache, do not need the platform's DNS pods.
  if (restricted.length === 0 || (dnsCidrs.length > 0 && platform === "openshift")) return [];
  const found = await client.get<NamespaceObject>(namespacePath(DNS.openshift.namespace)).catch(ifForbidden(null));
  if (found === null || (found !== undefined) === (platform === "openshift")) return [];
  const cut = `Restricted egress would cut ${someOf(
    restricted.map(({ name }) => name),
    5,
  )} off from DNS`;
  const message = found
    ? `${cut}: this cluster is OpenShift, whose DNS is not in kube-system. Write:\n  nsjoin:platform: openshift\n` +
      "To keep its router, monitoring and host network out of the namespaces, as they are now, also write:\n  nsjoin:platformPeers: false"
    : `${cut}: this cluster has no namespace ${DNS.openshift.namespace}, so it is not OpenShift. Write:\n  nsjoin:platform: kubernetes`;
  return [{ path: ["platform"], message }];
}
