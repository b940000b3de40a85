import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

export default defineConfig({
  test: {
    // End-to-end tests spend part of their time waiting for the namespace controller.
    maxWorkers: availableParallelism() + 1,
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/e2e/**", "test/packets/**", "test/cilium/**"],
          testTimeout: 2 * MINUTE,
          // Loading the source anew for each file would take longer than most files' tests.
          isolate: false,
          // Node runs the source by itself, and far faster than Vite's runner, which makes a getter of every import.
          experimental: { viteModuleRunner: false },
          setupFiles: ["test/restore-globals.ts"],
        },
      },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/build.ts",
          testTimeout: 15 * MINUTE,
          hookTimeout: 5 * MINUTE,
        },
      },
      {
        test: {
          name: "cilium",
          include: ["test/cilium/**/*.test.ts"],
          testTimeout: 60 * MINUTE,
          experimental: { viteModuleRunner: false },
        },
      },
      {
        test: {
          name: "packets",
          include: ["test/packets/**/*.test.ts"],
          globalSetup: "test/build.ts",
          testTimeout: 15 * MINUTE,
          hookTimeout: 10 * MINUTE,
        },
      },
    ],
  },
});
