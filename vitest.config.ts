import { availableParallelism } from "node:os";
import { defineConfig, type TestUserConfig } from "vitest/config";

/** These files change their process for good: they mock a module, hook the module loader or set Temporal's logger. */
const ALONE = [
  "test/models/settings.test.ts",
  "test/{sessions,triggers}/time.test.ts",
  "test/tools/plugins.test.ts",
  "test/upgrade/releases.test.ts",
  "test/workspace/network.test.ts",
];

/** These files drive browsers, build environments, kill processes or run long sessions. `npm run test:slow` runs them. */
const SLOW = [
  "test/cli/{serve,terminal}.test.ts",
  "test/flow-tests/{command,export}.test.ts",
  "test/hostile/tools.test.ts",
  "test/mcp/{conformance,transports,two-servers}.test.ts",
  "test/models/sessions.test.ts",
  "test/operations/*.test.ts",
  "test/repository/git.test.ts",
  "test/sessions/crash.test.ts",
  "test/temporal/dev-server.test.ts",
  "test/triggers/{commands,conversations,environment,recovery}.test.ts",
  "test/turn/continuing.test.ts",
  "test/web/*.test.ts",
  "test/workspace/{push,setup,snapshots}.test.ts",
];

/** What every run of vitest needs, the recordings and the tests on a live model too. */
export const base: TestUserConfig = {
  // No test may ask a cloud's metadata address for credentials.
  env: { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" },
  globalSetup: "test/support/global-setup.ts",
  setupFiles: "test/support/each-file.ts",
  // Even two cores have room for a third file, since much of a test's time is waiting.
  maxWorkers: Math.max(3, availableParallelism() - 1),
  // With more room for young objects, a worker spends less time collecting them.
  execArgv: ["--max-semi-space-size=64"],
  // Most tests wait on real processes. The limits catch a hang, also on a busy machine; they measure nothing.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 60_000, interval: 50 } },
};

const { globalSetup, ...project } = base;
/** A new process for each file would load and compile Duet anew, which costs more than most files' tests. */
const sharing = { ...project, isolate: false };

export default defineConfig({
  test: {
    globalSetup,
    projects: [
      { test: { ...project, name: "alone", include: ALONE } },
      {
        test: {
          ...sharing,
          name: "shared",
          include: ["test/**/*.test.ts"],
          exclude: ["test/live/**", "test/fixtures/**", ...ALONE, ...SLOW],
        },
      },
      { test: { ...sharing, name: "slow", include: SLOW } },
    ],
  },
});
