import { Failure } from "../../failure.ts";
import type { NetworkPolicy } from "../../kube/objects.ts";
import { policyPath } from "../../kube/paths.ts";
import type { PortSet } from "../../reach/connections/ports.ts";
import { neversOf } from "../../reach/nevers.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import type { Grant } from "../../stack/lifecycle/grants.ts";
import { withKeptRevocations } from "../../stack/lifecycle/kept-revocations.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import { type Client, ifForbidden } from "../client/client.ts";
import { bindingStacks } from "./binding-stacks.ts";
import { changeJoiner, readNamespace } from "./joiner.ts";
import { planGrant, revocationFault } from "./plan-grant.ts";
import { readKeeper } from "./revoke.ts";

interface GrantOutcome {
  /** Undefined if the caller may not read the gate's policy. */
  readonly ports?: PortSet;
  readonly warnings: readonly string[];
}

/** Makes a grant in a cluster. Without `files`, no expectation is checked. */
export async function makeGrant(client: Client, grant: Grant, files: ProjectFiles | undefined): Promise<GrantOutcome> {
  const [keeper, namespace, gatePolicy] = await Promise.all([
    readKeeper(client),
    readNamespace(client, grant.target),
    client
      .get<NetworkPolicy>(policyPath({ namespace: grant.target, name: gatePolicyName(grant.gate) }))
      .catch(ifForbidden("hidden" as const)),
  ]);
  const { ports, warnings } = await changeJoiner(client, grant.joiner, (live) => {
    const remembered = withKeptRevocations(grant.joiner, live.namespace, keeper) ?? live.namespace;
    const revoked = revocationFault(grant, remembered);
    if (revoked) throw new Failure(revoked);
    const owners = [live.namespace, namespace].flatMap(({ metadata }) => metadata.annotations?.[OWNER] ?? []);
    const stacks = files ? bindingStacks(files, client.context, owners) : [];
    const nevers = stacks.flatMap(({ stack, locate }) => neversOf(stack, locate));
    const unread = [...new Set(owners)].filter((owner) => !stacks.some(({ stack }) => stack.owner === owner));
    const warnings = [
      ...unread.map((owner) => `The file of the stack ${owner} was not read, so its expectations were not checked`),
      ...(gatePolicy === "hidden" ? ["You may not read the gate's policy, so what it admits was not checked"] : []),
    ];
    return { ...planGrant(live, { namespace, gatePolicy }, grant, nevers), warnings };
  });
  return { ports, warnings };
}
