import { join } from "node:path";
import { repoRoot } from "./files.js";
import { type Outcome, type Running, type RunOptions, run, start } from "./processes.js";

export const duetMain = join(repoRoot, "dist/cli/main.js");

/** Node.js's arguments for the command. A process this short never earns back what the optimizing compiler costs. */
export const duetArgs = ["--no-opt", duetMain];

/** Runs the built `duet` command to its end. */
export function runCli(args: string[], options?: RunOptions): Promise<Outcome> {
  return run(process.execPath, [...duetArgs, ...args], options);
}

/** Starts the built `duet` command. It is killed when the test ends. */
export function spawnCli(args: string[], options?: RunOptions): Running {
  return start(process.execPath, [...duetArgs, ...args], options);
}
