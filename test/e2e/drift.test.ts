import { describe, expect, test } from "vitest";
import { policyPath } from "../../src/kube/paths.ts";
import { FORMS } from "./harness/forms.ts";
import { DEFAULTS, longLived, policyObject, shortLived, target } from "./harness/objects.ts";
import { useWorld } from "./harness/world.ts";

const LABEL = "hub.gate.nsjoin/default";

describe.each(FORMS)("in the %s form", (resources) => {
  const world = useWorld();

  const contents = (...names: string[]) =>
    Promise.all(
      names.map(async (name) => ({
        labels: await world.labels(name),
        limits: await world.kubectl("get", "quota,limitranges", "-n", name, "-o", "jsonpath={.items[*].spec}"),
        specs: (await world.policies(name)).map(({ metadata, spec }) => [metadata.name, spec]),
      })),
    );

  test("the next up undoes every edit made by hand, says so, and leaves other people's things alone", async () => {
    const joiner = shortLived({ joins: [{ to: "hub", direction: "both" }] });
    const stack = await world.stack("drift");
    await stack
      .write({
        resources,
        namespaces: {
          hub: target({ quota: { pods: 5 }, limits: { max: { cpu: "1000m" } } }),
          edited: joiner,
          unlabelled: joiner,
          deleted: joiner,
        },
      })
      .up();
    await world.create(policyObject("edited", "theirs", { podSelector: {} }));
    await world.kubectl("label", "namespace", "edited", "theirs=yes");
    const declared = await contents("hub", "edited", "unlabelled", "deleted");

    const edit = (namespace: string, name: string, op: string, path: string, value: unknown) =>
      world.kubectl(
        "patch",
        "networkpolicy",
        name,
        "-n",
        namespace,
        "--type=json",
        `--patch=${JSON.stringify([{ op, path, value }])}`,
      );
    await edit("hub", "default-deny", "add", "/spec/ingress", [{}]);
    await edit("hub", "gate-default", "add", "/spec/ingress/-", {});
    await edit("edited", "allow-from-hub", "add", "/spec/ingress/0/from/-", { namespaceSelector: {} });
    await edit("edited", "default-deny", "replace", "/spec/podSelector", { matchLabels: { app: "none" } });
    await world.client.delete(policyPath({ namespace: "hub", name: "allow-from-same-namespace" }));
    await world.kubectl(
      "label",
      "namespace",
      "edited",
      "--overwrite",
      `${LABEL}=inbound`,
      "vault.gate.nsjoin/db=both",
      "system-network-namespace=true",
    );
    await world.kubectl("label", "namespace", "unlabelled", `${LABEL}-`);
    const managed = { labels: { "app.kubernetes.io/managed-by": "nsjoin" } };
    await world.create(policyObject("hub", "gate-forgotten", { podSelector: {}, ingress: [{}] }, managed));
    await world.kubectl(
      "patch",
      "quota",
      "nsjoin-quota",
      "-n",
      "hub",
      '--patch={"spec":{"hard":{"pods":"9","secrets":"1"}}}',
    );
    await world.kubectl("delete", "limitrange", "nsjoin-limits", "-n", "hub");
    await world.deleteNamespaces("deleted");

    const output = await stack.up();
    expect(await contents("hub", "edited", "unlabelled", "deleted")).toEqual(declared);
    expect(output).toContain("hub: nsjoin will restore the policy default-deny");
    expect(output).toContain("hub: nsjoin will delete the policy gate-forgotten");
    expect(output).toContain("edited: nsjoin will remove the label system-network-namespace");
    await stack.up("--expect-no-changes");
  });

  test("ending a join removes its label whoever else wrote it, and brings no deleted namespace back", async () => {
    const stack = await world.stack("ending");
    const expose = { web: { ports: [80], cidrs: ["0.0.0.0/0"] } };
    const joins = ["door"];
    await stack
      .write({
        resources,
        namespaces: {
          door: target(),
          shared: longLived({ joins, expose, quota: { pods: 1 }, labels: { team: "a" } }),
          vanished: shortLived({ joins }),
        },
      })
      .up();
    const metadata = { name: "shared", labels: { "door.gate.nsjoin/default": "outbound" } };
    const apply = ["apply", "--server-side", "--field-manager=argocd", "--filename=-"];
    await world.sandbox.run("kubectl", apply, {}, JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata }));
    await world.deleteNamespaces("vanished");
    await world.kubectl("label", "networkpolicy", "expose-web", "-n", "shared", "app.kubernetes.io/managed-by-");

    const output = await stack.write({ resources, namespaces: { door: target(), shared: longLived() } }).up();
    expect(await world.labels("shared")).not.toHaveProperty(["door.gate.nsjoin/default"]);
    expect(await world.labels("shared")).not.toHaveProperty("team");
    expect(await world.kubectl("get", "quota", "-n", "shared", "-o", "name")).toBe("");
    expect(await world.namespace("vanished")).toBeUndefined();
    expect(await world.policyNames("shared")).toEqual(DEFAULTS);
    expect(output).toMatch(
      resources === "separate"
        ? /shared: nsjoin will delete the policy expose-web/
        : /namespace shared .*removes the policy expose-web/,
    );
  });

  // Only the separate form has URNs that such a swap changes.
  if (resources === "compact") return;

  test("a raw policy and a join can take each other's name without the live policy being deleted", async () => {
    const from = [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "port" } } }];
    const raw = shortLived({ policies: { "allow-from-port": { podSelector: {}, ingress: [{ from }] } } });
    const joined = shortLived({ joins: [{ to: "port", direction: "inbound" }] });
    const stack = await world.stack("swap");
    const uids = async () =>
      [...(await world.policies("x")), ...(await world.policies("y"))].map(({ metadata }) => metadata.uid);
    await stack.write({ namespaces: { port: target(), x: raw, y: joined } }).up();
    const before = await uids();
    await stack.write({ namespaces: { port: target(), x: joined, y: raw } }).up();
    expect([before.length, await uids()]).toEqual([8, before]);
  });
});
