import { z } from "zod";
import { anyObject, failure, texts } from "./fields.js";

const text = z.string();

export const privilegeList = z.object({
  all_privileges: z.array(z.object({ id: z.int(), name: text, description: text, default_enabled: z.boolean() })),
});

export const directAccess = z.object({
  gitlab_rails: z.object({ base_url: text, token: text, token_expires_at: z.iso.datetime() }),
  duo_workflow_service: z.object({
    base_url: text,
    token: text,
    token_expires_at: z.int().describe("Seconds since 1970."),
    headers: anyObject,
    secure: z.boolean(),
  }),
  workflow_metadata: z.object({ extended_logging: z.boolean(), is_team_member: z.boolean() }),
  server_capabilities: texts,
});

export const wireProject = z.object({
  id: z.int(),
  name: text,
  path: text,
  path_with_namespace: text,
  namespace: z.object({ id: z.int().nullable() }),
});

const resolvedItem = z.object({
  item_type: z.enum(["agent", "flow"]),
  item_id: text,
  version: text,
  name: text.optional(),
  description: text.optional(),
  definition_kind: z.literal("inline").optional(),
  definition: anyObject.optional(),
  error: failure.optional().describe("Why it is refused. It has no definition then."),
});

export const resolvedItems = z.object({
  schema_version: z.literal(1),
  item: resolvedItem.extend({ sub_items_skipped_reason: text.nullable(), sub_items: z.array(resolvedItem) }),
});

export const traceLine = z.looseObject({ channel: z.enum(["goal", "ui_chat_log", "plan.steps", "journal", "status"]) });

export const checkpointAction = z.object({
  requestID: text,
  newCheckpoint: z.object({
    status: text.describe("The session's status, in capitals."),
    goal: text,
    errors: texts,
    agent_context_usage: anyObject,
    checkpoint: text.describe('JSON text that holds {"channel_values": {"ui_chat_log": [], "plan": {"steps": []}}}.'),
  }),
});
