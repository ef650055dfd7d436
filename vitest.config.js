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
    projects: [
      { test: { ...shared, name: "main", include: ["test/**/*.test.js"], exclude: ["test/services/**"] } },
      { test: { ...shared, name: "services", include: ["test/services/**/*.test.js"] } },
    ],
  },
});
