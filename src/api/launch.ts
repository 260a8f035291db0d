import { Connection, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { keywordsOf, TASK_QUEUE, WORKFLOW_TYPE } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError, messageOf, relayed } from "../errors.js";
import { inputOf, searchValuesOf } from "../sessions/labels.js";
import { titleOf } from "../sessions/links.js";
import type { Backend } from "./context.js";

/** Starts the workflow of a created session. Starting it twice is harmless. */
export async function launch({ services, temporal }: Backend, session: Session): Promise<void> {
  if (session.status !== "created") return;
  try {
    await temporal.workflow.start(WORKFLOW_TYPE, {
      workflowId: session.workflowId,
      taskQueue: session.taskQueue ?? TASK_QUEUE,
      args: [inputOf(session)],
      typedSearchAttributes: keywordsOf(await searchValuesOf(temporal, session)),
      staticSummary: titleOf(session),
      workflowIdReusePolicy: "REJECT_DUPLICATE",
      // An eager start hands the first workflow task to this process in Temporal's response. That takes a worker's own
      // connection, and the SDK refuses it on a plain one.
      requestEagerStart: !(temporal.connection instanceof Connection),
    });
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return;
    const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
    const failure = { code: "temporal_unavailable", message: `Temporal did not start session ${session.id}: ${cause}` };
    await services.store.sessions.end(session, "failed", failure, ["created"]);
    throw new DuetError(relayed(failure.code), failure.message);
  }
}
