import { parseConfig } from "../src/config/parse.ts";
import type { KubeObject } from "../src/kube/objects.ts";
import { stackModel } from "../src/model/stack.ts";
import { rancherManifests } from "../src/rancher/manifests.ts";

const stack = (config: Record<string, unknown>) =>
  stackModel(
    "nsjoin/sample",
    parseConfig(config, () => ({ file: "dev/crd-samples.ts" })),
  );

/** The objects that nsjoin makes of other systems' kinds. To have another kind checked, add objects of it here. */
export const SAMPLES: readonly KubeObject[] = [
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
