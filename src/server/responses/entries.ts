import { z } from "zod";
import type { Entered, EntryBody, Notice, Request, Task } from "../../core/entries.js";
import type { ToolCall, Usage } from "../../core/model.js";
import type { Position } from "../../core/protocol.js";
import type { Created, FileChange, Source, ToolDetails, Withheld } from "../../core/tool-details.js";
import type { ContextEnvelope } from "../../flow/additional-context.js";
import { anyObject, type Fields, failure, texts, time } from "./fields.js";

const text = z.string();
const marker = z.literal(true).optional();
const callRef = text.describe("The `seq` of the reply that made the call, a dot, and the call's index in it.");

export const requestKind = z.enum(["input", "approval", "tool_approval"]);

export const position = z
  .object({ thread: text, visit: text, label: text } satisfies Fields<Position>)
  .meta({ id: "Position" });

export const usageFields = {
  inputTokens: z.int().describe("All the input, cached or not."),
  outputTokens: z.int().describe("All the output, reasoning included."),
  cachedInputTokens: z.int().optional(),
  cacheWriteTokens: z.int().optional(),
  reasoningTokens: z.int().optional(),
  cost: z.number().optional().describe("In US dollars. Absent when the model's prices are not known."),
} satisfies Fields<Usage>;

const usage = z.object(usageFields).meta({ id: "Usage" });

const created = z.object({
  type: z.enum(["merge_request", "issue", "epic", "work_item", "note", "branch", "commit"]),
  title: text,
  url: text.optional(),
} satisfies Fields<Created>);

const fileChange = z.object({
  path: text,
  action: z.enum(["create", "update", "delete", "move"]),
  previousPath: text.optional(),
  added: z.int(),
  removed: z.int(),
  diff: text.optional().describe("The hunks of a unified diff. Absent when either side is not text."),
  cut: marker.describe("`diff` holds only the start of the change."),
} satisfies Fields<FileChange>);

const withheld = z.object({
  summary: text,
  text: text.optional(),
  effects: anyObject.optional(),
} satisfies Fields<Withheld>);

const omitted = z.int().optional();

export const toolDetails = z
  .object({
    created: z.array(created).optional(),
    changes: z.array(fileChange).optional(),
    read: z.array(z.object({ path: text, confidential: z.boolean() } satisfies Fields<Source>)).optional(),
    withheld: z.array(withheld).optional().describe("What a dry run did not send."),
    replay: z.enum(["recorded", "live"]).optional(),
    omitted: z.object({ created: omitted, changes: omitted, read: omitted }).optional(),
  } satisfies Fields<ToolDetails>)
  .meta({ id: "ToolDetails" });

const toolCall = z.object({
  id: text,
  name: text,
  args: z.union([anyObject, text]).describe("The model's text, if that was not a JSON object."),
  providerData: anyObject.optional(),
} satisfies Fields<ToolCall>);

const delegation = z.object({
  supervisor: text,
  subsession: z.int(),
  ordinal: z.int(),
  task: text,
  concurrent: z.boolean(),
} satisfies Fields<Entered["delegation"]>);

const envelope = z.object({
  category: text,
  content: text,
  id: text.optional(),
  version: text.optional(),
} satisfies Fields<ContextEnvelope>);

const stored = {
  thread: text.describe("Empty for an entry that concerns every thread."),
  seq: z.int(),
  step: z.int().describe("The `seq` of the first of the entries that were appended together with this one."),
  at: time,
};

/** By kind of entry, a schema for each of the fields that are particular to it. */
type Body = { [One in EntryBody as One["kind"]]: Omit<Fields<One>, "kind"> };

function kind<Kind extends string, Shape extends z.ZodRawShape>(name: Kind, description: string, body: Shape) {
  return z.object({ kind: z.literal(name), ...stored, ...body }).describe(description);
}

export const entry = z
  .discriminatedUnion("kind", [
    kind("entered", "A visit to a component begins.", {
      visit: text,
      scope: texts,
      component: text,
      type: text,
      agent: text,
      logEvents: texts,
      logRole: z.literal("tool").optional(),
      itemId: z.int().optional(),
      chat: marker,
      returning: marker,
      delegation: delegation.optional(),
    } satisfies Body["entered"]),
    kind("left", "A visit has ended.", {
      visit: text,
      route: text.optional(),
      next: position.optional(),
      answer: text.optional(),
      error: failure.optional(),
    } satisfies Body["left"]),
    kind("message", "A message to the model.", {
      text,
      from: z.enum(["person", "engine", "supervisor"]),
    } satisfies Body["message"]),
    kind("reply", "A model's reply, or the call of a step.", {
      text,
      calls: z.array(toolCall),
      reasoning: z.array(z.object({ text, providerData: anyObject.optional() })).optional(),
      origin: anyObject.optional(),
      model: text.optional(),
      usage: usage.optional(),
      requestSize: z.number().optional(),
      ms: z.number().optional(),
      rejected: text.optional().describe("Why the model was asked again."),
    } satisfies Body["reply"]),
    kind("intent", "A write is about to be made.", { call: callRef } satisfies Body["intent"]),
    kind("result", "The outcome of a call.", {
      call: callRef,
      ok: z.boolean(),
      text,
      code: text.optional(),
      output: text.optional(),
      details: toolDetails.optional(),
      masked: marker,
      ms: z.number().optional(),
    } satisfies Body["result"]),
    kind("request", "A person is asked.", {
      type: requestKind,
      agent: text,
      text,
      tool: z.object({ call: callRef, name: text, args: anyObject } satisfies Fields<Request["tool"]>).optional(),
      preview: toolDetails.optional(),
    } satisfies Body["request"]),
    kind("answer", "A person has answered.", {
      request: z.int().describe("The `seq` of the request."),
      event: z.enum(["approve", "reject", "modify", "response"]),
      text: text.optional(),
      remember: z.boolean().optional(),
      by: text.optional().describe("Absent if the answer came straight through Temporal."),
    } satisfies Body["answer"]),
    kind("delegated", "A subagent is given a task.", {
      call: callRef,
      to: position,
      component: text,
      subsession: z.int(),
    } satisfies Body["delegated"]),
    kind("notice", "Something that people should know.", {
      code: text,
      message: text,
      refused: z
        .object({ model: text, window: z.number(), size: z.number() } satisfies Fields<Notice["refused"]>)
        .optional(),
    } satisfies Body["notice"]),
    kind("setup", "A worker begins or ends the project's setup.", {
      status: z.enum(["running", "finished", "failed"]),
      image: text.optional(),
      output: text.optional(),
      ms: z.number().optional(),
      made: texts.optional(),
      undone: texts.optional(),
    } satisfies Body["setup"]),
    kind("compacted", "A history is shortened.", {
      edit: z.array(z.object({ at: z.int(), remove: z.int(), insert: z.array(anyObject) })),
      summarized: z.boolean(),
      model: text.optional(),
      usage: usage.optional(),
    } satisfies Body["compacted"]),
    kind("reached", "The session has read something that decides who else may read the session.", {
      place: z.object({ kind: z.enum(["project", "group"]), ref: z.union([text, z.int()]) }).optional(),
      role: z.int().describe("The access level that it takes to read it there."),
    } satisfies Body["reached"]),
    kind("unfinished", "What had arrived of a reply when the session was stopped. No model is given it.", {
      text,
    } satisfies Body["unfinished"]),
    kind("retried", "The session goes on, after it had ended with this status and error.", {
      status: z.enum(["failed", "stopped"]),
      error: failure.optional(),
      by: text.optional(),
    } satisfies Body["retried"]),
    kind("context", "A component's outputs.", { scope: texts, writes: anyObject } satisfies Body["context"]),
    kind("additional_context", "Context that came with a reply.", {
      envelopes: z.array(envelope),
    } satisfies Body["additional_context"]),
    kind("flow_status", "The status that the flow's routers read.", { status: text } satisfies Body["flow_status"]),
    kind("plan", "The session's plan.", {
      tasks: z.array(z.object({ id: text, description: text, status: text } satisfies Fields<Task>)),
    } satisfies Body["plan"]),
    kind("remembered", "An approval also covers equal calls.", { fingerprint: text } satisfies Body["remembered"]),
    kind("workspace_agents", "The agents that the repository or the client defines.", {
      agents: z.array(anyObject),
    } satisfies Body["workspace_agents"]),
    kind("instructions", "The repository's instructions and skills.", {
      rules: text,
      skills: text,
    } satisfies Body["instructions"]),
  ])
  .meta({ id: "Entry" });
