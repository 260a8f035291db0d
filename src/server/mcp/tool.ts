import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Account, Duet, OpenRequest, SessionView } from "../../client.js";
import { classify } from "../../error-codes.js";
import { presentable } from "../failures.js";
import { check } from "../params.js";

/** The sender of one MCP request. */
export interface McpCaller {
  account: Account;
  installation: Pick<Duet, "config" | "hasWorker" | "mcpRecords">;
  /** Call it before starting a session. It throws when the caller has started too many. */
  countStart(): Promise<void>;
  /** Aborts when nobody is listening for the answer any more. */
  signal: AbortSignal;
  /** Is told of each request's work as it begins, so that the process can wait for it before it exits. */
  onWork?(work: Promise<unknown>): void;
}

export interface McpCall extends McpCaller {
  /** Puts a request to the person at the client, if it can show forms. Resolves to the client's response, if any. */
  ask?: (request: OpenRequest) => Promise<unknown>;
  /** Responses to earlier forms that came with this call, under the ids of their requests. */
  responses?: Record<string, unknown>;
}

/** One declaration validates a tool's arguments and describes them to clients. */
export type McpTool<Input = unknown> = Required<Pick<Tool, "name" | "title" | "description">> & {
  input: z.ZodType<Input>;
} & (
    | { read(input: Input, call: McpCall): Promise<CallToolResult> }
    /** Starts a turn, which the client may follow as a task. */
    | { begin(input: Input, call: McpCall): Promise<SessionView> }
  );

export function mcpTool<Input>(declaration: McpTool<Input>): McpTool {
  return declaration;
}

export function listing({ name, title, description, input, ...behaviour }: McpTool): Tool {
  const { $schema: _, ...schema } = z.toJSONSchema(input, { io: "input" });
  const shared = { name, title, description, inputSchema: schema as Tool["inputSchema"] };
  return "read" in behaviour
    ? { ...shared, annotations: { readOnlyHint: true, idempotentHint: true } }
    : {
        ...shared,
        annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
        execution: { taskSupport: "optional" },
      };
}

/** Validates a tool's arguments. Empty strings are dropped first, because models fill unused arguments with them. */
export function argumentsFor({ input }: McpTool, given: Record<string, unknown> = {}): unknown {
  return check(input, Object.fromEntries(Object.entries(given).filter(([, value]) => value !== "")));
}

export function success(data: Record<string, unknown>, text = JSON.stringify(data)): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent: data, isError: false };
}

/** Turns an error into a tool's result. Its `status` is the HTTP status that the REST API gives for the same error. */
export function failure(thrown: unknown): CallToolResult {
  const error = presentable(thrown);
  const { code, message } = error;
  return { ...success({ error: { code, status: classify(code).httpStatus, message } }, message), isError: true };
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
