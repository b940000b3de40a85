import { hubManifests } from "../src/hub/manifests.ts";
import type { Policy } from "../src/hub/objects.ts";
import type { KubeObject } from "../src/kube/objects.ts";
import { parseConfig } from "../src/stack/config/parse.ts";
import { stackModel } from "../src/stack/config/stack-model.ts";
import { rancherManifests } from "../src/tenancy/rancher/manifests.ts";

const stack = (config: Record<string, unknown>) =>
  stackModel("nsjoin/sample", parseConfig(config, () => ({ file: "dev/crd-samples.ts" })).config);

const hub = { namespace: "policies", clusterSets: ["prod", "edge"] };
const onHub = [
  { hub },
  {
    hub: { ...hub, namespace: "n".repeat(50) },
    enforcement: {
      mode: "inform",
      placement: { matchLabels: { "cluster-version": "4.17.3" } },
      enforceOn: { matchExpressions: [{ key: "openshiftVersion", operator: "In", values: ["4.17.3"] }] },
    },
    guard: true,
    namespaces: {
      payments: { lifetime: "long-lived", gates: { default: {} }, annotations: { note: "{{ text }}" } },
      // Enough for a second Policy.
      ...Object.fromEntries(
        Array.from({ length: 200 }, (_, i) => [`pr-${i}`, { lifetime: "short-lived", joins: ["payments"] }]),
      ),
    },
  },
].flatMap((config) => hubManifests(stack(config), config.hub));

/** A Policy's schema accepts anything inside it, so what it delivers is checked as objects of its own. */
const delivered = onHub
  .filter((object): object is Policy => object.kind === "Policy")
  .flatMap(({ spec }) => spec["policy-templates"])
  .map(({ objectDefinition: it }) => ({ ...it, metadata: { ...it.metadata, namespace: "managed" } }));

/** The objects that nsjoin makes of other systems' kinds. To have another kind checked, add objects of it here. */
export const SAMPLES: readonly KubeObject[] = [
  ...onHub,
  ...delivered,
  ...rancherManifests(
    stack({
      rancher: { context: "rancher", clusterId: "c-m-abcde", url: "https://rancher.example.com" },
      projects: {
        probes: { role: "monitoring" },
        web: { role: "deploy" },
        ci: { role: "previews", namespaces: ["pr-*"] },
        checks: { role: "review" },
        ["a-long-name-".repeat(4).slice(0, 47)]: {
          role: [{ apiGroups: [""], resources: ["configmaps"], resourceNames: ["flags"], verbs: ["get"] }],
          subjects: [
            { kind: "User", name: "u-abcde" },
            { kind: "Group", name: "github_team://42" },
          ],
        },
      },
    }),
  ),
];
