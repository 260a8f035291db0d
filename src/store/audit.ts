import type { Database } from "./database.js";

export interface AuditEvent {
  id: number;
  at: number;
  action:
    | "item_saved"
    | "item_refused"
    | "item_enabled"
    | "item_disabled"
    | "item_deleted"
    | "session_refused"
    | "reference_refused"
    | "request_answered"
    | "session_stopped"
    | "session_retried";
  user: string;
  sessionId?: number;
  details: Record<string, unknown>;
}

export interface AuditFilter {
  action?: string;
  user?: string;
  sessionId?: number;
  /** Lists only the events that are older than the one with this id. */
  before?: number;
  limit: number;
}

/** The audit log. An event is kept even after the session or item that it is about has been removed. */
export class AuditStore {
  constructor(private readonly database: Database) {}

  async record({ action, user, sessionId, details }: Omit<AuditEvent, "id" | "at">): Promise<void> {
    const row = { at: Date.now(), action, username: user, session_id: sessionId, details: JSON.stringify(details) };
    await this.database.write(undefined, (tx) => tx.insertInto("audit_events").values(row).execute());
  }

  /** Newest first. */
  async list(filter: AuditFilter): Promise<AuditEvent[]> {
    let query = this.database.db.selectFrom("audit_events").selectAll().orderBy("id", "desc").limit(filter.limit);
    if (filter.action !== undefined) query = query.where("action", "=", filter.action);
    if (filter.user !== undefined) query = query.where("username", "=", filter.user);
    if (filter.sessionId !== undefined) query = query.where("session_id", "=", filter.sessionId);
    if (filter.before !== undefined) query = query.where("id", "<", filter.before);
    return (await query.execute()).map((row) => ({
      id: row.id,
      at: row.at,
      action: row.action as AuditEvent["action"],
      user: row.username,
      sessionId: row.session_id ?? undefined,
      details: JSON.parse(row.details),
    }));
  }
}
