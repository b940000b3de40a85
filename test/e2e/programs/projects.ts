import { Cluster, Namespace } from "../../../src/index.ts";

const cluster = new Cluster({ guard: true, projects: { shop: { role: "deploy" } } });
new Namespace("storefront", { cluster, lifetime: "long-lived", project: "shop" });
