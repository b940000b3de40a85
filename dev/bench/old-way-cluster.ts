import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { PolicySpec } from "../../src/kube/objects.ts";
import { defaultSpecs } from "../../src/stack/manifests/default-policies.ts";

const LONG_LIVED = 10;
const JOINS_PER_PREVIEW = 2;
const APPS = ["web", "worker"];

/**
 * Ten long-lived namespaces and `previews` short-lived ones, each with the default policies and two Deployments.
 * A preview is joined to two long-lived namespaces the old way: an allow-from policy at each end, on a `name` label.
 */
export function oldWayCluster(previews: number): { metadata: object }[] {
  const target = (i: number) => `team-${i % LONG_LIVED}`;
  const joins = Array.from({ length: previews }, (_, i) =>
    Array.from({ length: JOINS_PER_PREVIEW }, (_, n) => [`pr-${i}`, target(i + n)] as const),
  ).flat();
  const names = [
    ...Array.from({ length: LONG_LIVED }, (_, i) => target(i)),
    ...Array.from({ length: previews }, (_, i) => `pr-${i}`),
  ];
  return [
    ...names.flatMap((name) => [
      { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { name } } },
      ...Object.entries(defaultSpecs("kubernetes")).map(([policyName, spec]) => policy(name, policyName, spec)),
      ...APPS.map((app) => deployment(name, app)),
    ]),
    ...joins.flatMap(([preview, team]) => [allowFrom(preview, team), allowFrom(team, preview)]),
  ];
}

/** How many pairs of different workloads can connect: within each namespace, and both ways across each join. */
export function openPairs(previews: number): number {
  const within = (LONG_LIVED + previews) * APPS.length * (APPS.length - 1);
  return within + previews * JOINS_PER_PREVIEW * 2 * APPS.length ** 2;
}

/** Writes the cluster as one multi-document YAML file in a new folder, and returns the folder. */
export function writeCluster(scratch: string, previews: number): string {
  const folder = join(scratch, String(previews));
  mkdirSync(folder);
  const documents = oldWayCluster(previews).map((object) => dump(object, { noRefs: true }));
  writeFileSync(join(folder, "cluster.yaml"), documents.join("---\n"));
  return folder;
}

function policy(namespace: string, name: string, spec: PolicySpec) {
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name, namespace }, spec };
}

function allowFrom(namespace: string, other: string) {
  return policy(namespace, `allow-from-${other}`, {
    podSelector: {},
    policyTypes: ["Ingress"],
    ingress: [{ from: [{ namespaceSelector: { matchLabels: { name: other } } }] }],
  });
}

function deployment(namespace: string, app: string) {
  const containers = [{ name: app, image: `example.com/${app}:1`, ports: [{ name: "http", containerPort: 8080 }] }];
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: app, namespace },
    spec: { selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec: { containers } } },
  };
}
