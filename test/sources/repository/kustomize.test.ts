import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { readFiles } from "../../../src/sources/files.ts";
import { namespace } from "../../reach/makers.ts";
import { folderOf } from "./folder.ts";

const RUN = join(import.meta.dirname, "../../../dev/run");
const KUSTOMIZE = execFileSync(RUN, ["--node-only", "--with", "kustomize", "sh", "-c", "command -v kustomize"]);
beforeEach(() => void vi.stubEnv("PATH", dirname(String(KUSTOMIZE))));
afterEach(() => void vi.unstubAllEnvs());

const policy = (name: string, port: number) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name },
  spec: { podSelector: {}, ingress: [{ ports: [{ port }] }] },
});
const overlay = (env: string, port: number) => ({
  [`${env}/kustomization.yaml`]: { namespace: "mail", resources: ["../base"], patches: [{ path: "port.yaml" }] },
  [`${env}/port.yaml`]: policy("smtp", port),
});
const BASE = { "base/kustomization.yaml": { resources: ["smtp.yaml"] }, "base/smtp.yaml": policy("smtp", 25) };

async function policiesIn(path: string, exclude: string[] = []) {
  const { policies = [] } = await readFiles([path], { exclude });
  return policies.map(
    ({ metadata, spec }) => `${metadata.namespace}/${metadata.name} ${spec.ingress?.[0]?.ports?.[0]?.port}`,
  );
}

test("an overlay is built, and neither its base nor its patch is read as it lies", async () => {
  const folder = folderOf({ ...BASE, ...overlay("live", 587), "plain.json": policy("plain", 80) });
  expect(await policiesIn(folder)).toEqual(["mail/smtp 587", "default/plain 80"]);
  expect(await policiesIn(join(folder, "live/kustomization.yaml"))).toEqual(["mail/smtp 587"]);
});

test("a file that its Kustomization does not use is left out, with a note", async () => {
  const folder = folderOf({ ...BASE, "base/old/pop.yaml": policy("pop", 110) });
  const { policies, unjudged } = await readFiles([folder], {});
  expect([policies?.length, unjudged]).toMatchObject([1, [{ subjects: [join(folder, "base/old/pop.yaml")] }]]);
});

test("overlays that make the same policy differently are refused until only one is left", async () => {
  const folder = folderOf({ ...BASE, ...overlay("live", 587), ...overlay("test", 2525) });
  await expect(policiesIn(folder)).rejects.toThrow("both make NetworkPolicy mail/smtp, differently");
  expect(await policiesIn(folder, ["test"])).toEqual(["mail/smtp 587"]);
});

test.each([
  [
    "uses a remote base",
    { "base/kustomization.yaml": { resources: ["https://git.invalid/base"] } },
    "downloads nothing",
  ],
  ["does not build", { "base/kustomization.yaml": { resources: ["lost.yaml"] } }, "kustomize cannot build"],
])("a Kustomization that %s is refused with the command to run", async (_, base, cause) => {
  const folder = folderOf({ ...base, ...overlay("live", 587) });
  await expect(policiesIn(folder)).rejects.toThrow(new RegExp(`${cause}.*kubectl kustomize \\S+/live \\| nsjoin`, "s"));
});

test("without kustomize or kubectl, a Kustomization is refused", async () => {
  const folder = folderOf(BASE);
  vi.stubEnv("PATH", folder);
  await expect(policiesIn(folder)).rejects.toThrow("neither kustomize nor kubectl is on PATH");
});

test("Flux's Kustomization is no Kustomization to build, and what it would change is noted", async () => {
  const flux = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization", spec: { targetNamespace: "b" } };
  const parts = await readFiles([folderOf({ "kustomization.yaml": flux, "a.json": namespace("a") })], {});
  expect(parts).toMatchObject({ namespaces: [{}], unjudged: [{ message: expect.stringContaining("flux build") }] });
});
