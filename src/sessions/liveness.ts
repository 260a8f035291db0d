import type { Client } from "@temporalio/client";
import pLimit from "p-limit";
import { ENDED, TASK_QUEUE } from "../core/protocol.js";
import { OPEN, type Session } from "../core/session.js";
import { SWEEP_SIGNAL, SWEEP_WORKFLOW } from "../core/sweep-protocol.js";
import type { Store } from "../store/index.js";
import { inTime } from "./deadline.js";
import { workerLease } from "./presence.js";
import { sendStops } from "./stop.js";
import { unsavedEnding } from "./unsaved-ending.js";

const REQUEST_TIMEOUT_MS = 2000;
/** How long a reader waits for the sweep that it has asked for. */
const SWEEP_MS = 2000;
const PAGE = 500;
const LOOKS_AT_ONCE = 10;

/**
 * Gives a session as it truly stands, for a reader. If its workflow has gone without saving an ending, the result has
 * that ending. Reading never changes the store: it asks a sweep to, and gives that a moment.
 */
export async function reconcile(store: Store, temporal: Client, session: Session): Promise<Session> {
  if (ENDED.includes(session.status)) return session;
  const [ending, parent] = await Promise.all([
    unsavedEnding(store, temporal, session, { assumeHome: true }),
    // If an ancestor was terminated, the sweep that this asks for stops the session too.
    session.parentId ? store.sessions.get(session.parentId).then((one) => reconcile(store, temporal, one)) : undefined,
  ]);
  if (!ending) return parent?.status === "stopped" ? store.sessions.get(session.id) : session;
  const changes = store.changes.watch(session.rootId, { skipProgress: true });
  try {
    for (let patience: number | undefined; ; await changes.next(patience - performance.now())) {
      const current = await store.sessions.get(session.id);
      // Meanwhile the ending may have been saved, or the session may have been retried in a new workflow.
      if (ENDED.includes(current.status) || current.workflowId !== session.workflowId) return current;
      patience ??= (await requestSweep(store, temporal, session, [session.id])) ? performance.now() + SWEEP_MS : 0;
      if (performance.now() >= patience) return { ...current, ...ending };
    }
  } finally {
    changes.close();
  }
}

/** Saves what `reconcile` would show, and resolves to the session. A retry has to build on a saved ending. */
export function settle(store: Store, temporal: Client, session: Session): Promise<Session> {
  return saveUnsaved(store, temporal, session, { assumeHome: true });
}

/** Saves the endings of those sessions whose workflow has gone, and calls `onEnded` with each of them. */
export async function sweep(
  store: Store,
  temporal: Client,
  sessions: readonly Session[],
  onEnded: (session: Session) => Promise<void>,
): Promise<void> {
  const open = sessions.filter(({ status }) => !ENDED.includes(status));
  const look = async (session: Session): Promise<void> => {
    const swept = await saveUnsaved(store, temporal, session, { assumeHome: false });
    if (ENDED.includes(swept.status)) await onEnded(swept);
  };
  const limit = pLimit(LOOKS_AT_ONCE);
  await Promise.all(open.map((session) => limit(look, session)));
}

/** Sweeps a page of the open sessions that are older than `before`. Resolves to the next page's `before`, if any. */
export async function sweepPage(
  store: Store,
  temporal: Client,
  before: number | null,
  onEnded: (session: Session) => Promise<void>,
): Promise<number | null> {
  const filter = { statuses: OPEN, withEvaluations: true, before: before ?? undefined, limit: PAGE };
  const page = await store.sessions.list(filter);
  await sweep(store, temporal, page, onEnded);
  return page[PAGE - 1]?.id ?? null;
}

/** A session that is saved as stopped takes its descendants with it. */
async function saveUnsaved(
  store: Store,
  temporal: Client,
  session: Session,
  options: { assumeHome: boolean },
): Promise<Session> {
  const ending = !ENDED.includes(session.status) && (await unsavedEnding(store, temporal, session, options));
  if (!ending) return session;
  const ended = await store.sessions.end(session, ending.status, ending.error);
  await sendStops(store, temporal);
  return ended;
}

/**
 * Wakes the sweep on a task queue that has a worker, and resolves to whether it did. If there is none, or Temporal is
 * away, nothing is lost, because a worker sweeps when it starts and from time to time.
 */
export async function requestSweep(
  store: Store,
  temporal: Client,
  { taskQueue = TASK_QUEUE }: Pick<Session, "taskQueue">,
  sessionIds: number[] = [],
): Promise<boolean> {
  for (const queue of new Set([TASK_QUEUE, taskQueue])) {
    if (!(await store.leases.holder(workerLease(queue)))) continue;
    return wakeSweep(temporal, queue, sessionIds).then(
      () => true,
      () => false,
    );
  }
  return false;
}

/** Starts the task queue's sweep workflow if it is not running, and has it sweep now. */
export async function wakeSweep(temporal: Client, taskQueue: string, sessionIds: number[]): Promise<void> {
  await inTime(temporal, REQUEST_TIMEOUT_MS, () =>
    temporal.workflow.signalWithStart(SWEEP_WORKFLOW, {
      workflowId: `${taskQueue}-sweep`,
      taskQueue,
      staticSummary: "Saves the endings of terminated sessions",
      // The worker of any other queue belongs to one command, and may exit before the workflow ends.
      workflowExecutionTimeout: taskQueue === TASK_QUEUE ? undefined : "1 hour",
      signal: SWEEP_SIGNAL,
      signalArgs: [sessionIds],
    }),
  );
}
