import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { compactOutputs } from "../../../src/pulumi/components/compact.ts";
import { resolveInput } from "../../../src/pulumi/sdk.ts";
import { stackOutputs } from "../../../src/stack/model/outputs.ts";
import { load } from "../../stack/config/project.ts";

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
