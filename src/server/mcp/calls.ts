import { type CallToolResult, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { z } from "zod";
import { presentable } from "../failures.js";
import { listAgentsAndFlows, listSessions } from "./list-tools.js";
import { receipt } from "./report.js";
import { getSession, sendInput, startSession } from "./session-tools.js";
import { type TaskState, Tasks } from "./tasks.js";
import { argumentsFor, failure, listing, type McpCall, type McpTool } from "./tool.js";

const TOOLS = [startSession, getSession, sendInput, listAgentsAndFlows, listSessions];
const BY_NAME = new Map([...TOOLS.map((tool) => [tool.name, tool] as const), ["get_duo_workflow_status", getSession]]);

export const LISTED_TOOLS = TOOLS.map(listing);
/** Every name that a call may use, listed or not. */
export const TOOL_NAMES = [...BY_NAME.keys()];

export const toolCall = z.object({ name: z.string(), arguments: z.record(z.string(), z.unknown()).optional() });
export const taskReference = { params: z.object({ taskId: z.string() }) };

export type ToolCall = z.output<typeof toolCall>;

export async function callTool({ name, arguments: given }: ToolCall, call: McpCall): Promise<CallToolResult> {
  const tool = toolNamed(name);
  try {
    const input = argumentsFor(tool, given);
    return "read" in tool ? await tool.read(input, call) : await receipt(await tool.begin(input, call), call);
  } catch (error) {
    return failure(error);
  }
}

/** Calls a tool as a task. A tool that only reads cannot be one, so it is not called and there is no task. */
export async function callAsTask({ name, arguments: given }: ToolCall, call: McpCall): Promise<TaskState | undefined> {
  const tool = toolNamed(name);
  return "read" in tool ? undefined : new Tasks(call).start(async () => tool.begin(argumentsFor(tool, given), call));
}

/** Turns an error into one that a client may read. */
export function protocolError(error: unknown, signal: AbortSignal): ProtocolError {
  if (error instanceof ProtocolError) return error;
  const message = signal.aborted ? "The call was cut off." : presentable(error).message;
  return new ProtocolError(ProtocolErrorCode.InternalError, message);
}

function toolNamed(name: string): McpTool {
  const tool = BY_NAME.get(name);
  if (tool) return tool;
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool "${name}".`);
}
