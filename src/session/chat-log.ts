import type { LogEvent } from "../flow/types.js";
import type { CallRef, Entry, Reply } from "../store/entries.js";
import type { Session, Subject } from "../store/session-types.js";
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

/** The id of a thread's next reply, which its draft shares. */
export function replyId(thread: string, replies: number): string {
  return `reply-${replies + 1}-${thread}`;
}

/** GitLab's chat log, derived from the journal. Give it a session's entries in order. */
export class ChatLog {
  readonly messages: ChatMessage[] = [];
  readonly #visits = new Map<string, Entry<"entered">>();
  readonly #replies = new Map<string, { count: number; last: Reply }>();
  readonly #subsessions = new Map<CallRef, number>();
  readonly #isChat: boolean;

  constructor(session: Pick<Session, "goal" | "createdAt" | "chatStyle"> & { subject: Pick<Subject, "type"> }) {
    this.#isChat = session.subject.type === "agent";
    const first: Fields =
      this.#isChat || session.chatStyle
        ? { message_type: "user", content: session.goal }
        : { message_type: "tool", content: `Starting Flow: ${session.goal}` };
    this.messages.push(message({ ...first, message_id: "start" }, session.createdAt));
  }

  add(entry: Entry): void {
    if (entry.kind === "entered") this.#visits.set(entry.thread, entry);
    const fields = this.#fields(entry);
    if (fields)
      this.messages.push(
        this.#authored(entry.thread, { message_id: `${entry.kind}-${entry.seq}`, ...fields }, entry.at),
      );
  }

  /** Text that is still arriving. Only an agent that logs both its reasoning and its answer streams. */
  draft({ id, thread, text }: { id: string; thread: string; text: string }): ChatMessage | undefined {
    if (!this.#logs(thread, "on_agent_final_answer") || !this.#logs(thread, "on_agent_reasoning")) return undefined;
    return this.#authored(thread, { message_type: "agent", content: text, message_id: id, status: null }, Date.now());
  }

  failure({ error, updatedAt }: Pick<Session, "error" | "updatedAt">): ChatMessage {
    return message(
      { message_type: "agent", content: error?.message ?? "", status: "failure", message_id: "failure" },
      updatedAt,
    );
  }

  #fields(entry: Entry): Fields | undefined {
    const { thread } = entry;
    const { count = 0, last } = this.#replies.get(thread) ?? {};
    const call = (ref: CallRef): Reply["calls"][number] | undefined => last?.calls[Number(ref.split(".")[1])];
    switch (entry.kind) {
      case "reply": {
        this.#replies.set(thread, { count: count + 1, last: entry });
        const said = { message_type: "agent", content: entry.text, message_id: replyId(thread, count) } as const;
        if (this.#isChat && entry.text) return said;
        const reasons =
          this.#visits.get(thread)?.type === "OneOffComponent" ? entry.calls.length === 0 : entry.calls.length > 0;
        return reasons && entry.text && this.#logs(thread, "on_agent_reasoning")
          ? { ...said, message_sub_type: "reasoning" }
          : undefined;
      }
      case "left": {
        const visit = this.#visits.get(thread);
        if (
          entry.answer === undefined ||
          visit?.type !== "AgentComponent" ||
          !this.#logs(thread, "on_agent_final_answer")
        )
          return undefined;
        const message_id = last?.calls.length ? `answer-${entry.seq}` : replyId(thread, count - 1);
        return { message_type: visit.logRole ?? "agent", content: entry.answer, message_id };
      }
      case "delegated": {
        this.#subsessions.set(entry.call, entry.subsession);
        const { id, args } = call(entry.call) ?? {};
        const shown = { ...argsOf(args), session_id: entry.subsession };
        return { ...toolFields(DELEGATE_TOOL, shown, id), message_sub_type: "delegation", content: entry.to.label };
      }
      case "result": {
        const { id, name = "", args } = call(entry.call) ?? {};
        const fields = toolFields(name, argsOf(args), id, entry.ok ? entry.text : undefined);
        const status = entry.ok ? "success" : "failure";
        if (name === DELEGATE_TOOL) {
          const subsession = this.#subsessions.get(entry.call);
          if (subsession === undefined)
            return { ...fields, status, message_sub_type: "delegation_error", content: entry.text };
          const content = /<(?:result|error)>\n {4}(.*)\n {2}<\//s.exec(entry.text)?.[1] ?? entry.text;
          return {
            ...fields,
            status,
            message_sub_type: "delegation_returns",
            content,
            subsession_id: String(subsession),
          };
        }
        if (
          entry.code === "final_answer" ||
          !this.#logs(thread, entry.ok ? "on_tool_execution_success" : "on_tool_execution_failed")
        )
          return undefined;
        return {
          ...fields,
          status,
          content: entry.ok ? `Used ${name}` : `${name} failed: ${entry.text.slice(0, MAX_RESPONSE_LENGTH)}`,
        };
      }
      case "request":
        if (entry.tool) {
          const fields = toolFields(entry.tool.name, entry.tool.args, call(entry.tool.call)?.id);
          return { ...fields, message_type: "request", message_sub_type: null, content: entry.text };
        }
        return !this.#isChat && this.#logs(thread, "on_user_input_prompt")
          ? { message_type: "request", message_sub_type: entry.type, content: entry.text, status: null }
          : undefined;
      case "answer": {
        const isHumanInput = this.#visits.get(thread)?.type === "HumanInputComponent";
        const content =
          entry.event === "approve" ? undefined : (entry.text ?? (isHumanInput ? "Rejected." : undefined));
        return content === undefined
          ? undefined
          : { message_type: "user", content, status: isHumanInput ? null : "success" };
      }
      case "compacted":
        return entry.summarized
          ? { message_type: "tool", message_sub_type: "compaction", content: "Summarised the earlier conversation." }
          : undefined;
      default:
        return undefined;
    }
  }

  #logs(thread: string, event: LogEvent): boolean {
    return this.#isChat || (this.#visits.get(thread)?.logEvents.includes(event) ?? false);
  }

  #authored(thread: string, fields: Fields, at: number): ChatMessage {
    const visit = this.#visits.get(thread);
    const subsession_id = visit?.delegation ? String(visit.delegation.subsession) : null;
    return message({ component_name: visit?.component ?? null, subsession_id, ...fields }, at);
  }
}

function argsOf(args: Reply["calls"][number]["args"] | undefined): Record<string, unknown> {
  return typeof args === "object" ? args : {};
}

function toolFields(name: string, args: Record<string, unknown>, id = "", response?: string): Fields {
  const tool_info = { name, args, tool_response: response?.slice(0, MAX_RESPONSE_LENGTH) };
  return { message_type: "tool", message_sub_type: name, message_id: id, content: "", tool_info };
}

function message(fields: Fields, at: number): ChatMessage {
  return {
    message_sub_type: null,
    message_id: "",
    timestamp: new Date(at).toISOString(),
    status: "success",
    tool_info: null,
    component_name: null,
    subsession_id: null,
    correlation_id: null,
    additional_context: null,
    ...fields,
  };
}
