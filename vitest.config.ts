import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/live/**", "test/fixtures/**"],
    globalSetup: "test/support/global-setup.ts",
    // Most tests wait on real processes. The limits catch a hang, also on a busy machine; they measure nothing.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
