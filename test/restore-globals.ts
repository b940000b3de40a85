import { afterAll, vi } from "vitest";

// Unit test files share a process, so each must leave the environment as it found it.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
