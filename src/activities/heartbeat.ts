import { once } from "node:events";
import type { Context } from "@temporalio/activity";

/** The share of the heartbeat timeout between two heartbeats. One of them can be lost, and the attempt lives on. */
const INTERVAL_SHARE = 0.4;
/** How often, and for how long, an attempt asks Temporal for a cancellation that it knows is coming. */
const ASKING = { everyMs: 250, forMs: 1000 };

/**
 * Runs `work`, and meanwhile shows Temporal that the worker is alive. Heartbeats are sent rarely, because Temporal Cloud
 * bills each one. Their replies bring the cancellation of an attempt that was replaced, or whose workflow was terminated.
 */
export async function heartbeating<T>(context: Context, work: () => Promise<T>, details?: () => unknown): Promise<T> {
  const { heartbeatTimeoutMs } = context.info;
  if (!heartbeatTimeoutMs) return work();
  const timer = setInterval(() => context.heartbeat(details?.()), heartbeatTimeoutMs * INTERVAL_SHARE);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/**
 * Waits a moment for Temporal to cancel the attempt, so that the trace shows a stopped turn as cancelled and not as
 * failed. Temporal delivers a cancellation only in reply to a heartbeat.
 */
export async function awaitCancellation(context: Context): Promise<void> {
  if (context.cancellationSignal.aborted) return;
  const timer = setInterval(() => context.heartbeat("stopping"), ASKING.everyMs);
  await once(context.cancellationSignal, "abort", { signal: AbortSignal.timeout(ASKING.forMs) }).catch(() => {});
  clearInterval(timer);
}
