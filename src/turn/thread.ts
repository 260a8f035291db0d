import type { CallRef, Entry } from "../core/entries.js";
import type { Message } from "../core/model.js";
import { withoutReasoning } from "../models/reasoning.js";
import type { Calibration } from "../models/window.js";
import { applyEdit } from "./history.js";

/** One reply, and what has become of each of its calls. */
export interface Exchange {
  reply: Entry<"reply">;
  intents: Map<CallRef, Entry<"intent">>;
  results: Map<CallRef, Entry<"result">>;
  delegations: Map<CallRef, Entry<"delegated">>;
  /** Whether a user message has come after the reply. */
  followed: boolean;
}

export function callRef(reply: Entry<"reply">, index: number): CallRef {
  return `${reply.seq}.${index}`;
}

export function isSettled({ reply, results }: Exchange): boolean {
  return results.size === reply.calls.length;
}

/**
 * One history with a model. It is built only from journal entries, so a new attempt at a turn sees the same state. Its
 * fields are public and hold plain data, because `readThread` saves them.
 */
export class Thread {
  history: readonly Message[] = [];
  visit: Entry<"entered"> | undefined;
  /** The latest reply of the current visit, with its results. */
  exchange: Exchange | undefined;
  /** The requests about the latest reply or, if the visit has no reply yet, those of the visit. */
  requests: Entry<"request">[] = [];
  /** The answers to those requests, by the request's `seq`. */
  readonly answers = new Map<number, Entry<"answer">>();
  readonly entered = new Map<string, Entry<"entered">>();
  readonly left = new Map<string, Entry<"left">>();
  readonly delegations: Entry<"delegated">[] = [];
  replies = 0;
  /** The cycles used so far. A new visit does not reset the count. Only a person's next message in a chat does. */
  cycles = 0;
  repliesInVisit = 0;
  /** Why each reply since the last accepted one was rejected. */
  rejections: string[] = [];
  /** Model calls that have failed since the last reply. */
  failedCalls = 0;
  /** When the thread turned to its model's fallback, unless that has failed since. */
  fellBackAt: number | undefined;
  /** What is known of each model's window, by the model's id. */
  readonly calibrations = new Map<string, Calibration>();
  lastTodoWrite: unknown;
  lastApproval: { requests: { id: string; name: string }[]; decision?: string } | undefined;

  apply(entry: Entry): void {
    const { exchange } = this;
    switch (entry.kind) {
      case "entered":
        this.visit = entry;
        this.entered.set(entry.visit, entry);
        this.exchange = undefined;
        this.#forgetRequests();
        this.repliesInVisit = 0;
        this.rejections = [];
        break;
      case "left":
        this.left.set(entry.visit, entry);
        break;
      case "message":
        this.#push({ role: "user", text: entry.text });
        if (exchange) exchange.followed = true;
        if (entry.from === "person" && this.visit?.chat) this.cycles = 0;
        break;
      case "reply":
        this.#addReply(entry);
        break;
      case "intent":
        exchange?.intents.set(entry.call, entry);
        break;
      case "delegated":
        exchange?.delegations.set(entry.call, entry);
        this.delegations.push(entry);
        break;
      case "result":
        exchange?.results.set(entry.call, entry);
        if (exchange && isSettled(exchange)) this.#addResults(exchange);
        break;
      case "request":
        this.requests.push(entry);
        if (entry.tool) this.lastApproval = { requests: this.#gatedCalls() };
        break;
      case "answer":
        this.answers.set(entry.request, entry);
        if (this.lastApproval && this.requests[0]?.tool) this.lastApproval.decision = entry.event;
        break;
      case "compacted":
        this.history = applyEdit(this.history, entry.edit);
        break;
      case "notice":
        this.#addNotice(entry);
        break;
    }
  }

  get unanswered(): Entry<"request">[] {
    return this.requests.filter(({ seq }) => !this.answers.has(seq));
  }

  #addReply(reply: Entry<"reply">): void {
    const { text, calls, reasoning, origin, rejected, model, usage, requestSize: size } = reply;
    this.#push({ role: "assistant", text, calls, reasoning, origin });
    if (model && usage && size) this.#learn(model, { latest: { size, tokens: usage.inputTokens } });
    this.exchange = { reply, intents: new Map(), results: new Map(), delegations: new Map(), followed: false };
    this.#forgetRequests();
    this.replies++;
    this.repliesInVisit++;
    this.failedCalls = 0;
    this.rejections = rejected ? [...this.rejections, rejected] : [];
    if (!rejected) this.cycles++;
    this.lastTodoWrite = calls.findLast(({ name }) => name === "todo_write")?.args ?? this.lastTodoWrite;
  }

  #forgetRequests(): void {
    this.requests = [];
    this.answers.clear();
  }

  #addNotice({ code, at, refused }: Entry<"notice">): void {
    if (refused) this.#learn(refused.model, { refused });
    if (code === "model_reasoning_refused")
      this.history = this.history.map((one) => (one.role === "assistant" ? withoutReasoning(one) : one));
    if (code === "model_fallback") this.fellBackAt = at;
    if (code === "model_retry" || code === "model_failed") this.fellBackAt = undefined;
    if (code === "model_retry") this.failedCalls++;
    if (code !== "model_failed") return;
    this.failedCalls = 0;
    // Whoever retries the session may have given the server a larger window, so its limit is found out afresh.
    for (const model of this.calibrations.keys()) this.#learn(model, { refused: undefined });
  }

  #learn(model: string, facts: Calibration): void {
    this.calibrations.set(model, { ...this.calibrations.get(model), ...facts });
  }

  /**
   * Adds a reply's results to the history in the order of its calls, whatever order they arrived in. Any text that a
   * person gave with a rejection follows them.
   */
  #addResults({ reply, results }: Exchange): void {
    reply.calls.forEach(({ id, name }, index) => {
      const result = results.get(callRef(reply, index));
      this.#push({ role: "tool", callId: id, tool: name, text: result?.text ?? "", ok: result?.ok ?? false });
    });
    const answers = this.requests.map(({ seq }) => this.answers.get(seq));
    const remarks = answers.flatMap((answer) => (answer?.event === "modify" && answer.text ? [answer.text] : []));
    for (const text of new Set(remarks)) this.#push({ role: "user", text });
  }

  #gatedCalls(): { id: string; name: string }[] {
    const { reply } = this.exchange ?? {};
    const gated = new Set(this.requests.map(({ tool }) => tool?.call));
    return (
      reply?.calls.flatMap(({ id, name }, index) => (gated.has(callRef(reply, index)) ? [{ id, name }] : [])) ?? []
    );
  }

  #push(message: Message): void {
    (this.history as Message[]).push(message);
  }
}
