// This runs for every test file. Other helpers are loaded once for all the files that share a process.
import { afterAll, vi } from "vitest";
import { killStartedByHooks } from "./processes.js";

afterAll(async () => {
  await killStartedByHooks();
  vi.unstubAllEnvs();
});
