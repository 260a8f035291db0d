import Sqlite from "better-sqlite3";
import { type DatabaseConnection, type Driver, Kysely, SqliteDialect, sql } from "kysely";
import { LRUCache } from "lru-cache";
import { DuetError } from "../errors.js";
import { Changes } from "./changes.js";
import type { Database, Db } from "./database.js";
import { groupCommit } from "./group-commit.js";
import type { Tables } from "./schema.js";

const BUSY_TIMEOUT_MS = 5000;
const POLL_MS = 40;

/** All of this process's connections wait in this queue, so that only one is in use at a time. */
let queue: Promise<void> = Promise.resolve();

class QueuedDialect extends SqliteDialect {
  override createDriver(): Driver {
    const driver = super.createDriver();
    const [acquire, release] = [driver.acquireConnection.bind(driver), driver.releaseConnection.bind(driver)];
    let passOn = (): void => {};
    // SQLite blocks the event loop while it waits for a lock, so a holder in the same process could never finish.
    // Connections therefore wait in the queue.
    driver.acquireConnection = () =>
      new Promise((resolve) => {
        queue = queue.then(
          () =>
            new Promise((next) => {
              passOn = next;
              resolve(acquire());
            }),
        );
      });
    driver.releaseConnection = (connection: DatabaseConnection) => release(connection).finally(passOn);
    return driver;
  }
}

export function openSqlite(file: string): Database {
  const sqlite = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS });
  // Messages are a few kilobytes each. Small pages waste less space on them, and a commit has less to rewrite.
  sqlite.pragma("page_size = 1024");
  sqlite.pragma("wal_autocheckpoint = 4000");
  sqlite.pragma("temp_store = MEMORY");
  sqlite.pragma("journal_mode = WAL");
  sqlite.pragma("synchronous = FULL");
  sqlite.pragma("foreign_keys = ON");

  const statements = new LRUCache<string, Sqlite.Statement>({ max: 300, memoMethod: (text) => sqlite.prepare(text) });
  const run = (text: string): void => void statements.memo(text).run();
  const db = new Kysely<Tables>({
    dialect: new QueuedDialect({ database: { close: () => sqlite.close(), prepare: (text) => statements.memo(text) } }),
  });

  // SQLite has no notifications, so `data_version` is polled. It changes when another process commits, and is cheap to
  // read.
  const changes = new Changes((followers) => {
    const version = (): unknown => sqlite.pragma("data_version", { simple: true });
    let seen = version();
    const timer = setInterval(() => {
      const now = version();
      if (now !== seen) followers.announce();
      seen = now;
    }, POLL_MS).unref();
    return () => clearInterval(timer);
  });

  const transaction = <T>(work: (tx: Db) => Promise<T>, sync = true): Promise<T> =>
    db.connection().execute(async (held) => {
      // In WAL mode, NORMAL leaves out the sync of a commit. SQLite refuses to change it inside a transaction.
      if (!sync) sqlite.exec("pragma synchronous = NORMAL");
      try {
        // The write lock is taken at the start. A transaction that asks for it later can fail at once, whatever the
        // busy timeout is.
        run("begin immediate");
        const result = await work(held);
        run("commit");
        return result;
      } catch (error) {
        // SQLite rolls back by itself when the disk is full. A second rollback would fail and hide the cause.
        if (sqlite.inTransaction) run("rollback");
        throw explain(error, file);
      } finally {
        if (!sync) sqlite.exec("pragma synchronous = FULL");
      }
    });

  const commit = groupCommit(transaction, { run, isOpen: () => sqlite.inTransaction });

  return {
    db,
    changes,
    types: { serial: sql`integer primary key autoincrement`, bytes: sql`blob` },
    exclusively: transaction,
    async write(rootId, work, change) {
      const result = await commit(work, true);
      if (rootId !== undefined) changes.announce(rootId, change);
      return result;
    },
    async writeUnsynced(rootId, work) {
      const result = await commit(work, false);
      changes.announce(rootId, "progress");
      return result;
    },
    async close() {
      changes.close();
      await db.destroy();
    },
  };
}

function explain(error: unknown, file: string): unknown {
  if (!(error instanceof Sqlite.SqliteError)) return error;
  if (error.code === "SQLITE_FULL" || error.code.startsWith("SQLITE_IOERR")) {
    return new DuetError("store_full", `Cannot write to ${file} (${error.message}). Free some disk space, then retry.`);
  }
  if (error.code.startsWith("SQLITE_BUSY")) {
    return new DuetError("store_unavailable", `Another process has held ${file} for over ${BUSY_TIMEOUT_MS / 1000} s.`);
  }
  return error;
}
