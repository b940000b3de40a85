import { expect, test } from "vitest";
import { collectionPath, policyPath } from "../../src/kube/paths.ts";
import { FORMS } from "./harness/forms.ts";
import { DEFAULTS, longLived, policyObject, shortLived, target } from "./harness/objects.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

const specs = async (kind: string, namespace: string) =>
  (await world.client.list(collectionPath({ apiVersion: "v1", kind }, namespace))).map((it) => "spec" in it && it.spec);

const contents = (...names: string[]) =>
  Promise.all(
    names.map(async (name) => ({
      labels: await world.labels(name),
      limits: [await specs("ResourceQuota", name), await specs("LimitRange", name)],
      policies: (await world.policies(name)).map(({ metadata, spec }) => [metadata.name, spec]),
    })),
  );

function editPolicy(namespace: string, name: string, op: string, path: string, value: unknown) {
  const patch = `--patch=${JSON.stringify([{ op, path, value }])}`;
  return world.kubectl("patch", "networkpolicy", name, "--namespace", namespace, "--type=json", patch);
}

test.each(FORMS)(
  "in the %s form, one up undoes every edit made by hand, ends what was removed, and leaves other people's things alone",
  async (resources) => {
    const named = (name: string) => `${resources}-${name}`;
    const [hub, edited, unlabelled, deleted] = [named("hub"), named("edited"), named("unlabelled"), named("deleted")];
    const [shared, vanished, x, y] = [named("shared"), named("vanished"), named("x"), named("y")];
    const label = `${hub}.gate.nsjoin/default`;
    const joiner = shortLived({ joins: [{ to: hub, direction: "both" }] });
    const unchanged = {
      [hub]: target({ quota: { pods: 5 }, limits: { max: { cpu: "1000m" } } }),
      [edited]: joiner,
      [unlabelled]: joiner,
      [deleted]: joiner,
    };
    const expose = { web: { ports: [80], cidrs: ["0.0.0.0/0"] } };
    const from = [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": hub } } }];
    const raw = shortLived({ policies: { [`allow-from-${hub}`]: { podSelector: {}, ingress: [{ from }] } } });
    const joined = shortLived({ joins: [{ to: hub, direction: "inbound" }] });
    const stack = await world.stack(resources);
    const first = {
      ...unchanged,
      [shared]: longLived({ joins: [hub], expose, quota: { pods: 1 }, labels: { team: "a" } }),
      [vanished]: shortLived({ joins: [hub] }),
      [x]: raw,
      [y]: joined,
    };
    await stack.write({ resources, namespaces: first }).up();
    await world.create(policyObject(edited, "theirs", { podSelector: {} }));
    await world.kubectl("label", "namespace", edited, "theirs=yes");
    const declared = await contents(hub, edited, unlabelled, deleted);
    const swappedUids = async () =>
      [...(await world.policies(x)), ...(await world.policies(y))].map(({ metadata }) => metadata.uid);
    const uids = await swappedUids();

    const deleting = world.deleteNamespaces(deleted, vanished);
    await editPolicy(hub, "default-deny", "add", "/spec/ingress", [{}]);
    await editPolicy(hub, "gate-default", "add", "/spec/ingress/-", {});
    await editPolicy(edited, `allow-from-${hub}`, "add", "/spec/ingress/0/from/-", { namespaceSelector: {} });
    await editPolicy(edited, "default-deny", "replace", "/spec/podSelector", { matchLabels: { app: "none" } });
    await world.client.delete(policyPath({ namespace: hub, name: "allow-from-same-namespace" }));
    const forged = [`${label}=inbound`, "vault.gate.nsjoin/db=both", "system-network-namespace=true"];
    await world.kubectl("label", "namespace", edited, "--overwrite", ...forged);
    await world.kubectl("label", "namespace", unlabelled, `${label}-`);
    const managed = { labels: { "app.kubernetes.io/managed-by": "nsjoin" } };
    await world.create(policyObject(hub, "gate-forgotten", { podSelector: {}, ingress: [{}] }, managed));
    const raised = '--patch={"spec":{"hard":{"pods":"9","secrets":"1"}}}';
    await world.kubectl("patch", "quota", "nsjoin-quota", "--namespace", hub, raised);
    await world.kubectl("delete", "limitrange", "nsjoin-limits", "--namespace", hub);
    // A second manager of the join's label, and a policy without nsjoin's label, must not keep either from ending.
    const metadata = { name: shared, labels: { [label]: "outbound" } };
    const apply = ["apply", "--server-side", "--field-manager=argocd", "--filename=-"];
    await world.sandbox.run("kubectl", apply, {}, JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata }));
    await world.kubectl("label", "networkpolicy", "expose-web", "--namespace", shared, "app.kubernetes.io/managed-by-");
    await deleting;

    const second = { ...unchanged, [shared]: longLived(), [x]: joined, [y]: raw };
    const output = await stack.write({ resources, namespaces: second }).up();
    expect(await contents(hub, edited, unlabelled, deleted)).toEqual(declared);
    expect(output).toContain(`${hub}: nsjoin will restore the policy default-deny`);
    expect(output).toContain(`${hub}: nsjoin will delete the policy gate-forgotten`);
    expect(output).toContain(`${edited}: nsjoin will remove the label system-network-namespace`);

    expect(await world.labels(shared)).not.toHaveProperty([label]);
    expect(await world.labels(shared)).not.toHaveProperty("team");
    expect([await specs("ResourceQuota", shared), await world.policyNames(shared)]).toEqual([[], DEFAULTS]);
    expect(output).toMatch(
      resources === "separate"
        ? /shared: nsjoin will delete the policy expose-web/
        : /namespace compact-shared .*removes the policy expose-web/,
    );
    expect(await world.namespace(vanished), "a removed namespace that was deleted by hand").toBeUndefined();
    expect([uids.length, await swappedUids()], "a raw policy and a join that took each other's name").toEqual([
      8,
      uids,
    ]);
    await stack.up("--expect-no-changes");
  },
);
