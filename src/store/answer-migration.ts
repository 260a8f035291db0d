import type { ColumnDefinitionBuilder, Kysely } from "kysely";
import type { Tables } from "./schema.js";

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();
const ofSession = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder =>
  column.notNull().references("sessions.id").onDelete("cascade");

export async function addAnswers({ schema }: Kysely<Tables>): Promise<void> {
  await schema
    .createTable("answers")
    .addColumn("session_id", "integer", ofSession)
    .addColumn("seq", "integer", required)
    .addColumn("decision", "text", required)
    .addColumn("unsent_since", "bigint")
    .addPrimaryKeyConstraint("answers_key", ["session_id", "seq"])
    .execute();
  await schema.createIndex("answers_unsent").on("answers").column("unsent_since").execute();
  await schema
    .createTable("queued_messages")
    .addColumn("session_id", "integer", ofSession)
    .addColumn("position", "integer", required)
    .addColumn("decision", "text", required)
    .addPrimaryKeyConstraint("queued_messages_key", ["session_id", "position"])
    .execute();
}
