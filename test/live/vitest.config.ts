import { defineConfig } from "vitest/config";
import { base } from "../../vitest.config.js";

export default defineConfig({
  test: { ...base, include: ["test/live/*.test.ts"], testTimeout: 20 * 60_000 },
});
