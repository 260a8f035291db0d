import {
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyLocalActivities,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from "@temporalio/workflow";
import { TASK_QUEUE } from "../core/protocol.js";
import { type LastChanges, SWEEP_SIGNAL, type SweepActivities } from "../core/sweep-protocol.js";

/**
 * How long to wait between two rounds. Temporal Cloud bills every timer, so the wait doubles while nothing is at stake.
 * It is `chains` while a child session is working, at most `busy` while any session is, and at most `idle` otherwise.
 */
const WAIT_MS = { chains: 5000, busy: 60_000, idle: 24 * 3_600_000 };
/** A pass over every open session is followed by this much rest for each of its pages. */
const REST_PER_PAGE_MS = 30_000;
const MAX_HISTORY_EVENTS = 500;

/** What a run hands to the next when it continues as new. */
interface Pace {
  waitMs: number;
  nextPassAt: number;
  seen: LastChanges;
}

/**
 * Saves the endings of sessions whose workflow was terminated or lost, and so could not save one itself. On the shared
 * task queue it runs for as long as the installation does. On a queue of one command's own, it ends with the chains.
 */
export async function duetSweep(carried?: Pace): Promise<void> {
  const pace = carried ?? { waitMs: WAIT_MS.chains, nextPassAt: 0, seen: { session: 0, child: 0 } };
  let asked: number[] | undefined;
  setHandler(defineSignal<[unknown]>(SWEEP_SIGNAL), (ids) => {
    asked = [...new Set([...(asked ?? []), ...(Array.isArray(ids) ? ids.filter(Number.isInteger) : [])])];
  });
  for (;;) {
    const sessionIds = asked ?? [];
    asked = undefined;
    await sweep(pace, sessionIds).catch((error: unknown) => {
      if (!(error instanceof TemporalFailure) || isCancellation(error)) throw error;
      // The store is away, and the worker has logged that.
      pace.waitMs = Math.min(2 * pace.waitMs, WAIT_MS.busy);
    });
    if (asked) continue;
    if (workflowInfo().taskQueue !== TASK_QUEUE && pace.waitMs > WAIT_MS.busy) return;
    if (workflowInfo().historyLength >= MAX_HISTORY_EVENTS) return continueAsNew<typeof duetSweep>(pace);
    await condition(() => asked !== undefined, pace.waitMs, { summary: "Wait for the next sweep" });
  }
}

async function sweep(pace: Pace, sessionIds: number[]): Promise<void> {
  const { sweepChains, sweepPage } = proxyLocalActivities<SweepActivities>({
    startToCloseTimeout: "2 minutes",
    retry: { initialInterval: 500, maximumAttempts: 3 },
  });
  const changes = await sweepChains(sessionIds);
  if (Date.now() >= pace.nextPassAt) {
    let pages = 1;
    for (let before = await sweepPage(null); before !== null; before = await sweepPage(before)) pages++;
    pace.nextPassAt = Date.now() + pages * REST_PER_PAGE_MS;
  }
  const longest = changes.childRuns || changes.session > pace.seen.session ? WAIT_MS.busy : WAIT_MS.idle;
  pace.waitMs = changes.child > pace.seen.child ? WAIT_MS.chains : Math.min(2 * pace.waitMs, longest);
  pace.seen = changes;
}
