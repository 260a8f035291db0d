import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import type { ConnectOptions } from "../client.js";
import type { Config } from "../config/index.js";
import { splitName } from "../config/model.js";
import { duration } from "../config/values.js";
import type { Model } from "../core/model.js";
import { DuetError } from "../errors.js";
import { chooseModel } from "../models/choose.js";
import { openModel } from "../models/index.js";
import type { GlobalOptions } from "./commands/declare.js";
import { say } from "./output.js";

export function connectOptions({ config, dataDir }: GlobalOptions): ConnectOptions {
  return { config, dataDir, door: "cli", notify: say };
}

/** Opens the model that a worker would use. That checks its setting and its key, and sends nothing. */
export function checkModel(config: Config, given: string | undefined): Promise<Model> {
  const { setting, baseDir } = chooseModel(config, given);
  return openModel(setting, { env: config.env, baseDir });
}

/**
 * Makes a script's path absolute. The model is saved on the session, and a later command may run in another directory.
 */
export function absoluteModel(model: string | undefined): string | undefined {
  const named = model ? splitName(model) : undefined;
  return named?.provider === "script" ? `script:${resolve(named.model)}` : model || undefined;
}

/**
 * Makes up a task queue for a session that works in a person's directory, so that only that person's worker runs its
 * turns.
 */
export function privateQueue(): string {
  return `duet-run-${randomBytes(6).toString("hex")}`;
}

export function milliseconds(flag: string, text: string): number {
  const parsed = duration.safeParse(text);
  if (parsed.success) return parsed.data;
  throw new DuetError("usage", `${flag} ${parsed.error.issues[0]?.message}, not "${text}".`);
}
