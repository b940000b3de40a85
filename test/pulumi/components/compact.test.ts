import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { Cluster, Gate, Join, Namespace } from "../../../src/index.ts";
import { compactOutputs } from "../../../src/pulumi/components/compact.ts";
import { resolveInput } from "../../../src/pulumi/sdk.ts";
import { stackOutputs } from "../../../src/stack/model/outputs.ts";
import { load } from "../../stack/config/project.ts";
import { type MockedRun, mockedRun } from "./mocked-run.ts";

test("an output of a compact stack becomes a secret past 500 entries, and keeps its value", async () => {
  const joiners = Array.from({ length: 500 }, (_, n) => [`pr-${n}`, { lifetime: "short-lived", joins: ["pay"] }]);
  const pay = { lifetime: "long-lived", gates: { default: {} } };
  const { stack } = load({ resources: "compact", namespaces: { pay, ...Object.fromEntries(joiners) } });
  const { namespaces, ...shown } = compactOutputs(stack);
  const { namespaces: expected, ...rest } = stackOutputs(stack);
  expect(shown).toEqual(rest);
  expect(await pulumi.isSecret(pulumi.output(namespaces))).toBe(true);
  expect((await resolveInput(namespaces)).value).toEqual(expected);
});

const SHORT = { lifetime: "short-lived" } as const;
const config = { resources: "compact", guard: false };
const compactNames = (run: MockedRun) =>
  run.ofType("Namespaces").map(({ inputs }) => Object.keys(JSON.parse(inputs.namespaces)));

test("components share one resource, except those that wait for something or have an option of their own", async () => {
  const run = await mockedRun(
    () => {
      const pay = new Namespace("pay", { lifetime: "long-lived" });
      new Gate("pay", { namespace: pay });
      const team = new pulumi.ComponentResource("acme:index:Team", "team");
      new Join("plain", { joiner: new Namespace("plain", SHORT, { parent: team, protect: false }), to: pay });
      new Namespace("label", { ...SHORT, labels: { after: pay.name } });
      new Namespace("waits", SHORT, { dependsOn: pay });
      new Namespace("protected", SHORT, { protect: true });
      new Namespace("inherits", SHORT, { parent: new pulumi.ComponentResource("a:b:C", "c", {}, { protect: true }) });
      new Join("kept", { joiner: new Namespace("kept-join", SHORT), to: pay }, { protect: true });
      return pay.cluster;
    },
    { config },
  );
  expect(compactNames(run)).toEqual([["pay", "plain"]]);
  const separate = run.ofType("Claim").map(({ name }) => name);
  expect(separate.sort()).toEqual(["inherits", "kept-join", "label", "protected", "waits"]);
});

test("each cluster has a compact resource of its own, and a Cluster can choose its form", async () => {
  const run = await mockedRun(
    async () => {
      const clusters = [
        new Cluster({ name: "eu", context: "eu" }),
        new Cluster({ name: "us", context: "us" }),
        new Cluster({ name: "lab", context: "lab", resources: "separate" }),
      ];
      for (const cluster of clusters) new Namespace(cluster.context, { ...SHORT, cluster });
      await Promise.all(clusters.map((cluster) => cluster.checked()));
      return undefined;
    },
    { config },
  );
  expect(compactNames(run).sort()).toEqual([["eu"], ["us"]]);
  expect(new Set(run.ofType("Namespaces").map(({ name }) => name)).size).toBe(2);
  expect(run.ofType("Claim").map(({ name }) => name)).toEqual(["lab/lab"]);
});
