import type { Client } from "@temporalio/client";
import type { Session } from "../core/session.js";
import type { Store } from "../store/index.js";
import { inTime } from "./deadline.js";
import { signalWorkflow } from "./workflow.js";

const SEND_TIMEOUT_MS = 2000;
const STOPS_AT_ONCE = 200;

/**
 * Stops a session and its descendants, which may still run after it has ended. It is safe to call before a session has
 * started or after it has ended. The store alone makes the stop hold, so it works while Temporal is away.
 */
export async function stopSession(
  store: Store,
  temporal: Client,
  session: Session,
  reason = "Stopped on request.",
): Promise<void> {
  await store.stops.save(session, reason);
  await sendStops(store, temporal);
}

/**
 * Tells the workflows of stopped sessions to close. The reasons are people's text, so they stay in the store. A stop
 * that Temporal does not take is kept for the next call.
 */
export async function sendStops(store: Store, temporal: Client): Promise<void> {
  const sending = (await store.stops.unsent(STOPS_AT_ONCE)).map(async (stop) => {
    await inTime(temporal, SEND_TIMEOUT_MS, () => signalWorkflow(store, temporal, stop, "stop", {}));
    await store.stops.markSent(stop);
  });
  await Promise.allSettled(sending);
}
