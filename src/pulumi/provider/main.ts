#!/usr/bin/env node
import { enableCompileCache } from "node:module";

// Pulumi starts the provider twice in a run, and only what is imported after this call is cached.
enableCompileCache();
await import("./server.ts");
