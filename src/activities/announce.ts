import type { Session } from "../core/session.js";
import { startNotifications } from "../notifications/start.js";
import { signalSessionChange } from "../triggers/signals.js";
import type { Host } from "../turn/host.js";

/**
 * Tells the workflows that follow a session that it waits for a person, has ended or runs again after a retry. The
 * store shows the change already. The calling activity may be repeated, so a listener must bear hearing it twice.
 * `asked` has the ids of the requests that the session has just opened.
 */
export async function announce(host: Host, session: Session, asked: string[] = []): Promise<void> {
  await signalSessionChange(host, session);
  await startNotifications(host, session, asked);
}

/** Announces a session's saved ending, and records it in the logs, metrics and traces. */
export async function announceEnding(host: Host, session: Session): Promise<void> {
  await announce(host, session);
  host.telemetry.record({
    kind: "session",
    session,
    parent: session.parentId === undefined ? undefined : await host.services.store.sessions.find(session.parentId),
    ms: Math.max(0, Date.now() - session.createdAt),
    error: session.status === "failed" ? session.error?.code : undefined,
  });
}
