import type { Client } from "@temporalio/client";
import { ApplicationFailure } from "@temporalio/common";
import { type Accepted, ANSWERED_SIGNAL, ENDED, parseRequestId } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError, relayed } from "../errors.js";
import type { Store } from "../store/index.js";
import type { ApprovalPayload, InputPayload } from "../workflows/payloads.js";
import { accepted, matchApproval, matchInput } from "../workflows/requests.js";
import { inTime } from "./deadline.js";
import { reconcile } from "./liveness.js";
import { unlessNotFound } from "./workflow.js";

const SEND_TIMEOUT_MS = 2000;
const ANSWERS_AT_ONCE = 200;

type Payload = (InputPayload | ApprovalPayload) & { requestId: string };

/**
 * Stores an answer, and resolves to the ids of the requests that it settled. The workflow of the session that asked is
 * told only those ids. The caller has checked that the person may answer.
 */
export async function deliverAnswer(
  store: Store,
  temporal: Client,
  asker: Session,
  payload: Payload,
): Promise<string[]> {
  // A terminated session's requests look open in the store until it is swept.
  const current = await reconcile(store, temporal, asker);
  if (ENDED.includes(current.status)) throw tooLate(current, payload);
  const answers = await match(store, asker, payload);
  if (!answers || !(await store.answers.accept(asker, answers)))
    throw tooLate(await store.sessions.get(asker.id), payload);
  const requestIds = answers.map(({ requestId }) => requestId);
  // The answer is safe in the store. If its workflow cannot be told now, `resendAnswers` tells it later.
  await tellWorkflow(store, temporal, asker.id, requestIds).catch(() => {});
  return requestIds;
}

/**
 * Tells a session's workflow that these requests have answers in the store. A workflow that has taken over the id
 * ignores this, because a request's id names its session.
 */
export async function tellWorkflow(
  store: Store,
  temporal: Client,
  sessionId: number,
  requestIds: readonly string[],
): Promise<void> {
  // The session is read after the answers were stored. A workflow that a later retry starts finds them by itself.
  const session = await store.sessions.get(sessionId);
  const handle = temporal.workflow.getHandle(session.workflowId);
  await inTime(temporal, SEND_TIMEOUT_MS, () => handle.signal(ANSWERED_SIGNAL, { requestIds })).catch(unlessNotFound);
  await store.answers.markSent(session, requestIds);
}

/**
 * Tells workflows of the answers that they have missed, because Temporal was away or the process that stored an answer
 * died. An answer that Temporal does not take is kept for the next call.
 */
export async function resendAnswers(store: Store, temporal: Client): Promise<void> {
  const missed = await store.answers.unsent(Date.now() - SEND_TIMEOUT_MS, ANSWERS_AT_ONCE);
  await Promise.allSettled(missed.map((id) => tellWorkflow(store, temporal, parseRequestId(id).sessionId, [id])));
}

/**
 * Makes one answer for each open request that the payload settles, by the same rules as the workflow. Resolves to
 * nothing if the request that it names has closed.
 */
async function match(store: Store, asker: Session, payload: Payload): Promise<Accepted[] | undefined> {
  const open = (await store.requests.list([asker.id])).map((request) => ({ ...request, summary: "" }));
  if (!open.some(({ requestId }) => requestId === payload.requestId)) return undefined;
  try {
    return accepted(("text" in payload ? matchInput : matchApproval)(payload, open));
  } catch (error) {
    if (!(error instanceof ApplicationFailure)) throw error;
    throw new DuetError(relayed(error.type ?? "invalid_message"), error.message);
  }
}

function tooLate({ id, status }: Session, { batch, requestId }: Payload): DuetError {
  if (ENDED.includes(status)) return new DuetError("not_waiting", `Session ${id} has ${status}.`);
  return batch
    ? new DuetError("not_waiting", `Session ${id} has just been answered.`)
    : new DuetError("stale_request", `Request ${requestId} is not open.`);
}
