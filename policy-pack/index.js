// Pulumi would compile a TypeScript entry with ts-node. Behind a JavaScript one, Node runs the TypeScript itself.
import { enableCompileCache, flushCompileCache } from "node:module";

// Compiling is most of what the pack costs at the start of a run, and only what is imported after this call is cached.
enableCompileCache();

// Pulumi loads this file with require, which allows no top-level await.
Promise.all([import("@pulumi/policy"), import("./policies.ts")]).then(([{ PolicyPack }, { packPolicies }]) => {
  // Pulumi kills the pack when the run ends, so the cache would never be saved on exit.
  flushCompileCache();
  new PolicyPack("nsjoin", { policies: packPolicies() });
});
