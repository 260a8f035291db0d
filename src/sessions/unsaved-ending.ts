import { type Client, WorkflowFailedError } from "@temporalio/client";
import { ApplicationFailure, CancelledFailure, TimeoutFailure } from "@temporalio/common";
import { ENDED, type Ending } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import type { Store } from "../store/index.js";
import { inTime } from "./deadline.js";
import { isHome } from "./temporal-home.js";
import { isRunning, latestRun, unlessNotFound } from "./workflow.js";

const LOOK_TIMEOUT_MS = 3000;
const LAUNCH_MS = 60_000;

const NEVER_STARTED: Ending = {
  status: "failed",
  error: { code: "never_started", message: "The process that admitted the session ended before it could start it." },
};

const TERMINATED = stopped("terminated", "The workflow was terminated in Temporal.");

/**
 * Asks Temporal how an open session has ended, if it has. A workflow that was terminated, or could not reach the store,
 * has saved no ending. If Temporal cannot be reached, the status in the store is taken as true.
 *
 * A missing workflow counts only in the store's own namespace. `assumeHome` decides for a store that has recorded none.
 */
export function unsavedEnding(
  store: Store,
  temporal: Client,
  session: Session,
  { assumeHome }: { assumeHome: boolean },
): Promise<Ending | undefined> {
  const look = async (): Promise<Ending | undefined> => {
    const latest = await latestRun(store, temporal, session);
    if (latest && isRunning(latest)) return undefined;
    if (latest?.status.name === "TERMINATED") return TERMINATED;
    // If a later workflow has taken the id, the session's own runs are followed from the first.
    const runId = latest?.runId ?? session.firstRunId;
    const ending = runId && (await endingFrom(temporal, session.workflowId, runId));
    if (ending) return ending;
    const neverBegan = session.status === "created" && !session.firstRunId;
    if (neverBegan && !(await isStranded(store, session))) return undefined;
    if (!((await isHome(store, temporal)) ?? assumeHome)) return undefined;
    return neverBegan ? NEVER_STARTED : stopped("workflow_missing", "Temporal no longer has the session's workflow.");
  };
  return inTime(temporal, LOOK_TIMEOUT_MS, look).catch(() => undefined);
}

/** How the closed workflow that a run belongs to has ended. There is no answer if Temporal does not have the run. */
async function endingFrom(temporal: Client, workflowId: string, runId: string): Promise<Ending | undefined> {
  try {
    await temporal.workflow.getHandle(workflowId, runId).result();
    return { status: "finished" };
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) return unlessNotFound(error);
    const { cause } = error;
    if (cause instanceof ApplicationFailure) {
      return { status: "failed", error: { code: cause.type ?? "internal_error", message: cause.message } };
    }
    if (cause instanceof CancelledFailure) return stopped("cancelled", "The workflow was cancelled in Temporal.");
    if (cause instanceof TimeoutFailure) return stopped("timed_out", "The workflow was timed out in Temporal.");
    return TERMINATED;
  }
}

/**
 * Whether a created session should have had its workflow by now. A parent's workflow starts its children, under ids
 * with a slash, and may do that late. So such a child is stranded only once its parent has ended.
 */
async function isStranded(store: Store, session: Session): Promise<boolean> {
  const { deferred, door, position, parentId, workflowId, updatedAt } = session;
  // A session may wait for its client's first turn, or in its conversation's queue. Only the second recurs on a retry.
  const mayWait = deferred && (door === "trigger" || !position);
  if (mayWait || Date.now() - updatedAt <= LAUNCH_MS) return false;
  if (parentId === undefined || !workflowId.includes("/")) return true;
  return ENDED.includes((await store.sessions.get(parentId)).status);
}

function stopped(code: string, message: string): Ending {
  return { status: "stopped", error: { code, message } };
}
