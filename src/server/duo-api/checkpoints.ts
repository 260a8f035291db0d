import { setTimeout as sleep } from "node:timers/promises";
import {
  ChatLog,
  type ChatMessage,
  ENDED,
  type Entry,
  type OpenRequest,
  type SessionView,
  type Status,
  type Update,
} from "../../client.js";
import { statusWhileAsking } from "../../core/protocol.js";

const GAP_MS = 50;
/** A checkpoint that repeats the whole chat log grows with the session, so a larger one is followed by a longer wait. */
const BYTES_PER_SECOND = 256 * 1024;

export interface CheckpointOptions {
  /** A reply's text is sent while it is still arriving. */
  streaming: boolean;
  /** The client keeps the messages that it was sent, so each checkpoint starts at the last of those. */
  incremental: boolean;
}

/** Where a turn stands, as its client is shown it. */
interface View {
  session: SessionView;
  status: Status;
  messages: readonly ChatMessage[];
  plan: Entry<"plan">["tasks"];
}

/** Turns a driver's updates into GitLab's `newCheckpoint` actions. */
export async function* checkpoints(
  updates: AsyncIterable<Update>,
  { streaming, incremental }: CheckpointOptions,
): AsyncGenerator<object> {
  let sent: Partial<View> & Pick<View, "messages"> = { messages: [] };
  let dueAt = 0;
  // The checkpoint that ends the turn never waits.
  const delayOf = ({ status }: View): number => (status === "running" ? dueAt - Date.now() : 0);
  for await (const view of latest(viewsOf(updates, streaming), delayOf)) {
    const { session, status, messages, plan } = view;
    const changedAt = messages.findIndex((message, index) => message !== sent.messages[index]);
    if (changedAt < 0 && status === sent.status && plan === sent.plan) continue;

    const lastShared = Math.min(sent.messages.length, messages.length) - 1;
    const from = incremental ? Math.max(0, changedAt < 0 ? lastShared : Math.min(changedAt, lastShared)) : 0;
    const checkpoint = JSON.stringify({ channel_values: { ui_chat_log: messages.slice(from), plan: { steps: plan } } });
    const errors = session.status === "failed" && session.error ? [session.error.message] : [];
    sent = view;
    dueAt = Date.now() + (1000 * Buffer.byteLength(checkpoint + session.goal)) / BYTES_PER_SECOND;
    yield {
      requestID: "",
      newCheckpoint: { status: status.toUpperCase(), goal: session.goal, errors, agent_context_usage: {}, checkpoint },
    };
  }
}

async function* viewsOf(updates: AsyncIterable<Update>, streaming: boolean): AsyncGenerator<View> {
  let log: ClientLog | undefined;
  for await (const update of updates) {
    const { session } = update;
    log ??= new ClientLog(new ChatLog(session));
    const messages = log.after(streaming ? update : { ...update, drafts: [] });
    const hasEnded = ENDED.includes(session.status);
    const status = hasEnded ? session.status : statusWhileAsking(session.requests.map(({ kind }) => kind));
    yield { session, status, messages, plan: log.plan };
    if (status === "running") await sleep(GAP_MS);
  }
}

/** Yields each value after its delay, unless a newer one has arrived by then. */
async function* latest<Value>(source: AsyncGenerator<Value>, delayOf: (value: Value) => number): AsyncGenerator<Value> {
  try {
    for (let step = await source.next(); !step.done; ) {
      const delay = delayOf(step.value);
      const next = delay > 0 ? source.next() : undefined;
      const newer = next && (await Promise.race([next, sleep(delay, undefined, { ref: false })]));
      if (!newer || newer.done) yield step.value;
      step = await (next ?? source.next());
    }
  } finally {
    await source.return(undefined);
  }
}

/** The chat log as a client is shown it. A message that has not changed stays the same object. */
class ClientLog {
  plan: Entry<"plan">["tasks"] = [];
  readonly #drafts = new Map<string, ChatMessage>();

  constructor(private readonly log: ChatLog) {}

  after({ session, entries, drafts }: Update): ChatMessage[] {
    const { log } = this;
    for (const entry of entries) {
      if (entry.kind === "plan") this.plan = entry.tasks;
      if (entry.kind === "reply") this.#drafts.delete(entry.thread);
      // GitLab's clients assume that their decision covers every tool request in the log. So past requests are left
      // out, and the open ones are added below.
      if (entry.kind !== "request" || !entry.tool) log.add(entry);
    }
    for (const draft of drafts) {
      // When a model call is retried, its text starts again. The text already shown stays until the new text is longer
      // or differs from it.
      const message = this.#drafts.get(draft.thread)?.content.startsWith(draft.text) ? undefined : log.draft(draft);
      if (message) this.#drafts.set(draft.thread, message);
    }
    const asked = session.requests.filter(({ tool, sessionId }) => tool || sessionId !== session.id);
    const arriving = ENDED.includes(session.status) ? [] : this.#drafts.values();
    const failure = session.status === "failed" ? [log.failure(session)] : [];
    return [...log.messages, ...arriving, ...asked.map(requestMessage), ...failure];
  }
}

function requestMessage({ requestId, kind, text, tool, agent, askedAt }: OpenRequest): ChatMessage {
  return {
    message_type: "request",
    message_sub_type: tool ? null : kind,
    message_id: `request-${requestId}`,
    content: text,
    timestamp: new Date(askedAt).toISOString(),
    status: "success",
    tool_info: tool ?? null,
    component_name: agent,
    subsession_id: null,
    correlation_id: null,
    additional_context: null,
  };
}
