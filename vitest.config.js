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
      {
        test: { ...shared, name: "main", include: ["test/**/*.test.js"], exclude: ["test/{services,real-models}/**"] },
      },
      { test: { ...shared, name: "services", include: ["test/services/**/*.test.js"] } },
      // One model at a time uses every core, and writes a few tokens a second.
      {
        test: {
          ...shared,
          name: "models",
          include: ["test/real-models/*.test.js"],
          fileParallelism: false,
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
