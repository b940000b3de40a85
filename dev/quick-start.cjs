// The end-to-end tests load this into each Node process of a Pulumi run, because most of a small run is their start.
const { createRequire, flushCompileCache } = require("node:module");

// Node saves its compile cache when it exits, but Pulumi kills providers and policy packs. Without this, each run of a
// test would strip the types from their source and compile it anew.
setInterval(flushCompileCache, 500).unref();

// Pulumi sets this flag in the program and not in a provider. V8 rejects code that was cached under other flags, so the
// two would keep replacing each other's entries.
require("node:v8").setFlagsFromString("--allow-natives-syntax");

// Pulumi takes a stack trace for each resource, and parsing its own source maps for them is a tenth of a program's time.
const [, script = ""] = process.argv;
if (script.includes("/@pulumi/pulumi/cmd/")) createRequire(script)("source-map-support").install = () => {};
