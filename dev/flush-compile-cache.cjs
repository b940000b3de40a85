// Node saves its compile cache when it exits, but Pulumi kills providers and policy packs. Without this, each run of a
// test would strip the types from their source and compile it anew.
setInterval(require("node:module").flushCompileCache, 500).unref();
