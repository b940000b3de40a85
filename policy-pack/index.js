// Pulumi would compile a TypeScript entry with ts-node. Behind a JavaScript one, Node runs the TypeScript itself.
import { enableCompileCache } from "node:module";

// Compiling is most of what the pack costs at the start of a run, and only what is imported after this call is cached.
enableCompileCache();

// Pulumi loads this file with require, which allows no top-level await.
Promise.all([import("@pulumi/policy"), import("./policies.ts")]).then(
  ([{ PolicyPack }, { packPolicies }]) => new PolicyPack("nsjoin", { policies: packPolicies() }),
);
