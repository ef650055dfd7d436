import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  setupFiles: ["test/support/environment.js"],
  // Tests use the built package as Node loads it.
  server: { deps: { external: [/\/dist\//] } },
};

/** A few tests import from `src`. A thread cannot load TypeScript, so their SQLite writer is the built one. */
const builtWriter = {
  name: "built-writer",
  transform(code, id) {
    if (!id.endsWith("src/store/sqlite/thread/client.ts")) return undefined;
    return code.replace('"../sqlite-writer.js"', JSON.stringify(new URL("dist/sqlite-writer.js", import.meta.url)));
  },
};

export default defineConfig({
  test: {
    // Many tests mostly wait for a child process, so one worker for each core is not too many.
    maxWorkers: Math.min(availableParallelism(), 8),
    projects: [
      {
        plugins: [builtWriter],
        test: { ...shared, name: "main", include: ["test/**/*.test.js"], exclude: ["test/{services,real-models}/**"] },
      },
      { plugins: [builtWriter], test: { ...shared, name: "services", include: ["test/services/**/*.test.js"] } },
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
