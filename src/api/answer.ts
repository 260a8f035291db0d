import { batchesOf } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { deliverAnswer } from "../sessions/answer.js";
import { workerLease } from "../sessions/presence.js";
import { rightToSend } from "../sessions/rights.js";
import type { OpenRequest } from "../store/requests.js";
import { type ApprovalPayload, type InputPayload, MAX_TEXT_LENGTH } from "../workflows/payloads.js";
import { type Caller, sessionFor } from "./context.js";
import { viewOf } from "./views.js";

export type InputAnswer = Pick<InputPayload, "text" | "requestId" | "batch">;
export type ApprovalAnswer = Pick<ApprovalPayload, "approved" | "message" | "requestId" | "batch" | "remember">;

/**
 * Stores an answer for the session's next turn, and resolves to the ids of the requests that it settled. An answer without
 * a request id is bound to the batch that is open now. If somebody else answers that batch first, this answer is
 * refused, and does not settle the next question by accident.
 */
export async function sendAnswer(caller: Caller, id: number, answer: InputAnswer | ApprovalAnswer): Promise<string[]> {
  const { store } = caller.services;
  checkReplyLength("text" in answer ? answer.text : answer.message);
  const { status, requests } = await viewOf(caller, await sessionFor(caller, id, "answer"));
  const request = addressed(requests, answer.requestId, `Session ${id} is ${status}, not waiting for an answer.`);
  const asker = await sessionFor(caller, request.sessionId, rightToSend(answer));
  await requireWorker(caller, asker);
  const payload = {
    ...answer,
    requestId: request.requestId,
    batch: answer.batch || answer.requestId === undefined,
    user: caller.user.username,
  };
  return deliverAnswer(store, caller.temporal, asker, payload);
}

export function checkReplyLength(text: string | null | undefined): void {
  if (text && text.length > MAX_TEXT_LENGTH)
    throw new DuetError("invalid_message", `A reply may have at most ${MAX_TEXT_LENGTH} characters.`);
}

/**
 * Refuses at once if the session has a task queue of its own, as under `duet run`, and its worker is gone. A server's
 * workers never serve such a queue, so nothing would act on the answer.
 */
async function requireWorker({ services, door }: Caller, { id, taskQueue }: Session): Promise<void> {
  if (!taskQueue || door === "cli" || door === "library") return;
  if (await services.store.leases.holder(workerLease(taskQueue))) return;
  throw new DuetError(
    "no_worker",
    `Session ${id} has a worker of its own, which is not running. On its machine, \`duet sessions show ${id}\` says how to answer.`,
  );
}

function addressed(open: readonly OpenRequest[], requestId: string | undefined, notWaiting: string): OpenRequest {
  const request = open.find((one) => requestId === undefined || one.requestId === requestId);
  if (!request)
    throw requestId === undefined
      ? new DuetError("not_waiting", notWaiting)
      : new DuetError("stale_request", `Request ${requestId} is not open.`);
  if (requestId === undefined && batchesOf(open).length > 1) {
    const ids = open.map((one) => one.requestId).join(", ");
    throw new DuetError("ambiguous_request", `Several agents are waiting. Name the request to answer: ${ids}.`);
  }
  return request;
}
