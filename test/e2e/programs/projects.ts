import { Cluster, Namespace } from "nsjoin";

const cluster = new Cluster({ guard: true, projects: { shop: { role: "deploy" } } });
new Namespace("storefront", { cluster, lifetime: "long-lived", project: "shop" });
