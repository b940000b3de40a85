import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { readFiles } from "../../../src/sources/files.ts";
import { isOnlyInformative } from "../../../src/sources/repository/collector.ts";
import { namespace } from "../../reach/makers.ts";
import { manifest } from "../../rules/manifests.ts";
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

test.each([
  ["--enable-helm", { helmCharts: [{ name: "mail" }] }],
  ["--load-restrictor LoadRestrictionsNone", { resources: ["../smtp.yaml"] }],
])("the command for a refused Kustomization has %s if the build needs that", async (flag, kustomization) => {
  const folder = folderOf({ "app/kustomization.yaml": kustomization, "smtp.yaml": policy("smtp", 25) });
  await expect(policiesIn(folder)).rejects.toThrow(`kubectl kustomize ${flag} ${folder}/app |`);
});

const flux = (name: string, spec: object) =>
  manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", `flux/${name}`, spec);
const argo = (name: string, namespace: string, source: object) =>
  manifest("argoproj.io/v1alpha1", "Application", `argocd/${name}`, { destination: { namespace }, source });

test("a folder that only Flux applies is built, in Flux's target namespace", async () => {
  const folder = folderOf({
    "apps/kustomization.yaml": { resources: ["mail/flux.yaml"] },
    "apps/mail/flux.yaml": flux("mail", { path: "./apps/mail/app", targetNamespace: "mail" }),
    "apps/mail/app/kustomization.yaml": { namespace: "other", resources: ["smtp.yaml", "namespace.yaml"] },
    "apps/mail/app/smtp.yaml": policy("smtp", 25),
    "apps/mail/app/namespace.yaml": namespace("other"),
  });
  expect(await policiesIn(join(folder, "apps"))).toEqual(["mail/smtp 25"]);
  expect(await readFiles([folder], {})).toMatchObject({ namespaces: [{ metadata: { name: "mail" } }], unjudged: [] });
});

test("each Argo CD Application gives its destination to the objects of its folder that name no namespace", async () => {
  const folder = folderOf({
    "kustomization.yaml": { resources: ["mail.yaml", "crm.yaml"] },
    "mail.yaml": argo("mail", "mail", { path: "shared" }),
    "crm.yaml": argo("crm", "crm", { path: "shared" }),
    "shared/web.yaml": policy("web", 80),
    "shared/ssh.yaml": { ...policy("ssh", 22), metadata: { name: "ssh", namespace: "ops" } },
  });
  expect((await policiesIn(folder)).sort()).toEqual(["crm/web 80", "mail/web 80", "ops/ssh 22"]);
});

test.each<[string, object, string]>([
  ["Flux's patches", flux("mail", { path: "base", patches: [{ patch: "" }] }), "flux build"],
  ["a folder of another repository", flux("mail", { path: "deploy" }), "not among the files"],
  ["a chart", argo("mail", "mail", { chart: "postfix" }), "not among the files"],
])("%s cannot be judged, and a note says so", async (_, object, note) => {
  const { unjudged = [] } = await readFiles([folderOf({ ...BASE, "flux/kustomization.yaml": object })], {});
  expect(unjudged.filter((each) => !isOnlyInformative(each))).toMatchObject([
    { message: expect.stringContaining(note) },
  ]);
});

test("a Kustomization inside another's folder that nothing uses counts as not judged", async () => {
  const folder = folderOf({ ...BASE, "base/extra/kustomization.yaml": { resources: [] } });
  const { unjudged = [] } = await readFiles([folder], {});
  expect(unjudged.map(isOnlyInformative)).toEqual([false]);
});
