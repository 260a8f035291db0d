import {
  type Client,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
} from "@temporalio/client";
import { ApplicationFailure } from "@temporalio/common";
import { parseRequestId } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError, relayed } from "../errors.js";
import type { Store } from "../store/index.js";
import type { ApprovalPayload, InputPayload } from "../workflows/payloads.js";
import { reconcile } from "./liveness.js";
import { workflowOf } from "./workflow.js";

const ANSWER_TIMEOUT_MS = 30_000;

/**
 * Sends an answer to the workflow of the session that asked, and resolves to the ids of the requests that it settled.
 * The caller has checked that the person may answer.
 */
export async function deliverAnswer(
  store: Store,
  temporal: Client,
  asker: Session,
  payload: InputPayload | ApprovalPayload,
): Promise<string[]> {
  const handle = workflowOf(temporal, asker);
  try {
    const settled = await temporal.withDeadline(Date.now() + ANSWER_TIMEOUT_MS, () =>
      handle.executeUpdate<string[], [unknown]>("text" in payload ? "sendInput" : "sendApproval", { args: [payload] }),
    );
    // The next turn does this too, but whoever answered should see the session running at once.
    await store.requests.close(
      asker,
      settled.map((requestId) => parseRequestId(requestId).seq),
    );
    return settled;
  } catch (error) {
    if (error instanceof WorkflowUpdateFailedError && error.cause instanceof ApplicationFailure) {
      const { type, message } = error.cause;
      const lostRace = type === "stale_request" && payload.batch;
      throw lostRace
        ? new DuetError("not_waiting", `Session ${asker.id} has just been answered.`)
        : new DuetError(relayed(type ?? "invalid_message"), message);
    }
    if (error instanceof WorkflowNotFoundError) {
      throw new DuetError(
        "not_waiting",
        `Session ${asker.id} has ${(await reconcile(store, temporal, asker)).status}.`,
      );
    }
    if (!(error instanceof WorkflowUpdateRPCTimeoutOrCancelledError)) throw error;
    throw new DuetError(
      "no_worker",
      `No worker took the answer to session ${asker.id} within ${ANSWER_TIMEOUT_MS / 1000} s. Start one, then look at the session.`,
    );
  }
}
