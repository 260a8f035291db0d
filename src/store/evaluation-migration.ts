import type { Kysely, RawBuilder } from "kysely";
import type { Tables } from "./schema.js";

export async function addEvaluations(
  { schema }: Kysely<Tables>,
  { serial }: { serial: RawBuilder<unknown> },
): Promise<void> {
  await schema
    .createTable("evaluations")
    .addColumn("id", serial)
    .addColumn("workflow_id", "text", (column) => column.notNull())
    .addColumn("username", "text", (column) => column.notNull())
    .addColumn("plan", "text", (column) => column.notNull())
    .addColumn("status", "text", (column) => column.notNull())
    .addColumn("created_at", "bigint", (column) => column.notNull())
    .addColumn("updated_at", "bigint", (column) => column.notNull())
    .execute();
  await schema
    .createTable("evaluation_runs")
    .addColumn("evaluation_id", "integer", (column) =>
      column.notNull().references("evaluations.id").onDelete("cascade"),
    )
    .addColumn("number", "integer", (column) => column.notNull())
    .addColumn("result", "text", (column) => column.notNull())
    .addColumn("done", "integer", (column) => column.notNull())
    .addPrimaryKeyConstraint("evaluation_runs_key", ["evaluation_id", "number"])
    .execute();
  await schema.alterTable("sessions").addColumn("evaluation_id", "integer").execute();
  await schema
    .createIndex("sessions_by_evaluation")
    .on("sessions")
    .column("evaluation_id")
    .where("evaluation_id", "is not", null)
    .execute();
}
