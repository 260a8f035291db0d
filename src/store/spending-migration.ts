import type { ColumnDefinitionBuilder, Kysely } from "kysely";
import type { Tables } from "./schema.js";

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

/** The tables begin empty. No journal has a mark yet, so the first reader tallies all that the journals hold. */
export async function addSpending({ schema }: Kysely<Tables>): Promise<void> {
  const statements = [
    schema
      .createTable("spending")
      .addColumn("session_id", "integer", required)
      .addColumn("hour", "bigint", required)
      .addColumn("model", "text", required)
      .addColumn("username", "text", required)
      .addColumn("container", "text", required)
      .addColumn("flow", "text", required)
      .addColumn("model_calls", "bigint", required)
      .addColumn("priced_calls", "bigint", required)
      .addColumn("input_tokens", "bigint", required)
      .addColumn("cached_input_tokens", "bigint", required)
      .addColumn("cache_write_tokens", "bigint", required)
      .addColumn("output_tokens", "bigint", required)
      .addColumn("reasoning_tokens", "bigint", required)
      .addColumn("cost", "double precision", required)
      .addPrimaryKeyConstraint("spending_key", ["hour", "session_id", "model"]),
    schema.createIndex("spending_by_user").on("spending").columns(["username", "hour"]),
    schema
      .createTable("tally_marks")
      .addColumn("session_id", "integer", (column) => column.primaryKey().references("sessions.id").onDelete("cascade"))
      .addColumn("seq", "integer", required),
    schema
      .createTable("start_rates")
      .addColumn("username", "text", (column) => column.primaryKey())
      .addColumn("starts", "text", required),
  ];
  for (const statement of statements) await statement.execute();
}
