import type { Kysely } from "kysely";
import type { Tables } from "./schema.js";
import { searchColumns } from "./search.js";
import { decodeSpec } from "./stored-spec.js";

const BATCH = 500;

/** Adds the columns that lists filter by, and fills them in for the sessions that exist. */
export async function addSearch(db: Kysely<Tables>): Promise<void> {
  const sessions = db.schema.alterTable("sessions");
  await sessions.addColumn("words", "text", (column) => column.notNull().defaultTo("")).execute();
  await sessions.addColumn("is_chat", "integer", (column) => column.notNull().defaultTo(0)).execute();
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: { id: number; spec: string }[] = await db
      .selectFrom("sessions")
      .select(["id", "spec"])
      .where("id", ">", after)
      .orderBy("id")
      .limit(BATCH)
      .execute();
    for (const { id, spec } of rows) {
      await db
        .updateTable("sessions")
        .set(searchColumns(decodeSpec(spec)))
        .where("id", "=", id)
        .execute();
    }
    after = rows.at(-1)?.id;
  }
}
