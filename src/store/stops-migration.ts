import { type Kysely, sql } from "kysely";
import type { Tables } from "./schema.js";

export async function addRunsAndStops(db: Kysely<Tables>): Promise<void> {
  await db.schema.alterTable("sessions").addColumn("first_run_id", "text").execute();
  // A session that was started through Temporal has the origin `workflow:RUN_ID:WORKFLOW_ID`, and a run id has 36
  // characters. After a retry, the origin names a workflow that the session has left.
  await db
    .updateTable("sessions")
    .set({ first_run_id: sql`substr(origin, 10, 36)` })
    .where("origin", "like", "workflow:%")
    .where(sql`substr(origin, 47)`, "=", sql.ref("workflow_id"))
    .execute();
  await db.schema.createIndex("sessions_by_status").on("sessions").columns(["status", "id"]).execute();
  await db.schema
    .createTable("lease_shares")
    .addColumn("key", "text", (column) => column.notNull())
    .addColumn("sharer", "text", (column) => column.notNull())
    .addColumn("holder", "text", (column) => column.notNull())
    .addColumn("expires_at", "bigint", (column) => column.notNull())
    .addPrimaryKeyConstraint("lease_shares_key", ["key", "sharer"])
    .execute();
  await db.schema
    .createTable("unsent_stops")
    .addColumn("session_id", "integer", (column) => column.notNull())
    .addColumn("workflow_id", "text", (column) => column.notNull())
    .addColumn("first_run_id", "text")
    .addPrimaryKeyConstraint("unsent_stops_key", ["session_id", "workflow_id"])
    .execute();
}
