import { beforeAll } from "vitest";
import { runCli } from "../support/cli.js";
import { type Files, tempDir } from "../support/files.js";
import { agent, flow, yaml } from "../support/flows.js";
import { temporalEnv } from "../support/temporal.js";

/** Filled before the file's tests: a namespace of its own on the shared Temporal server. */
export function useTemporal() {
  const env: Record<string, string> = {};
  beforeAll(async () => void Object.assign(env, await temporalEnv()));
  return env;
}

/** A directory with these files, and the command run in it. */
export function workspace(files: Files, env: Record<string, string> = {}) {
  const cwd = tempDir(files);
  return { cwd, env, duet: (...args: string[]) => runCli(args, { cwd, env }) };
}

export const script = (agents: Record<string, unknown[]>) => yaml({ agents });
export const writes = (file_path: string, contents = "text\n") => ({
  create_file_with_contents: { file_path, contents },
});

export const PLAIN_FLOW = flow([agent("writer")]);
export const FILE_FLOW = flow([agent("writer", { toolset: ["create_file_with_contents"] })], {
  coding_environment: "full",
});
export const RUN = ["run", "flow.yml", "--goal", "Write it"];
export const SCRIPTED = ["--model", "script:script.yml"];
