import type { SessionRef, SessionWorkflow } from "../core/session.js";
import type { Database } from "./database.js";
import { lockFamily, saveStop, stopDescendants } from "./endings.js";

/** Stops sessions in the store, and keeps each stop until the session's workflow has been told of it. */
export class Stops {
  constructor(private readonly database: Database) {}

  /** Stops a session and all its descendants in one transaction. Those that have ended stay as they are. */
  async save(session: SessionRef, reason: string): Promise<void> {
    await this.database.write(session.rootId, async (tx) => {
      const descendants = await lockFamily(tx, session);
      await saveStop(tx, session.id, reason);
      await stopDescendants(tx, session.id, descendants);
    });
  }

  /** The newest come first, since their workflows are the likeliest to be running a turn. */
  async unsent(limit: number): Promise<SessionWorkflow[]> {
    const stops = this.database.db.selectFrom("unsent_stops").selectAll();
    return (await stops.orderBy("session_id", "desc").limit(limit).execute()).map((row) => ({
      id: row.session_id,
      workflowId: row.workflow_id,
      firstRunId: row.first_run_id ?? undefined,
    }));
  }

  async markSent({ id, workflowId }: SessionWorkflow): Promise<void> {
    await this.database.write(undefined, (tx) =>
      tx.deleteFrom("unsent_stops").where("session_id", "=", id).where("workflow_id", "=", workflowId).execute(),
    );
  }
}
