import type { StartOptions } from "../client.js";
import { namingFile, readText } from "../config/yaml-file.js";
import type { ContextEnvelope } from "../flow/additional-context.js";
import { milliseconds } from "./settings.js";

/** The flags that `duet run` and `duet sessions start` share. */
export interface StartFlags {
  goal: string;
  context?: [category: string, value: string][];
  budgetTokens?: number;
  budgetModelCalls?: number;
  budgetTime?: string;
  dryRun?: boolean;
}

export async function readStartFlags(
  flags: StartFlags,
): Promise<Pick<StartOptions, "goal" | "context" | "budget" | "dryRun">> {
  const { goal, budgetTokens: tokens, budgetModelCalls: modelCalls, budgetTime: time } = flags;
  return {
    goal,
    dryRun: flags.dryRun,
    context: await Promise.all((flags.context ?? []).map(readContext)),
    budget: { tokens, modelCalls, seconds: time === undefined ? time : milliseconds("--budget-time", time) / 1000 },
  };
}

/** Whether the argument that names a flow is written as a file's path, and not as a catalog id or a reference. */
export function looksLikePath(flow: string): boolean {
  return /\.ya?ml$|^[./]|\/$/i.test(flow);
}

async function readContext([category, value]: [string, string]): Promise<ContextEnvelope> {
  const file = value.slice(1);
  return { category, content: value.startsWith("@") ? await namingFile(file, () => readText(file)) : value };
}
