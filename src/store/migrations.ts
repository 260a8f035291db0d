import { type ColumnDefinitionBuilder, type Kysely, type RawBuilder, sql } from "kysely";
import { DuetError } from "../errors.js";
import { addAnswers } from "./answer-migration.js";
import type { Database } from "./database.js";
import { addEvaluations } from "./evaluation-migration.js";
import { addMcpRecords } from "./mcp-migration.js";
import type { Tables } from "./schema.js";
import { addSearch } from "./search-migration.js";
import { addSignIns } from "./sign-in-migration.js";
import { addSpending } from "./spending-migration.js";
import { addRunsAndStops } from "./stops-migration.js";
import { replaceBacklog } from "./trigger-migration.js";

/** The column types that SQLite and PostgreSQL spell differently. */
export interface ColumnTypes {
  serial: RawBuilder<unknown>;
  bytes: RawBuilder<unknown>;
}

type Migration = (db: Kysely<Tables>, types: ColumnTypes) => Promise<void>;

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();
const counter = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull().defaultTo(0);
const ofSession = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder =>
  column.notNull().references("sessions.id").onDelete("cascade");

const createTables: Migration = async ({ schema }, { serial, bytes }) => {
  const statements = [
    schema
      .createTable("sessions")
      .addColumn("id", serial)
      .addColumn("origin", "text", (column) => column.unique())
      .addColumn("workflow_id", "text", required)
      .addColumn("username", "text", required)
      .addColumn("container", "text", required)
      .addColumn("name", "text", required)
      .addColumn("parent_id", "integer")
      .addColumn("root_id", "integer")
      .addColumn("status", "text", required)
      .addColumn("halted", "integer", counter)
      .addColumn("last_seq", "integer", counter)
      .addColumn("steps", "integer", counter)
      .addColumn("chain_calls", "bigint", counter)
      .addColumn("chain_tokens", "bigint", counter)
      .addColumn("created_at", "bigint", required)
      .addColumn("updated_at", "bigint", required)
      .addColumn("position", "text")
      .addColumn("error", "text")
      .addColumn("answer", "text")
      .addColumn("spec", "text", required),
    schema.createIndex("sessions_by_user").on("sessions").columns(["username", "id"]),
    schema.createIndex("sessions_by_root").on("sessions").column("root_id"),
    schema.createIndex("sessions_by_workflow").on("sessions").column("workflow_id"),
    schema
      .createTable("threads")
      .addColumn("session_id", "integer", ofSession)
      .addColumn("name", "text", required)
      .addColumn("epoch", "integer", required)
      .addColumn("draft", "text")
      .addPrimaryKeyConstraint("threads_key", ["session_id", "name"]),
    schema
      .createTable("journal")
      .addColumn("session_id", "integer", ofSession)
      .addColumn("seq", "integer", required)
      .addColumn("step", "integer", required)
      .addColumn("thread", "text", required)
      .addColumn("kind", "text", required)
      .addColumn("at", "bigint", required)
      .addColumn("data", "text", required)
      .addPrimaryKeyConstraint("journal_key", ["session_id", "seq"]),
    schema
      .createTable("requests")
      .addColumn("session_id", "integer", ofSession)
      .addColumn("seq", "integer", required)
      .addColumn("kind", "text", required)
      .addColumn("open", "integer", required)
      .addPrimaryKeyConstraint("requests_key", ["session_id", "seq"]),
    schema
      .createTable("attachments")
      .addColumn("session_id", "integer", ofSession)
      .addColumn("name", "text", required)
      .addColumn("version", "text", required)
      .addColumn("data", bytes, required)
      .addPrimaryKeyConstraint("attachments_key", ["session_id", "name"]),
    schema
      .createTable("client_calls")
      .addColumn("session_id", "integer", ofSession)
      .addColumn("id", "text", required)
      .addColumn("action", "text", required)
      .addColumn("response", "text")
      .addColumn("created_at", "bigint", required)
      .addPrimaryKeyConstraint("client_calls_key", ["session_id", "id"]),
    schema
      .createTable("catalog_items")
      .addColumn("scope", "text", required)
      .addColumn("id", "bigint", required)
      .addColumn("type", "text", required)
      .addColumn("name", "text", required)
      .addColumn("description", "text", required)
      .addColumn("visibility", "text", required)
      .addColumn("project", "text")
      .addColumn("deleted_at", "bigint")
      .addPrimaryKeyConstraint("catalog_items_key", ["scope", "id"]),
    schema
      .createTable("catalog_versions")
      .addColumn("id", serial)
      .addColumn("scope", "text", required)
      .addColumn("item_id", "bigint", required)
      .addColumn("version", "text", required)
      .addColumn("released_at", "bigint", required)
      .addColumn("content", "text", required)
      .addUniqueConstraint("catalog_versions_number", ["scope", "item_id", "version"]),
    schema
      .createTable("catalog_dependencies")
      .addColumn("version_id", "integer", (column) =>
        column.notNull().references("catalog_versions.id").onDelete("cascade"),
      )
      .addColumn("position", "integer", required)
      .addColumn("item_type", "text", required)
      .addColumn("item_id", "bigint", required)
      .addColumn("version", "text", required)
      .addPrimaryKeyConstraint("catalog_dependencies_key", ["version_id", "item_id"]),
    schema
      .createTable("catalog_consumers")
      .addColumn("id", serial)
      .addColumn("scope", "text", required)
      .addColumn("item_id", "bigint", required)
      .addColumn("container", "text", required)
      .addColumn("pinned_version", "text")
      .addColumn("from_file", "integer", required)
      .addUniqueConstraint("catalog_consumers_place", ["scope", "item_id", "container"]),
    schema
      .createTable("audit_events")
      .addColumn("id", serial)
      .addColumn("at", "bigint", required)
      .addColumn("action", "text", required)
      .addColumn("username", "text", required)
      .addColumn("session_id", "integer")
      .addColumn("details", "text", required),
    schema
      .createTable("leases")
      .addColumn("key", "text", (column) => column.primaryKey())
      .addColumn("holder", "text", required)
      .addColumn("expires_at", "bigint", required),
    schema
      .createTable("backlog")
      .addColumn("key", "text", (column) => column.primaryKey())
      .addColumn("data", "text", required)
      .addColumn("due_at", "bigint")
      .addColumn("failures", "integer", counter)
      .addColumn("wakes", "integer", counter)
      .addColumn("session_id", "integer", (column) => column.references("sessions.id").onDelete("cascade"))
      .addColumn("root_id", "integer")
      .addColumn("topic", "text")
      .addColumn("created_at", "bigint", required),
    ...["due_at", "session_id", "root_id", "topic"].map((column) =>
      schema.createIndex(`backlog_by_${column}`).on("backlog").column(column),
    ),
  ];
  for (const statement of statements) await statement.execute();
};

/** Only ever append to this list. A database's schema version is the number of these migrations that it has had. */
const MIGRATIONS: readonly Migration[] = [
  createTables,
  together(replaceBacklog, addMcpRecords),
  together(addEvaluations, addAnswers, addSpending, addRunsAndStops, addSignIns, addSearch),
];

/** Makes one schema version of the changes that were released at once. */
function together(...changes: Migration[]): Migration {
  return async (db, types) => {
    for (const change of changes) await change(db, types);
  };
}

export const SCHEMA_VERSION = MIGRATIONS.length;

/** Brings the schema up to date in one transaction, so that processes may start together or be killed midway. */
export async function migrate(database: Database): Promise<void> {
  await database.exclusively(async (db) => {
    await sql`create table if not exists settings (key text primary key, value text not null)`.execute(db);
    const row = await db.selectFrom("settings").select("value").where("key", "=", "schema_version").executeTakeFirst();
    const version = Number(row?.value ?? 0);
    if (version > SCHEMA_VERSION) {
      throw new DuetError(
        "store_too_new",
        `The database has schema version ${version}, and this Duet knows only up to ${SCHEMA_VERSION}. Upgrade Duet.`,
      );
    }
    if (version === SCHEMA_VERSION) return;
    for (const migration of MIGRATIONS.slice(version)) await migration(db, database.types);
    const value = String(SCHEMA_VERSION);
    await db
      .insertInto("settings")
      .values({ key: "schema_version", value })
      .onConflict((conflict) => conflict.column("key").doUpdateSet({ value }))
      .execute();
  });
}
