import { readFileSync } from "node:fs";
import { ConfigMap } from "@pulumi/kubernetes/core/v1/configMap.js";
import { Provider } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import { Gate, Join, Namespace } from "nsjoin";

// Someone's own program. With VARIANT set, every component has another name, and "moved" gives them another parent.
const variant = process.env.VARIANT ?? "first";
const parent = variant === "moved" ? new pulumi.ComponentResource("acme:index:Team", "team") : undefined;

const shop = new Namespace(`shop-${variant}`, { name: "shop", lifetime: "long-lived", global: true }, { parent });
new Gate(`api-${variant}`, {
  namespace: shop,
  name: "api",
  pods: { app: "api" },
  ports: [process.env.PORT ?? 8080, "53/UDP"],
});
const preview = new Namespace(`preview-${variant}`, { name: "preview", profile: "preview" }, { parent });
new Join(`join-${variant}`, { joiner: preview, to: shop, gate: "api", direction: "both" });
const scratch = new Namespace("scratch", { profile: "preview" });
new Join("scratch", { joiner: scratch, to: "shop/api" });

const { provider } = preview.cluster;
const settings = new ConfigMap("by-output", { metadata: { name: "by-output", namespace: preview.name } }, { provider });
new ConfigMap("by-option", { metadata: { name: "by-option", namespace: "shop" } }, { provider, dependsOn: shop });

// The ID is unknown until the first up, so this stands for a cluster that the program creates.
const uid = settings.id.apply(() => settings.metadata.uid);
const kubeconfig = pulumi.secret(uid.apply(() => readFileSync(process.env.REMOTE_KUBECONFIG ?? "", "utf8")));
const providers = [new Provider("remote", { kubeconfig })];
const edge = new Namespace("edge", { profile: "preview", labels: { origin: uid } }, { providers, protect: true });
new Gate("edge", { namespace: edge, ports: [variant === "first" ? 80 : 443] });
if (variant === "first") new Gate("edge-old", { namespace: edge, name: "old" });
