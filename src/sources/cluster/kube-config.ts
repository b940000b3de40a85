import { createRequire, registerHooks } from "node:module";
import type * as library from "@kubernetes/client-node/dist/config.js";

/**
 * The Kubernetes client library's KubeConfig, without the thousand generated API modules that it imports for the sake
 * of two names. They would add over half a second to each process that Pulumi starts. This follows the library's inner
 * layout, which is why package.json pins its version.
 */

const require = createRequire(import.meta.url);

const hooks = registerHooks({
  resolve(specifier, context, next) {
    if (specifier !== "./gen/index.js" || !context.parentURL?.endsWith("/client-node/dist/config.js")) {
      return next(specifier, context);
    }
    const source = ["configuration", "servers"]
      .map((name) => `export * from ${JSON.stringify(new URL(`./gen/${name}.js`, context.parentURL))};`)
      .join("");
    return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
  },
});

export const { KubeConfig }: typeof library = require("@kubernetes/client-node/dist/config.js");

hooks.deregister();
