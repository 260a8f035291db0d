import { z } from "zod";
import type { Driver, TurnRequest } from "../../client.js";
import { contextList } from "../../flow/additional-context.js";
import { shortList } from "../../flow/short-list.js";
import type { HttpContext } from "../context.js";
import { check, id, invalid, parseObject, withoutNulls } from "../params.js";
import type { CheckpointOptions } from "./checkpoints.js";
import { referenceOf } from "./session.js";

const MAX_CLIENT_TOOLS = 512;

/** Makes the schema of a protobuf message in JSON, where unknown fields are ignored and null means absent. */
export const message = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  z.preprocess(withoutNulls, z.object(shape));

const text = z.string().default("");
const texts = shortList(z.string()).default([]);
const anything = z.record(z.string(), z.unknown());

const approval = message({
  approval: message({ remember_approval: z.boolean().optional(), tool_name: text }).optional(),
  rejection: message({ message: text }).optional(),
}).refine((given) => !(given.approval && given.rejection), "cannot have both `approval` and `rejection`");

/** The fields of a start request that both `execute` and the WebSocket read. */
export const startFields = {
  workflowID: z.union([z.string(), z.int()]).optional(),
  goal: text.describe("The first message, or this turn's reply."),
  approval: approval.optional(),
  additional_context: contextList.default([]),
  clientCapabilities: texts.describe("With `incremental_streaming`, each checkpoint starts at the last message sent."),
  streaming: z.boolean().default(true).describe("Whether text is sent while it arrives."),
  resume_checkpoint_ts: z
    .unknown()
    .refine((given) => !given, "is not served. Fork the session instead")
    .optional(),
  workflowDefinition: text,
  flowConfig: anything.optional(),
  flowConfigId: text,
  flowConfigSchemaVersion: text,
  flowVersion: text,
};

/** A client can send only workspace agents here. Catalog agents are always resolved by the server. */
const catalogItems = message({
  catalog_items_v1: message({
    workspace_agents: shortList(message({ name: text, description: text, prompt: text, toolset: texts })).default([]),
  }),
});

const clientTool = message({
  name: z.string().min(1).max(128),
  description: text,
  inputSchema: text,
});

const clientFields = message({
  clientCapabilities: texts,
  mcpTools: shortList(clientTool, MAX_CLIENT_TOOLS).default([]),
  preapproved_tools: texts,
  catalog_items: catalogItems.optional(),
});

export type StartRequest = z.output<z.ZodObject<typeof startFields>>;

export function checkpointOptionsOf({ streaming, clientCapabilities }: StartRequest): CheckpointOptions {
  return { streaming, incremental: clientCapabilities.includes("incremental_streaming") };
}

/** What a WebSocket's `startRequest` says of the client itself. */
export function clientOf(startRequest: unknown): NonNullable<TurnRequest["client"]> {
  const { clientCapabilities, mcpTools, preapproved_tools, catalog_items } = check(clientFields, startRequest);
  return {
    capabilities: clientCapabilities,
    preApprovedTools: preapproved_tools,
    tools: mcpTools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      parameters: { ...parseObject(inputSchema || "{}", `The inputSchema of ${name}`), type: "object" },
    })),
    workspaceAgents: catalog_items?.catalog_items_v1.workspace_agents.map(({ name, description, prompt, toolset }) => ({
      source: "workspace",
      ...{ name, description, systemPrompt: prompt, tools: toolset, mcpServers: [], mcpTools: [] },
    })),
  };
}

/** Begins the turn. `named` is the session that the URL names, if it names one. */
export async function beginTurn(
  { account, countStart }: HttpContext["var"],
  named: number | undefined,
  request: StartRequest,
  client?: TurnRequest["client"],
): Promise<{ sessionId: number; driver: Driver }> {
  const sessionId = request.workflowID ? id.safeParse(request.workflowID).data : named;
  if (sessionId === undefined) throw invalid("`workflowID` must be the id of a session.");
  if (sessionId !== (named ?? sessionId)) throw invalid(`\`workflowID\` is ${sessionId}, but the URL names ${named}.`);
  const { subject } = await account.sessions.get(sessionId);
  const run = subject.from === "catalog" ? undefined : flowOf(request);
  const turn = { goal: request.goal, approval: decisionOf(request), context: request.additional_context, run, client };
  return { sessionId, driver: await account.driving.begin(sessionId, turn, countStart) };
}

function decisionOf({ approval: { approval, rejection } = {} }: StartRequest): TurnRequest["approval"] {
  if (approval) return { approved: true, remember: approval.remember_approval, tool: approval.tool_name };
  return rejection && { approved: false, message: rejection.message };
}

/**
 * The flow that a start request asks for. `flowVersion` is ignored, because Duet ships one version of each foundational
 * flow.
 */
function flowOf(request: StartRequest): TurnRequest["run"] {
  const { flowConfig, flowConfigId, flowConfigSchemaVersion: version, workflowDefinition } = request;
  if (!flowConfig && !flowConfigId) return workflowDefinition ? { item: referenceOf(workflowDefinition) } : undefined;
  if (flowConfig && flowConfigId) throw invalid("Send `flowConfig` or `flowConfigId`, not both.");
  if (!version) throw invalid("`flowConfigSchemaVersion` is missing.");
  return flowConfig ? { inline: JSON.stringify({ version, ...flowConfig }) } : { item: `${flowConfigId}/${version}` };
}
