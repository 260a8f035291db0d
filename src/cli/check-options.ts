import { existsSync } from "node:fs";
import { readShippedPrompts } from "../catalog/files.js";
import type { CheckOptions } from "../flow/check.js";
import { toolSignatures } from "../tools/registry.js";

/** What the checker needs to know of this installation, and where its catalog is. */
export async function installation(
  configFile: string | undefined,
): Promise<{ options: CheckOptions; catalog?: string }> {
  const tools = toolSignatures();
  if (configFile === undefined && !existsSync("duet.yml")) return { options: { tools } };
  const { loadConfig } = await import("../config/index.js");
  const { prompts, mcp_servers: servers, catalog } = await loadConfig({ config: configFile });
  const shippedPrompts = prompts === undefined ? undefined : await readShippedPrompts(prompts);
  return { options: { tools, shippedPrompts, mcpServers: [...servers.keys()] }, catalog };
}
