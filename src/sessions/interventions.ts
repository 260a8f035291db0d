import type { Session } from "../core/session.js";
import type { Store } from "../store/index.js";

/** Audits that somebody has stopped or retried a session, unless it is their own. */
export async function auditIntervention(
  { audit }: Store,
  by: string,
  did: "stop" | "retry",
  { id, user }: Pick<Session, "id" | "user">,
): Promise<void> {
  if (by.toLowerCase() === user.toLowerCase()) return;
  const action = did === "stop" ? "session_stopped" : "session_retried";
  await audit.record({ action, user: by, sessionId: id, details: { owner: user } });
}
