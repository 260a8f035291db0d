import { join } from "node:path";
import { repoRoot } from "./files.js";
import { type Outcome, type Running, type RunOptions, run, start } from "./processes.js";

export const duetMain = join(repoRoot, "dist/cli/main.js");

/** Runs the built `duet` command to its end. */
export function runCli(args: string[], options?: RunOptions): Promise<Outcome> {
  return run(process.execPath, [duetMain, ...args], options);
}

/** Starts the built `duet` command. It is killed when the test ends. */
export function spawnCli(args: string[], options?: RunOptions): Running {
  return start(process.execPath, [duetMain, ...args], options);
}
