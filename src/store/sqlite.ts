import Sqlite from "better-sqlite3";
import { CompiledQuery, type DatabaseConnection, type Driver, Kysely, SqliteDialect, sql } from "kysely";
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

class ImmediateDialect extends SqliteDialect {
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
    // The write lock is taken at the start. A transaction that asks for it later can fail at once, whatever the busy
    // timeout is.
    driver.beginTransaction = async (connection: DatabaseConnection) => {
      await connection.executeQuery(CompiledQuery.raw("begin immediate"));
    };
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
  const db = new Kysely<Tables>({
    dialect: new ImmediateDialect({
      database: {
        close: () => sqlite.close(),
        // SQLite rolls back by itself when the disk is full. A second rollback would fail and hide the cause.
        prepare: (text) => statements.memo(text === "rollback" && !sqlite.inTransaction ? "select 1" : text),
      },
    }),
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

  const transaction = <T>(work: (tx: Db) => Promise<T>, on: Db = db): Promise<T> =>
    on
      .transaction()
      .execute(work)
      .catch((error: unknown) => {
        throw explain(error, file);
      });

  // In WAL mode, NORMAL leaves out the sync of a commit. SQLite refuses to change it inside a transaction, so the
  // connection is held from before the transaction until after it.
  const unsynced = <T>(work: (tx: Db) => Promise<T>): Promise<T> =>
    db.connection().execute((held) => {
      sqlite.exec("pragma synchronous = NORMAL");
      return transaction(work, held).finally(() => sqlite.exec("pragma synchronous = FULL"));
    });

  const commit = groupCommit((work, sync) => (sync ? transaction(work) : unsynced(work)), {
    run: (text) => void statements.memo(text).run(),
    isOpen: () => sqlite.inTransaction,
  });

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
