import type { Kysely } from "kysely";
import type { Change, Changes } from "./changes.js";
import type { ColumnTypes } from "./migrations.js";
import type { Tables } from "./schema.js";

export type Db = Kysely<Tables>;

/** All that differs between SQLite and PostgreSQL. A write is on disk when its promise resolves. */
export interface Database {
  /** For reads and single statements. Never use it inside a transaction: SQLite has one connection. */
  db: Db;
  types: ColumnTypes;
  changes: Changes;
  /** A transaction that, once committed, wakes the followers of a chain in every process. */
  write<T>(rootId: number | undefined, work: (tx: Db) => Promise<T>, change?: Change): Promise<T>;
  /** A transaction that no other exclusive one overlaps. */
  exclusively<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}
