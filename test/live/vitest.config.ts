import { defineConfig } from "vitest/config";
import suite from "../../vitest.config.js";

export default defineConfig({
  test: { ...suite.test, include: ["test/live/*.test.ts"], exclude: [], testTimeout: 20 * 60_000 },
});
