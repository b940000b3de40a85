import { ConfigMap } from "@pulumi/kubernetes/core/v1/configMap.js";
import * as pulumi from "@pulumi/pulumi";
import { Gate, Join, Namespace } from "../../../src/index.ts";

// Someone's own program. With VARIANT set, every component has another name, and "moved" gives them another parent.
const variant = process.env.VARIANT ?? "first";
const parent = variant === "moved" ? new pulumi.ComponentResource("acme:index:Team", "team") : undefined;

const shop = new Namespace(`shop-${variant}`, { name: "shop", lifetime: "long-lived" }, { parent });
new Gate(`api-${variant}`, { namespace: shop, name: "api", pods: { app: "api" }, ports: [8080, "53/UDP"] });
const preview = new Namespace(`preview-${variant}`, { name: "preview", lifetime: "short-lived" }, { parent });
new Join(`join-${variant}`, { joiner: preview, to: shop, gate: "api", direction: "both" });

const { provider } = preview.cluster;
new ConfigMap("by-output", { metadata: { name: "by-output", namespace: preview.name } }, { provider });
new ConfigMap("by-option", { metadata: { name: "by-option", namespace: "shop" } }, { provider, dependsOn: shop });
