import { randomUUID } from "node:crypto";
import { batchesOf, ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import type { ClientCall, ClientResponse } from "../store/client-calls.js";
import type { OpenRequest } from "../store/requests.js";
import { driverLease } from "../turn/connected-client.js";
import type { Caller } from "./context.js";
import type { Update } from "./follow.js";
import { Sessions } from "./sessions.js";
import type { SessionView } from "./views.js";

const LEASE_MS = 15_000;
const POLL_MS = 1000;
/**
 * How long `abandon` waits for the session to pause. A client often disconnects as soon as it sees the answer, a moment
 * before the session's status changes.
 */
const PAUSE_GRACE_MS = 2000;
const LOST_RESULT = "The client that was sent this call left before it reported the result. Its outcome is unknown.";

/**
 * The requests that the next decision covers: the session's own oldest batch or, if it has none, its descendants'
 * oldest.
 */
export function nextBatch({ id, requests }: SessionView): OpenRequest[] {
  const batches = batchesOf(requests);
  return batches.find(([{ sessionId }]) => sessionId === id) ?? batches[0] ?? [];
}

/**
 * The connection that drives a session for one turn. It holds a lease in the store, so no other server can drive the
 * session meanwhile. If this server dies, the lease expires.
 */
export class Driver {
  readonly #sessions: Sessions;
  readonly #released = new AbortController();
  readonly #since = Date.now();
  readonly #renewal: NodeJS.Timeout;
  #lastChange: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly caller: Caller,
    private readonly session: Session,
    private readonly holder: string,
  ) {
    this.#sessions = new Sessions(caller);
    this.#renewal = setInterval(() => {
      this.#lastChange = caller.services.store.leases.take(driverLease(session.id), holder, LEASE_MS).catch(() => {});
    }, LEASE_MS / 3).unref();
  }

  static async take(caller: Caller, session: Session, executesTools: boolean): Promise<Driver> {
    const { leases, clientCalls } = caller.services.store;
    const holder = `${executesTools ? "client" : "stream"}:${randomUUID()}`;
    if (!(await leases.take(driverLease(session.id), holder, LEASE_MS))) {
      throw new DuetError("turn_in_progress", `Another connection is driving session ${session.id}.`);
    }
    // The previous client may have executed its unanswered calls, so they are answered as lost and not sent again.
    for (const { id } of await clientCalls.unanswered(session.id)) {
      await clientCalls.respond(session, id, { text: "", error: LOST_RESULT });
    }
    return new Driver(caller, session, holder);
  }

  /**
   * Yields the whole journal, and then each change until the turn ends. Only the last update has requests, which are
   * those that the next turn's decision will cover. The session is released before that update is yielded, because the
   * client may begin its next turn at once.
   */
  async *updates(signal: AbortSignal): AsyncGenerator<Update> {
    try {
      for await (const update of this.#sessions.follow(this.session.id, { signal })) {
        const requests = this.#unanswered(update.session);
        const isLast = requests.length > 0 || ENDED.includes(update.session.status);
        if (isLast) await this.#callsAnswered(signal).then(() => this.release());
        yield { ...update, session: { ...update.session, requests } };
        if (isLast) return;
      }
    } finally {
      await this.release();
    }
  }

  /** Yields each tool call that the client should execute, once, until the driver is released. */
  async *calls(): AsyncGenerator<ClientCall> {
    const { changes, clientCalls } = this.caller.services.store;
    const { signal } = this.#released;
    const watch = changes.watch(this.session.rootId);
    const sent = new Set<string>();
    try {
      for (; !signal.aborted; await watch.next(POLL_MS, signal)) {
        for (const call of await clientCalls.unanswered(this.session.id)) {
          if (!sent.has(call.id) && sent.add(call.id)) yield call;
        }
      }
    } finally {
      watch.close();
    }
  }

  /** Delivers the client's response to a call. Resolves to false if no call with this id awaits one. */
  respond(callId: string, response: ClientResponse): Promise<boolean> {
    return this.caller.services.store.clientCalls.respond(this.session, callId, response);
  }

  /** Gives up the lease, so that another connection can drive the session. The turn goes on. */
  async release(): Promise<void> {
    if (!this.#released.signal.aborted) {
      this.#released.abort();
      clearInterval(this.#renewal);
      const { leases } = this.caller.services.store;
      this.#lastChange = this.#lastChange.then(() => leases.release(driverLease(this.session.id), this.holder));
    }
    await this.#lastChange;
  }

  /**
   * Releases the session and stops it. It is left running if it is about to wait for a person, or if another connection
   * takes over.
   */
  async abandon(reason: string): Promise<void> {
    const { journal, leases } = this.caller.services.store;
    const { id } = this.session;
    const answers = await journal.read(id, { kinds: ["answer"] });
    const settled = new Set(answers.map(({ request }) => request));
    await this.release();
    const { requests } = await this.#sessions.wait(id, { signal: AbortSignal.timeout(PAUSE_GRACE_MS) });
    const hasAsked = (await journal.read(id, { kinds: ["request"] })).some(({ seq }) => !settled.has(seq));
    if (requests.length > 0 || hasAsked || (await leases.holder(driverLease(id)))) return;
    await this.#sessions.stop(id, reason);
  }

  /**
   * Waits until the client has answered every call. One subagent may ask a person while the client still executes
   * another subagent's call.
   */
  async #callsAnswered(signal: AbortSignal): Promise<void> {
    const { changes, clientCalls } = this.caller.services.store;
    const watch = changes.watch(this.session.rootId);
    try {
      while (!signal.aborted && (await clientCalls.unanswered(this.session.id)).length > 0)
        await watch.next(POLL_MS, signal);
    } finally {
      watch.close();
    }
  }

  #unanswered(session: SessionView): OpenRequest[] {
    const batch = nextBatch(session);
    const [first] = batch;
    if (!first) return [];
    // A flow that a chat started in an earlier turn may be waiting for an answer. That must not end the chat's present
    // turn.
    if (session.subject.type === "agent" && first.sessionId !== session.id && first.askedAt < this.#since) return [];
    return batch;
  }
}
