import type { ResourceValidationArgs, StackValidationPolicy } from "@pulumi/policy";
import { isDelivered } from "../src/hub/embedded.ts";
import type { Policy } from "../src/hub/objects.ts";
import { namespacePath, objectPath } from "../src/kube/paths.ts";
import { applyWaivers } from "../src/rules/waivers.ts";
import { waiver } from "../src/stack/config/waiver-schema.ts";
import type { Finding } from "../src/stack/model/finding.ts";
import { plainPolicy, type Written } from "./objects.ts";

export const WAIVERS_PROPERTY = {
  waivers: { description: "As `nsjoin pack-config` prints them.", type: "array", items: { type: "object" } },
} as const;

/** Lets findings pass by their waivers. A policy has one level, so those that pass are shown by an advisory of their own. */
export class Waived {
  readonly #passed: { message: string; urn: string | undefined }[] = [];

  /** The finding's message if it still stands. `isUnchanged` is asked only about one whose waiver has lapsed. */
  async standing(
    finding: Finding,
    waivers: unknown,
    urn: string | undefined,
    isUnchanged: () => Promise<boolean>,
  ): Promise<string | undefined> {
    const [{ message, waiver: applied } = finding] = applyWaivers(
      [finding],
      waiver.array().parse(waivers ?? []),
      Date.now(),
    );
    if (!applied || (applied.lapsed && !(await isUnchanged()))) return message;
    this.#passed.push({ message: `${finding.rule}: ${message}`, urn });
    return undefined;
  }

  /** It must come last in the pack, after every policy that can add to it. */
  readonly policy: StackValidationPolicy = {
    name: "waived",
    description: "A finding that a waiver lets pass stays in sight.",
    enforcementLevel: "advisory",
    validateStack: (_stack, report) => {
      for (const { message, urn } of this.#passed) report(message, urn);
    },
  };
}

/** A pack is shown no earlier state, so it asks the cluster. If it cannot, the object counts as changed. */
export async function isUnchangedInCluster(
  written: Written,
  resource: Pick<ResourceValidationArgs, "props" | "provider">,
): Promise<boolean> {
  if (written.isPatch) return false;
  const [{ Client }, { isUnchanged }] = await Promise.all([
    import("../src/sources/cluster/client.ts"),
    import("../src/pulumi/checks/unchanged.ts"),
  ]);
  try {
    const { context, kubeconfig } = "byTower" in written ? resource.props : (resource.provider?.props ?? {});
    const client = new Client(context, kubeconfig === process.env.KUBECONFIG ? undefined : kubeconfig);
    // What a namespace is faulted for is something that it lacks, so only a new one makes matters worse.
    if (written.kind === "Namespace")
      return (await client.get(namespacePath(written.object.metadata.name))) !== undefined;
    const { metadata, spec } = plainPolicy(written.object);
    if (written.byHub) {
      const live = await client.get<Policy>(objectPath(resource.props as Policy));
      return isDelivered(live ? [live] : [], metadata, spec);
    }
    return await isUnchanged(client, metadata, written.byTower ? undefined : spec);
  } catch {
    return false;
  }
}
