import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** The caller's own settings for Duet and Temporal are left out, so that a benchmark reaches only what it has set up. */
export const BARE_ENV = { PATH: process.env.PATH, HOME: process.env.HOME };

/** Runs the `duet` command, and resolves to what it printed. */
export async function duetCommand(...args: string[]): Promise<string> {
  return (await promisify(execFile)(process.execPath, [MAIN, ...args], { env: BARE_ENV })).stdout;
}
