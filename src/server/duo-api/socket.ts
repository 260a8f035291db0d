import type { WebSocket } from "ws";
import { z } from "zod";
import type { Driver } from "../../client.js";
import { classify } from "../../error-codes.js";
import type { DuetError } from "../../errors.js";
import type { HttpContext } from "../context.js";
import { presentable } from "../failures.js";
import { check, invalid, parseObject } from "../params.js";
import { type CheckpointOptions, checkpoints } from "./checkpoints.js";
import { beginTurn, checkpointOptionsOf, clientOf, message, startFields } from "./start-request.js";

const CLOSE = { done: 1000, goingAway: 1001, failed: 1011, tryLater: 1013, invalid: 4400, denied: 4403 } as const;
const MAX_REASON_BYTES = 123;
const MAX_WAITING_MESSAGES = 4;
const PING_MS = 20_000;
const SILENCE_MS = 30_000;

const text = z.string().default("");
const startRequest = message(startFields);
const actionResponse = message({
  requestID: text,
  plainTextResponse: message({ response: text, error: text }).optional(),
  httpResponse: message({ body: text, error: text }).optional(),
});
const clientEvent = message({
  startRequest: z.unknown().optional(),
  actionResponse: actionResponse.optional(),
  stopWorkflow: message({ reason: text }).optional(),
});

/**
 * Runs one turn over a WebSocket. It takes a start request, and then sends checkpoints and tool calls until the turn
 * ends.
 */
export class SocketTurn {
  readonly #closed = new AbortController();
  #turn: { sessionId: number; driver: Driver } | undefined;
  /** Events are handled one at a time, so that a stop or a close never overtakes the start. */
  #handled: Promise<unknown> = Promise.resolve();
  #closedByServer = false;

  constructor(
    private readonly socket: WebSocket,
    private readonly caller: HttpContext["var"],
    private readonly namedSession: number | undefined,
  ) {}

  listen(): void {
    const { socket } = this;
    const pings = setInterval(() => socket.ping(), PING_MS).unref();
    const silence = setTimeout(() => socket.terminate(), SILENCE_MS).unref();
    socket.on("pong", () => silence.refresh());
    let waiting = 0;
    socket.on("message", (data) => {
      // While several messages wait to be handled, no more are read, so a client cannot pile them up in memory.
      if (++waiting === MAX_WAITING_MESSAGES) socket.pause();
      this.#enqueue(() =>
        this.#receive(String(data)).finally(() => {
          if (waiting-- === MAX_WAITING_MESSAGES) socket.resume();
        }),
      );
    });
    // After either of these events, `ws` closes the socket itself. The client confirms with a close frame, which must
    // not be taken as a request to stop the session.
    for (const event of ["error", "draining"]) {
      socket.on(event, () => {
        this.#closedByServer = true;
      });
    }
    socket.on("close", (code) => {
      clearInterval(pings);
      clearTimeout(silence);
      this.#closed.abort();
      const onPurpose = !this.#closedByServer && (code === CLOSE.done || code === CLOSE.goingAway);
      this.#enqueue(async () => {
        const driver = this.#turn?.driver;
        await (onPurpose ? driver?.abandon("Its client closed the connection.") : driver?.release());
      });
    });
  }

  #enqueue(work: () => Promise<void>): void {
    this.#handled = this.#handled.then(work).catch((error: unknown) => this.#fail(error));
  }

  async #receive(frame: string): Promise<void> {
    if (this.#closedByServer) return;
    const { startRequest, actionResponse, stopWorkflow } = check(clientEvent, parseObject(frame, "The message"));
    if (startRequest) return this.#start(startRequest);
    if (actionResponse) {
      const { requestID, plainTextResponse: plain, httpResponse: http } = actionResponse;
      const response = { text: plain?.response ?? http?.body ?? "", error: (plain ?? http)?.error };
      await this.#turn?.driver.respond(requestID, response);
    }
    if (stopWorkflow && this.#turn) {
      const reason = stopWorkflow.reason && `Its client stopped it: ${stopWorkflow.reason.slice(0, 200)}`;
      await this.caller.account.sessions.stop(this.#turn.sessionId, reason || undefined);
    }
  }

  async #start(given: unknown): Promise<void> {
    if (this.#turn) throw invalid("A connection carries one `startRequest`. Open another for the next turn.");
    const request = check(startRequest, given);
    this.#turn = await beginTurn(this.caller, this.namedSession, request, clientOf(given));
    const { driver } = this.#turn;
    Promise.all([this.#sendCheckpoints(driver, checkpointOptionsOf(request)), this.#sendCalls(driver)]).then(
      () => this.#close(CLOSE.done, ""),
      (error: unknown) => this.#fail(error),
    );
  }

  async #sendCheckpoints(driver: Driver, options: CheckpointOptions): Promise<void> {
    for await (const action of checkpoints(driver.updates(this.#closed.signal), options)) await this.#send(action);
  }

  async #sendCalls(driver: Driver): Promise<void> {
    for await (const { id, action } of driver.calls()) await this.#send({ requestID: id, ...action });
  }

  /** Waits until the frame is written, so that a slow client skips checkpoints instead of queueing them. */
  #send(action: object): Promise<unknown> {
    return new Promise((resolve) => this.socket.send(JSON.stringify(action), { binary: true }, resolve));
  }

  #fail(thrown: unknown): void {
    const error = presentable(thrown);
    this.#close(closeCodeOf(error), error.message);
  }

  #close(code: number, reason: string): void {
    if (this.socket.readyState !== this.socket.OPEN) return;
    this.#closedByServer = true;
    const fitting = new Uint8Array(MAX_REASON_BYTES);
    this.socket.close(code, Buffer.from(fitting.buffer, 0, new TextEncoder().encodeInto(reason, fitting).written));
  }
}

function closeCodeOf(error: DuetError): number {
  const status = classify(error.code).httpStatus;
  if (error.code === "turn_in_progress" || status === 429) return CLOSE.tryLater;
  if (status === 403 || status === 404) return CLOSE.denied;
  return status >= 500 ? CLOSE.failed : CLOSE.invalid;
}
