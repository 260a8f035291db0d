import { grants } from "../core/privileges.js";
import { DuetError } from "../errors.js";
import type { AgentDefinition, Flow, Step, ToolUse } from "../flow/types.js";
import { allPrograms, type Program } from "../sessions/program.js";
import { HANDLE_TOOLS } from "../tools/start-flow.js";
import type { Tool } from "../tools/tool.js";
import { clientTools } from "./connected-client.js";
import { dryTool } from "./dry-run.js";
import { replayedTool } from "./replay.js";
import type { Resources } from "./resources.js";
import type { SessionAccess } from "./session-access.js";

export interface OutsideTools {
  /** From MCP servers. */
  served: readonly Tool[];
  /** From the connected client, or from a flow test. */
  brought: readonly Tool[];
}

export type Toolbox = ReadonlyMap<string, { tool: Tool; options: ToolUse["options"] }>;

/** The tools that a component really gets. One that is unknown, denied or beyond the session's privileges is left out. */
export async function openToolbox(
  access: SessionAccess,
  resources: Pick<Resources, "outsideTools" | "intercept">,
  environment: Flow["environment"],
  toolset: readonly ToolUse[],
  included?: AgentDefinition,
): Promise<Toolbox> {
  const { session, services } = access;
  const names = toolset.map(({ name }) => name);
  const handles = names.includes("start_flow") ? HANDLE_TOOLS.map((name) => ({ name, options: {} })) : [];
  const { served, brought } = await resources.outsideTools(access, names, included);
  const outside = [...served, ...brought];
  // A chat gets every outside tool of the session; an ambient flow gets those that it names.
  const attached = outside.filter(
    ({ name }) => environment !== "ambient" || included?.mcpServers.some((server) => name.startsWith(`${server}_`)),
  );

  const toolbox = new Map<string, { tool: Tool; options: ToolUse["options"] }>();
  for (const { name, options } of [...attached.map(({ name }) => ({ name, options: {} })), ...handles, ...toolset]) {
    const tool = services.tools.find(name) ?? outside.find((candidate) => candidate.name === name);
    if (!tool) {
      // The checker has warned of other unknown tools already. It cannot check those of an included agent or an MCP
      // server.
      if (included || (served.length > 0 && serversIn(access, [name]).length > 0))
        await access.journal.warn(
          "unknown_tool",
          `${access.journal.visit.agent} runs without ${name}: Duet has no such tool.`,
        );
    } else if (services.config.tool_rules.get(name) === "deny") {
      await access.journal.warn(
        "tool_denied",
        `${access.journal.visit.agent} runs without ${name}: tool_rules denies it.`,
      );
    } else if (isGranted(session, tool)) {
      const intercepted = resources.intercept(tool);
      const gated = session.dryRun ? dryTool(access, tool, intercepted) : intercepted;
      toolbox.set(name, { tool: session.evaluation?.original ? replayedTool(access, gated) : gated, options });
    }
  }
  return toolbox;
}

/**
 * Throws if the session may not use a tool that some step needs. This is checked at the start, so that the flow does
 * not fail with half of its job done.
 */
export function checkStepTools({ session, services }: SessionAccess, program: Program): void {
  for (const component of allPrograms(program).flatMap(({ flow }) => [...flow.components.values()])) {
    if (component.type !== "DeterministicStepComponent") continue;
    const tool = services.tools.find(component.tool.name);
    if (tool && (services.config.tool_rules.get(tool.name) === "deny" || !isGranted(session, tool)))
      throw toolUnavailable(component);
  }
}

export function toolUnavailable({ name, tool }: Step): DuetError {
  return new DuetError("tool_unavailable", `${name} needs ${tool.name}, which this session may not use.`);
}

function isGranted({ privileges }: SessionAccess["session"], { privilege }: Tool): boolean {
  return !privilege || grants(privileges, privilege);
}

/** The tools that are not Duet's own: those of the MCP servers that a component names, and of a connected client. */
export async function outsideTools(
  access: SessionAccess,
  named: readonly string[],
  included?: AgentDefinition,
): Promise<OutsideTools> {
  return { served: await mcpTools(access, named, included), brought: clientTools(access) };
}

/** The MCP servers that these tool names belong to, judging by their prefixes. */
function serversIn({ services }: SessionAccess, names: readonly string[]): string[] {
  return [...services.config.mcp_servers.keys()].filter((server) =>
    names.some((name) => !services.tools.find(name) && name.startsWith(`${server}_`)),
  );
}

async function mcpTools(access: SessionAccess, named: readonly string[], included?: AgentDefinition): Promise<Tool[]> {
  const { config } = access.services;
  const servers = [...new Set([...(included?.mcpServers ?? []), ...serversIn(access, named)])];
  if (servers.length === 0 || !grants(access.session.privileges, "run_mcp_tools")) return [];
  if (!config.flags.mcp_client) {
    await access.journal.warn(
      "mcp_off",
      `${access.journal.visit.agent} runs without the tools of ${servers.join(", ")}: the flag mcp_client is off.`,
    );
    return [];
  }
  const request = {
    servers,
    only: included?.mcpTools ?? [],
    containerPath: access.session.container.path,
    signal: access.signal,
    isTaken: (name: string) => access.services.tools.find(name) !== undefined,
    isDenied: (name: string) => config.tool_rules.get(name) === "deny",
  };
  const { tools, notices } = await access.host.mcp.tools(request);
  for (const notice of notices) await access.journal.warn("mcp_server_dropped", notice);
  return tools;
}
