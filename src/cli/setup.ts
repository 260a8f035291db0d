import { loadConfig } from "../config/index.js";
import type { GlobalOptions } from "./commands/declare.js";
import { EXIT } from "./exit.js";
import { print, printJson, say } from "./output.js";

type Options = GlobalOptions & { json?: boolean };

const STATUS_WIDTH = 9;
const CHECK_WIDTH = 10;

export async function doctor(options: Options & { toolCall?: boolean }): Promise<number> {
  const { diagnose } = await import("../api/diagnose.js");
  const findings = [];
  for await (const finding of diagnose(await loadConfig(options), {
    model: options.model,
    toolCall: options.toolCall,
    notify: say,
  })) {
    findings.push(finding);
    if (options.json) continue;
    const { status, check, detail, fix } = finding;
    print(status.padEnd(STATUS_WIDTH) + check.padEnd(CHECK_WIDTH) + detail);
    if (fix) print(`${" ".repeat(STATUS_WIDTH + CHECK_WIDTH)}Fix: ${fix}`);
  }
  if (options.json) printJson(findings);
  return findings.some(({ status }) => status === "failed") ? EXIT.failed : EXIT.ok;
}

export async function adopt(options: Options): Promise<void> {
  const { adoptTemporal } = await import("../api/adopt.js");
  const adoption = await adoptTemporal({ config: options.config, dataDir: options.dataDir, notify: say });
  if (options.json) return printJson(adoption);
  print(`The store now belongs with ${adoption.temporal}.`);
  if (adoption.ended.length === 0) return;
  print(`These sessions had no workflow there: ${adoption.ended.join(", ")}.`);
  print("Continue them in that order, with: duet sessions retry ID");
}

export async function installTriggers(path: string | undefined, options: Options): Promise<number> {
  const { installWebhooks } = await import("../triggers/webhooks.js");
  const results = [];
  for await (const result of installWebhooks(await loadConfig(options), path?.replace(/^\/|\/$/g, ""))) {
    results.push(result);
    const remark = result.outcome === "failed" ? result.reason : result.reenabled && "it was disabled, and works again";
    if (!options.json) print(result.outcome.padEnd(STATUS_WIDTH) + result.project + (remark ? `: ${remark}` : ""));
  }
  if (options.json) printJson(results);
  return results.some(({ outcome }) => outcome === "failed") ? EXIT.failed : EXIT.ok;
}
