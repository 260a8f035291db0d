import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from "@temporalio/client";
import type { SessionWorkflow } from "../core/session.js";
import type { Store } from "../store/index.js";

// Once a workflow has closed, anybody can start another under its id. So a session's workflow is known by its first
// run, which stays the same when it continues as new. Temporal checks the first run for an update, a cancellation and a
// termination. It does not for a signal, a query or a description, which have to go through `latestRun`.

/** The handle for updates to a session's workflow. If another workflow has taken the id, they find no workflow. */
export function workflowOf(temporal: Client, { workflowId, firstRunId }: SessionWorkflow): WorkflowHandle {
  return temporal.workflow.getHandle(workflowId, undefined, { firstExecutionRunId: firstRunId });
}

/** Describes the latest run under the session's workflow id, unless there is none or it is another workflow's. */
export async function latestRun(
  store: Store,
  temporal: Client,
  session: SessionWorkflow,
): Promise<WorkflowExecutionDescription | undefined> {
  const run = await temporal.workflow.getHandle(session.workflowId).describe().catch(unlessNotFound);
  if (!run) return undefined;
  const firstRunId = run.raw.workflowExecutionInfo?.firstRunId;
  if (firstRunId && session.firstRunId) return firstRunId === session.firstRunId ? run : undefined;
  // The session has not begun, an earlier release began it, or the server is too old to name first runs. The id then
  // counts as the session's until a newer session has it.
  const newest = await store.sessions.findByWorkflow(session.workflowId);
  return newest && newest.id > session.id ? undefined : run;
}

/** Signals the session's workflow. If that has closed or never began, nothing is sent. */
export async function signalWorkflow(
  store: Store,
  temporal: Client,
  session: SessionWorkflow,
  name: string,
  payload: unknown,
): Promise<void> {
  for (;;) {
    const run = await latestRun(store, temporal, session);
    if (!run || !isRunning(run)) return;
    const sending = temporal.workflow.getHandle(session.workflowId, run.runId).signal(name, payload);
    // The run is not found if it has just closed. It may have continued as new, so the next round looks again.
    if (await sending.then(() => true, unlessNotFound)) return;
  }
}

export function isRunning({ status }: WorkflowExecutionDescription): boolean {
  return status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
}

export function unlessNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
