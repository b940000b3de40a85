// A user's own program, as it was written against the release.
import { ConfigMap } from "@pulumi/kubernetes/core/v1/configMap.js";
import { Cluster, Gate, Join, Namespace } from "./nsjoin.js";

const shop = new Namespace("shop", { lifetime: "long-lived" });
new Gate("api", { namespace: shop, name: "api", pods: { app: "api" }, ports: [8080, "53/UDP"] });
const preview = new Namespace("preview", { name: "shop-preview", lifetime: "short-lived" });
new Join("preview-to-shop", { joiner: preview, to: shop, gate: "api", direction: "both" });
new ConfigMap(
  "settings",
  { metadata: { name: "settings", namespace: preview.name } },
  { provider: preview.cluster.provider },
);

const cluster = new Cluster({ name: "second", context: "test", projects: { blog: { role: "deploy" } } });
new Namespace("blog", { cluster, lifetime: "long-lived", project: "blog" });
