import type { Entry } from "../core/entries.js";
import type { Session } from "../core/session.js";
import { type Affected, type Call, type Reply, subagentReport, Transcript, type Visit } from "../core/transcript.js";
import type { LogEvent } from "../flow/types.js";
import { DELEGATE_TOOL } from "../tools/names.js";

/** One entry of GitLab's `ui_chat_log`. */
export interface ChatMessage {
  message_type: "agent" | "user" | "tool" | "request";
  message_sub_type: string | null;
  message_id: string;
  content: string;
  timestamp: string;
  status: "success" | "failure" | "pending" | null;
  tool_info: { name: string; args: Record<string, unknown>; tool_response?: string } | null;
  component_name: string | null;
  subsession_id: string | null;
  correlation_id: null;
  additional_context: null;
}

const MAX_RESPONSE_LENGTH = 4096;

type Fields = Pick<ChatMessage, "message_type" | "content"> & Partial<ChatMessage>;

/** The id of the reply that follows a number of others in a thread. The reply's draft has the same id. */
export function replyId(thread: string, replies: number): string {
  return `reply-${replies + 1}-${thread}`;
}

/** GitLab's chat log, derived from the journal. Give it a session's entries in order. */
export class ChatLog {
  readonly messages: ChatMessage[] = [];
  readonly #transcript = new Transcript();

  constructor(session: Pick<Session, "goal" | "goalIsDefault" | "createdAt" | "chatStyle">) {
    const first: Fields =
      session.chatStyle && !session.goalIsDefault
        ? { message_type: "user", content: session.goal }
        : { message_type: "tool", content: `Starting Flow: ${session.goal}` };
    this.messages.push(message({ ...first, message_id: "start" }, session.createdAt));
  }

  /** Returns the message that the entry added, if it added one. */
  add(entry: Entry): ChatMessage | undefined {
    const affected = this.#transcript.add(entry);
    const fields = fieldsOf(entry, affected);
    const added = fields && message({ message_id: `${entry.kind}-${entry.seq}`, ...fields }, entry.at, affected.visit);
    if (added) this.messages.push(added);
    return added;
  }

  /** The message for text that is still arriving. Only an agent that logs both its reasoning and its answer has one. */
  draft({ id, thread, text }: { id: string; thread: string; text: string }): ChatMessage | undefined {
    const visit = this.#transcript.latestVisit(thread);
    if (!logs(visit, "on_agent_final_answer") || !logs(visit, "on_agent_reasoning")) return undefined;
    return message({ message_type: "agent", content: text, message_id: id, status: null }, Date.now(), visit);
  }

  failure({ error, updatedAt }: Pick<Session, "error" | "updatedAt">): ChatMessage {
    return message(
      { message_type: "agent", content: error?.message ?? "", status: "failure", message_id: "failure" },
      updatedAt,
    );
  }
}

function fieldsOf(entry: Entry, { visit, reply, call }: Affected): Fields | undefined {
  const { type, chat } = visit?.entered ?? {};
  switch (entry.kind) {
    case "reply":
      return reply && replyFields(reply, visit);
    case "left":
      return visit && answerFields(entry, visit);
    case "delegated":
      return (
        call && {
          ...toolFields(call, { session_id: entry.subsession }),
          message_sub_type: "delegation",
          content: entry.to.label,
        }
      );
    case "result":
      return call && resultFields(entry, call, visit);
    case "request":
      if (call) return { ...toolFields(call), message_type: "request", message_sub_type: null, content: entry.text };
      return !chat && logs(visit, "on_user_input_prompt")
        ? { message_type: "request", message_sub_type: entry.type, content: entry.text, status: null }
        : undefined;
    case "answer": {
      const isHumanInput = type === "HumanInputComponent";
      const content = entry.text ?? (isHumanInput ? "Rejected." : undefined);
      if (entry.event === "approve" || content === undefined) return undefined;
      return { message_type: "user", content, status: isHumanInput ? null : "success" };
    }
    case "notice":
      return type === "DeterministicStepComponent" && logs(visit, "on_tool_execution_failed")
        ? { message_type: "tool", content: entry.message, status: "failure" }
        : undefined;
    case "compacted":
      return entry.summarized
        ? { message_type: "tool", message_sub_type: "compaction", content: "Summarised the earlier conversation." }
        : undefined;
    default:
      return undefined;
  }
}

function replyFields({ thread, index, text, calls }: Reply, visit: Visit | undefined): Fields | undefined {
  if (!text) return undefined;
  const said = { message_type: "agent", content: text, message_id: replyId(thread, index) } as const;
  if (visit?.entered.chat) return said;
  const reasons = visit?.entered.type === "OneOffComponent" ? calls.length === 0 : calls.length > 0;
  return reasons && logs(visit, "on_agent_reasoning") ? { ...said, message_sub_type: "reasoning" } : undefined;
}

function answerFields({ thread, seq, answer }: Entry<"left">, visit: Visit): Fields | undefined {
  const { entered, lastReply } = visit;
  if (answer === undefined || entered.type !== "AgentComponent" || !logs(visit, "on_agent_final_answer"))
    return undefined;
  // An answer in text takes its draft's id, and so replaces it. A structured answer comes from a call and had no draft.
  const message_id = lastReply?.calls.length === 0 ? replyId(thread, lastReply.index) : `answer-${seq}`;
  return { message_type: entered.logRole ?? "agent", content: answer, message_id };
}

function resultFields({ ok, text, code }: Entry<"result">, call: Call, visit: Visit | undefined): Fields | undefined {
  const { name, subagent } = call;
  const status = ok ? "success" : "failure";
  const response = ok ? text : undefined;
  if (subagent) {
    const subsession = subagent.entered.delegation?.subsession;
    return {
      ...toolFields(call, { prompt: undefined, session_id: subsession }, response),
      message_sub_type: "delegation_returns",
      status,
      content: subagentReport(subagent.left),
      subsession_id: String(subsession),
    };
  }
  const fields = { ...toolFields(call, {}, response), status } as const;
  if (name === DELEGATE_TOOL && code === "delegation_refused")
    return { ...fields, message_sub_type: "delegation_error", content: text };
  if (code === "final_answer" || !logs(visit, ok ? "on_tool_execution_success" : "on_tool_execution_failed"))
    return undefined;
  return { ...fields, content: ok ? `Used ${name}` : `${name} failed: ${clip(text)}` };
}

/** A chat logs every event. A component of a flow logs those in its `ui_log_events`. */
function logs(visit: Visit | undefined, event: LogEvent): boolean {
  return Boolean(visit?.entered.chat || visit?.entered.logEvents.includes(event));
}

function clip(text: string): string {
  return text.slice(0, MAX_RESPONSE_LENGTH).toWellFormed();
}

/** `changes` are applied to the call's arguments. An undefined value removes an argument. */
function toolFields({ id, name, args: given }: Call, changes: object = {}, response?: string): Fields {
  const all = Object.entries({ ...(typeof given === "object" && given), ...changes });
  const args = Object.fromEntries(all.filter(([, value]) => value !== undefined));
  const tool_info = { name, args, tool_response: response && clip(response) };
  return { message_type: "tool", message_sub_type: name, message_id: id, content: "", tool_info };
}

function message(fields: Fields, at: number, visit?: Visit): ChatMessage {
  const { component, delegation } = visit?.entered ?? {};
  return {
    message_sub_type: null,
    message_id: "",
    timestamp: new Date(at).toISOString(),
    status: "success",
    tool_info: null,
    component_name: component ?? null,
    subsession_id: delegation ? String(delegation.subsession) : null,
    correlation_id: null,
    additional_context: null,
    ...fields,
  };
}
