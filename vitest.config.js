import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  setupFiles: ["test/support/environment.js"],
  // Tests use the built package as Node loads it.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    // Many tests mostly wait for a child process, so one worker for each core is not too many.
    maxWorkers: Math.min(availableParallelism(), 8),
    projects: [
      { test: { ...shared, name: "main", include: ["test/**/*.test.js"], exclude: ["test/services/**"] } },
      { test: { ...shared, name: "services", include: ["test/services/**/*.test.js"] } },
    ],
  },
});
