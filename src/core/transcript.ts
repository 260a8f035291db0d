import { type CallRef, type Entry, type Left, SHARED, type Task } from "./entries.js";
import type { ToolCall } from "./model.js";

/** One visit to a component, or one task of a subagent. */
export interface Visit {
  entered: Entry<"entered">;
  /** The agent's name, after the sub-flows that it is inside. From an agent's second subsession on, it has a number. */
  name: string;
  /** What happened, in order. Tool calls are inside their replies, and requests to approve them inside the calls. */
  events: (Reply | Request | Retry | Entry<"notice" | "compacted" | "setup" | "unfinished">)[];
  lastReply?: Reply;
  /** Absent until the visit has ended. */
  left?: Entry<"left">;
}

export interface Reply extends Omit<Entry<"reply">, "calls"> {
  /** How many replies its thread had before it. */
  index: number;
  calls: Call[];
}

/** A tool call, and all that has become of it so far. */
export interface Call extends ToolCall {
  kind: "call";
  ref: CallRef;
  agent: string;
  /** `pending` until there is a result, and then `ok`, the code of a failure, or `final_answer` for a structured answer. */
  outcome: string;
  /** Whether it passed its checks and its approval, so that its tool was run. A read that is still running has not. */
  started: boolean;
  request?: Request;
  /** The subagent's visit, if the call delegated a task. */
  subagent?: Visit;
  result?: Entry<"result">;
}

/** A question to a person, or a request to approve a call. */
export interface Request extends Entry<"request"> {
  /** Its text is what the agent has just said, as in a chat. */
  repeatsReply: boolean;
  answer?: Entry<"answer">;
}

/** The point at which a failed or stopped session went on. */
export interface Retry extends Entry<"retried"> {
  /** The writes that had begun and had no result when the session ended. */
  interrupted: Call[];
}

/** The parts of a transcript that one entry added to. */
export interface Affected {
  visit?: Visit;
  reply?: Reply;
  call?: Call;
  request?: Request;
  retry?: Retry;
}

/**
 * A session's journal with everything paired up: calls with their results, requests with their answers, and
 * delegations with their subagents. The terminal, the web pages, the chat log and flow tests all render this.
 */
export class Transcript {
  /** The flow's own visits. A subagent's visit is reached through the call that delegated to it. */
  readonly visits: Visit[] = [];
  /** These four lists cover the subagents too, and are in the order of the journal. */
  readonly replies: Reply[] = [];
  readonly calls: Call[] = [];
  readonly requests: Request[] = [];
  readonly notices: Entry<"notice">[] = [];
  readonly retries: Retry[] = [];
  /** Each run of the project's setup, in its latest state. */
  readonly setups: Entry<"setup">[] = [];
  plan: readonly Task[] = [];
  /** The `seq` of the last entry, which is the `after` for following the session from here. */
  seen = 0;

  readonly #threads = new Map<string, { visit: Visit; replies: number }>();
  readonly #calls = new Map<string, Call>();
  readonly #requests = new Map<number, Request>();

  constructor(entries: Iterable<Entry> = []) {
    for (const entry of entries) this.add(entry);
  }

  /** The visits that have not ended, including those of subagents. */
  get openVisits(): Visit[] {
    return [...this.#threads.values()].flatMap(({ visit }) => (visit.left ? [] : [visit]));
  }

  /** The writes that have begun and have no result. If the session has ended, they may or may not have happened. */
  get writesUnderWay(): Call[] {
    return this.openVisits.flatMap(pendingCalls).filter(({ started }) => started);
  }

  latestVisit(thread: string): Visit | undefined {
    return this.#threads.get(thread)?.visit;
  }

  /** Takes the journal's next entry. Earlier visits, calls and requests are updated in place. */
  add(entry: Entry): Affected {
    this.seen = entry.seq;
    const visit = this.latestVisit(entry.thread);
    switch (entry.kind) {
      case "entered":
        return { visit: this.#enter(entry) };
      case "reply":
        return { visit, reply: this.#reply(entry) };
      case "intent":
        return { visit, call: this.#update(entry.call, { started: true }) };
      case "delegated":
        return { visit, call: this.#calls.get(entry.call) };
      case "result": {
        const outcome = entry.ok && entry.code !== "final_answer" ? "ok" : (entry.code ?? "failed");
        return { visit, call: this.#update(entry.call, { result: entry, outcome, started: entry.ms !== undefined }) };
      }
      case "request": {
        const request: Request = { ...entry, repeatsReply: repeatsReply(visit, entry.text) };
        this.requests.push(request);
        this.#requests.set(entry.seq, request);
        if (!entry.tool) visit?.events.push(request);
        return { visit, request, call: entry.tool && this.#update(entry.tool.call, { request }) };
      }
      case "answer": {
        const request = this.#requests.get(entry.request);
        if (request) request.answer = entry;
        return { visit, request };
      }
      case "notice":
        this.notices.push(entry);
        // A notice about the whole session is shown at the point that the flow had reached.
        (entry.thread === SHARED ? this.visits.at(-1) : visit)?.events.push(entry);
        break;
      case "retried": {
        const retry: Retry = { ...entry, interrupted: this.writesUnderWay };
        this.retries.push(retry);
        this.visits.at(-1)?.events.push(retry);
        return { retry };
      }
      case "setup":
        this.#setUp(entry);
        break;
      case "compacted":
      case "unfinished":
        visit?.events.push(entry);
        break;
      case "plan":
        this.plan = entry.tasks;
        break;
      case "left":
        if (visit) visit.left = entry;
    }
    return { visit };
  }

  #enter(entered: Entry<"entered">): Visit {
    const { thread, scope, agent, delegation } = entered;
    const ordinal = delegation?.ordinal ?? 1;
    const name = `${[...scope, agent].join(" › ")}${ordinal > 1 ? ` #${ordinal}` : ""}`;
    const visit: Visit = { entered, name, events: [] };
    this.#threads.set(thread, { visit, replies: this.#threads.get(thread)?.replies ?? 0 });
    // A subagent's visit has the id of the call that delegated to it.
    if (delegation) this.#update(entered.visit, { subagent: visit });
    else this.visits.push(visit);
    return visit;
  }

  #reply(entry: Entry<"reply">): Reply {
    const thread = this.#threads.get(entry.thread);
    const agent = thread?.visit.entered.agent ?? entry.thread;
    const calls = entry.calls.map(
      (call, index): Call => ({
        ...call,
        kind: "call",
        ref: `${entry.seq}.${index}`,
        agent,
        outcome: "pending",
        started: false,
      }),
    );
    const reply: Reply = { ...entry, index: thread ? thread.replies++ : 0, calls };
    this.replies.push(reply);
    for (const call of calls) {
      this.calls.push(call);
      this.#calls.set(call.ref, call);
    }
    if (thread) thread.visit.lastReply = reply;
    thread?.visit.events.push(reply);
    return reply;
  }

  #setUp(entry: Entry<"setup">): void {
    const latest = this.setups.at(-1);
    // A setup that a lost worker left running is taken over by the next one.
    if (latest?.status === "running") return void Object.assign(latest, entry);
    const setup = { ...entry };
    const { events = [] } = this.visits.at(-1) ?? {};
    // It is shown ahead of the reply whose command has to wait for it.
    events.splice(events.at(-1)?.kind === "reply" ? -1 : events.length, 0, setup);
    this.setups.push(setup);
  }

  #update(ref: string, changes: Partial<Call>): Call | undefined {
    const call = this.#calls.get(ref);
    return call && Object.assign(call, changes);
  }
}

/** Whether a question or an answer says only what the visit's last reply said, so that a reader needs to see it once. */
export function repeatsReply(visit: Visit | undefined, text: string): boolean {
  const reply = visit?.lastReply;
  return reply !== undefined && !reply.rejected && reply.text.trim() === text.trim();
}

/** The calls of a visit's last reply that have no result yet. */
export function pendingCalls({ lastReply }: Visit): Call[] {
  return lastReply?.calls.filter(({ result }) => !result) ?? [];
}

/** The task that a call of `delegate_task` gave its subagent. */
export function taskOf({ args }: Call): string {
  return typeof args === "object" ? String(args.prompt) : args;
}

/** What a supervisor is told about its subagent's visit: the answer, or else why there is none. */
export function subagentReport(left: Left | undefined): string {
  return left?.answer || (left?.error?.message ?? "The subagent gave no answer.");
}
