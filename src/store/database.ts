import type { Kysely } from "kysely";
import type { Change, Changes } from "./changes.js";
import type { ColumnTypes } from "./migrations.js";
import type { Tables } from "./schema.js";

export type Db = Kysely<Tables>;

/** Hides the differences between SQLite and PostgreSQL. */
export interface Database {
  /** For reads and single statements. Never use it inside a transaction: SQLite has one connection. */
  db: Db;
  types: ColumnTypes;
  changes: Changes;
  /**
   * Runs `work` in a transaction, which is on disk when the promise resolves. After the commit, it wakes the followers
   * of the chain in every process.
   */
  write<T>(rootId: number | undefined, work: (tx: Db) => Promise<T>, change?: Change): Promise<T>;
  /**
   * Writes progress that can be made again, and does not wait for the disk. It outlives a crash of Duet, but a crash of
   * the database's machine may undo it. The next `write` takes it to disk too.
   */
  writeUnsynced<T>(rootId: number, work: (tx: Db) => Promise<T>): Promise<T>;
  /** Runs `work` in a transaction, while no other call of `exclusively` is running in any process. */
  exclusively<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}
