import type { Kysely } from "kysely";
import type { ColumnTypes } from "./migrations.js";
import type { Tables } from "./schema.js";

export async function addSignIns({ schema }: Kysely<Tables>, { bytes }: ColumnTypes): Promise<void> {
  await schema
    .createTable("sign_ins")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("username", "text", (column) => column.notNull())
    .addColumn("token", bytes)
    .addColumn("grant_id", "text")
    .addColumn("expires_at", "bigint", (column) => column.notNull())
    .execute();
  await schema
    .createTable("grants")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("tokens", bytes, (column) => column.notNull())
    .execute();
}
