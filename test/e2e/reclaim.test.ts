import { describe, expect, test } from "vitest";
import { FORMS } from "./harness/forms.ts";
import { DEFAULTS, longLived, podObject, secretObject, shortLived, target } from "./harness/objects.ts";
import { useWorld } from "./harness/world.ts";

const KEEP = "kargo.akuity.io/keep-namespace";

describe.each(FORMS)("in the %s form", (resources) => {
  const world = useWorld();

  const uidOf = async (name: string) => (await world.namespace(name))?.metadata.uid;

  test("a retained namespace keeps its contents and policies, loses its access, and goes only to whom it should", async () => {
    const kept = target({
      global: true,
      egress: "restricted",
      joins: ["hub"],
      labels: { team: "a" },
      expose: { web: { ports: [443], cidrs: ["0.0.0.0/0"] } },
      policies: { own: { podSelector: {} } },
    });
    const stack = await world.stack("first");
    await stack.write({ resources, namespaces: { hub: target(), kept } }).up();
    await world.create(secretObject("kept", "password"), podObject("kept", "app"));
    const uid = await uidOf("kept");
    await world.kubectl("annotate", "networkpolicy", "gate-default", "-n", "kept", "nsjoin/part-");

    const output = await stack.write({ resources, namespaces: { hub: target() } }).up();
    expect(output).toContain("kept: Its gates and joins end, and its workloads stay (reclaim: retain).");
    const base = [...DEFAULTS, "expose-web", "own", "restrict-egress"];
    expect(await world.policyNames("kept")).toEqual(base);
    expect(await world.labels("kept")).toEqual({
      team: "a",
      "nsjoin/lifetime": "long-lived",
      "app.kubernetes.io/managed-by": "nsjoin",
      "kubernetes.io/metadata.name": "kept",
    });
    const marks = async (name: string) =>
      Object.entries(await world.annotations(name)).filter(([key]) => /^nsjoin\/(?!claim|reclaim)/.test(key));
    expect(await marks("kept")).toEqual([["nsjoin/released", "nsjoin/first"]]);
    expect(await world.kubectl("get", "secrets,pods", "-n", "kept", "-o", "name")).toBe("secret/password\npod/app\n");

    await stack.write({ resources, namespaces: { kept: longLived() } }).up();
    expect([await uidOf("kept"), await marks("kept")]).toEqual([uid, [["nsjoin/owner", "nsjoin/first"]]]);
    expect(await world.policyNames("kept")).toEqual(DEFAULTS);

    const heir = await world.stack("second");
    await heir.write({ resources, namespaces: { hub: longLived({ adopt: { from: "nsjoin/first" } }) } }).up();
    expect(await marks("hub")).toEqual([
      ["nsjoin/adopted", "true"],
      ["nsjoin/owner", "nsjoin/second"],
    ]);
  });

  test("a change of lifetime or reclaim replaces nothing and decides what removal does, unless Kargo says keep", async () => {
    const stack = await world.stack("flips");
    const before = {
      "to-long": shortLived(),
      "to-short": longLived(),
      "to-retain": shortLived(),
      "to-delete": longLived(),
      "kept-early": shortLived(),
      "kept-late": shortLived({ joins: ["door"] }),
      "kept-by-hand": shortLived(),
      door: target(),
    };
    await stack.write({ resources, namespaces: before }).up();
    await world.kubectl("annotate", "namespace", "kept-early", `${KEEP}=true`);
    const names = Object.keys(before);
    const uids = await Promise.all(names.map(uidOf));

    const after = {
      ...before,
      "to-long": longLived(),
      "to-short": shortLived(),
      "to-retain": shortLived({ reclaim: "retain" }),
      "to-delete": longLived({ reclaim: "delete" }),
    };
    const output = await stack.write({ resources, namespaces: after }).up();
    expect(output).not.toMatch(/replac/);
    expect(output).toContain(`"kept-early" is annotated ${KEEP}`);
    expect(await Promise.all(names.map(uidOf))).toEqual(uids);
    expect(await world.labels("to-long")).toMatchObject({ "nsjoin/lifetime": "long-lived" });

    await world.kubectl("annotate", "namespace", "kept-late", `${KEEP}=true`);
    await world.kubectl("annotate", "namespace", "kept-by-hand", "--overwrite", "nsjoin/reclaim=retain");
    await stack.destroy();
    const left = await Promise.all(names.map(async (name) => ((await world.namespace(name)) ? [name] : [])));
    expect(left.flat()).toEqual(["to-long", "to-retain", "kept-early", "kept-late", "kept-by-hand", "door"]);
    expect(await world.policyNames("kept-late")).toEqual(DEFAULTS);
    expect(await world.labels("kept-late")).not.toHaveProperty(["door.gate.nsjoin/default"]);
  });

  test("a namespace is handed from one stack to another with its gates and joins in force throughout", async () => {
    const moving = target({ egress: "restricted", joins: ["anchor"] });
    const [giver, taker] = [await world.stack("giver"), await world.stack("taker")];
    const rest = { anchor: target(), client: longLived({ joins: ["moving"] }) };
    await giver.write({ resources, namespaces: { ...rest, moving: { ...moving, handTo: "nsjoin/taker" } } }).up();
    const { metadata } = await world.client.request<{ metadata: { resourceVersion: string } }>(
      "GET",
      "/api/v1/namespaces/moving",
    );
    const policies = (await world.versions("moving")).slice(1);

    const taken = { ...moving, adopt: { from: "nsjoin/giver" } };
    await taker.write({ resources, external: ["anchor"], namespaces: { moving: taken } }).up();
    await giver.write({ resources, external: ["moving"], namespaces: rest }).up();

    expect((await world.versions("moving")).slice(1)).toEqual(policies);
    const history = await world.history("/api/v1/namespaces", metadata.resourceVersion);
    const states = history
      .filter(({ object }) => object.metadata.name === "moving")
      .map(({ object }) => object.metadata);
    expect(states.at(-1)?.annotations).toMatchObject({ "nsjoin/owner": "nsjoin/taker" });
    expect(states.at(-1)?.annotations).not.toHaveProperty("nsjoin/hand-to");
    for (const { labels, annotations } of states) {
      expect([labels?.["anchor.gate.nsjoin/default"], annotations?.["nsjoin/gates"]]).toEqual(["outbound", "default"]);
    }
  });
});
