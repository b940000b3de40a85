import { Failure } from "../../failure.ts";
import type { NetworkPolicy } from "../../kube/objects.ts";
import { policyPath } from "../../kube/paths.ts";
import type { PortSet } from "../../reach/connections/ports.ts";
import { neversOf } from "../../reach/nevers.ts";
import { projectEntries, stackEntries } from "../../stack/config/entries.ts";
import { type LoadedStack, loadStackSettings } from "../../stack/config/load.ts";
import { type ProjectFiles, type PulumiProject, projectIn } from "../../stack/config/project.ts";
import type { Grant } from "../../stack/lifecycle/grants.ts";
import { withKeptRevocations } from "../../stack/lifecycle/kept-revocations.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import { type Client, ifForbidden } from "../client/client.ts";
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

/** The kubeconfig context that a stack names. It is read alone, so that a fault elsewhere cannot delay a revocation. */
export function contextOf(project: PulumiProject, stack: string): string | undefined {
  const file = project.stackFile(stack);
  if (!file) throw project.noSuchStack(stack);
  const context = new Map([...projectEntries(project), ...stackEntries(file, project)]).get("kubernetes:context");
  return context && String(context.value);
}

/**
 * The stacks whose expectations bind a grant: those of its context, and the `owners` of its two namespaces, for which
 * the caller's kubeconfig may have another context name.
 */
export function bindingStacks(files: ProjectFiles, context: string, owners: readonly string[]): LoadedStack[] {
  const project = projectIn(files);
  const names = project
    ?.stackNames()
    .filter((name) => owners.includes(`${project.name}/${name}`) || contextOf(project, name) === context);
  if (!names?.length) {
    throw new Failure(
      `A grant must obey the stacks' never expectations, and ${files.where} has no stack for the context ${quote(context)}. ` +
        "Name the Pulumi project's folder with --cwd or, if its files are out of reach, add --skip-expectations.",
    );
  }
  return names.map((name) => loadStackSettings(files, name));
}
