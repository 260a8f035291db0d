import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { openTemporal } from "../../src/temporal/index.js";

declare module "vitest" {
  interface ProvidedContext {
    temporalAddress: string;
    scratchDir: string;
  }
}

/** Brings dist/ up to date and starts the one dev server that all test files share. */
export default async function setup(project: TestProject) {
  const build = () =>
    void execFileSync(process.execPath, ["scripts/build.js"], { cwd: project.config.root, stdio: "inherit" });
  build();
  project.onTestsRerun(build);

  const scratchDir = realpathSync(mkdtempSync(join(tmpdir(), "duet-test-")));
  const env = { ...process.env, TEMPORAL_ADDRESS: undefined };
  const temporal = await openTemporal({ env, dataDir: scratchDir, ephemeral: true, notify: console.warn });
  project.provide("temporalAddress", temporal.address);
  project.provide("scratchDir", scratchDir);

  return async () => {
    await temporal.release();
    rmSync(scratchDir, { recursive: true, force: true, maxRetries: 3 });
  };
}
