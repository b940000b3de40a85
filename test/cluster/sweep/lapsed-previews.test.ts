import { expect, test } from "vitest";
import type { Client } from "../../../src/cluster/client/client.ts";
import { deleteExpiredUnowned } from "../../../src/cluster/sweep/lapsed-previews.ts";
import { Failure } from "../../../src/failure.ts";
import type { NamespaceObject } from "../../../src/kube/objects.ts";

function preview(name: string, expires = "2020-01-01"): NamespaceObject {
  const annotations = { "nsjoin/rendered": "true", "nsjoin/expires": expires };
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels: { "nsjoin/lifetime": "short-lived" }, annotations },
  };
}

test("the sweep deletes what is due and wanted, goes on past a failure, and calls off a preview that is renewed meanwhile", async () => {
  const all = [
    preview("pr-old"),
    preview("pr-new", "2999-01-01"),
    preview("demo"),
    preview("pr-stuck"),
    preview("pr-renewed"),
  ];
  const live = new Map(all.map((it) => [it.metadata.name, it]));
  const client = { list: async () => all, get: async (path: string) => live.get(path.split("/").at(-1) ?? "") };
  const calledOff: string[] = [];
  const deletion = {
    async step({ metadata: { name } }: NamespaceObject) {
      if (name === "pr-stuck") throw new Failure("A pod will not go.");
      if (name === "pr-renewed") live.set(name, preview(name, "2999-01-01"));
      return name !== "pr-renewed";
    },
    callOff: async ({ metadata }: NamespaceObject) => void calledOff.push(metadata.name),
  };
  const swept = await deleteExpiredUnowned(
    client as Pick<Client, "get" | "list">,
    (name) => name.startsWith("pr-"),
    () => deletion,
  );
  expect({ ...swept, calledOff }).toEqual({
    deleted: ["pr-old"],
    passedOver: ["demo"],
    failed: [{ namespace: "pr-stuck", reason: "A pod will not go." }],
    calledOff: ["pr-renewed"],
  });
});
