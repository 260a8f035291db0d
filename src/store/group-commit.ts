import type { Db } from "./database.js";

/** Runs `work` in a transaction. With `sync`, the commit waits for the disk. */
type Transact = <T>(work: (tx: Db) => Promise<T>, sync: boolean) => Promise<T>;

interface Connection {
  run(statement: string): void;
  /** Whether the transaction is still open. The database can roll it back by itself, as when the disk is full. */
  isOpen(): boolean;
}

interface Write {
  work(tx: Db): Promise<unknown>;
  sync: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/**
 * Puts the writes that arrive in one tick of the event loop into one transaction, so that they wait for the disk only
 * once. Each write still succeeds or fails as a whole, and none resolves before the commit.
 */
export function groupCommit(transact: Transact, connection: Connection): Transact {
  const pending: Write[] = [];

  async function inSavepoint(tx: Db, { work, resolve, reject }: Write): Promise<() => void> {
    connection.run("savepoint write");
    try {
      const value = await work(tx);
      return () => resolve(value);
    } catch (error) {
      if (!connection.isOpen()) throw error;
      connection.run("rollback to write");
      return () => reject(error);
    } finally {
      if (connection.isOpen()) connection.run("release write");
    }
  }

  async function flush(): Promise<void> {
    const group = pending.splice(0);
    // A write that is alone needs no savepoint, for which SQLite would copy every page that it changes.
    if (group[0] && group.length === 1)
      return transact(group[0].work, group[0].sync).then(group[0].resolve, group[0].reject);
    const settlers: (() => void)[] = [];
    const mustSync = group.some(({ sync }) => sync);
    try {
      await transact(async (tx) => {
        for (const write of group) settlers.push(await inSavepoint(tx, write));
      }, mustSync);
      for (const settle of settlers) settle();
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  return <T>(work: (tx: Db) => Promise<T>, sync: boolean) =>
    new Promise<T>((resolve, reject) => {
      if (pending.push({ work, sync, resolve, reject }) === 1) setImmediate(flush);
    });
}
