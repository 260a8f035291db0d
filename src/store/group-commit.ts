import type { Db } from "./database.js";

type Transact = <T>(work: (tx: Db) => Promise<T>) => Promise<T>;

interface Connection {
  run(statement: string): void;
  /** False once the database has rolled the whole transaction back by itself. */
  isOpen(): boolean;
}

interface Write {
  work(tx: Db): Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/**
 * Lets the writes that arrive in one turn of the event loop share a transaction, and so one wait for the disk.
 * Each is still all or nothing, and none resolves before the commit.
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
    const settlers: (() => void)[] = [];
    try {
      await transact(async (tx) => {
        for (const write of group) settlers.push(await inSavepoint(tx, write));
      });
      for (const settle of settlers) settle();
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  return <T>(work: (tx: Db) => Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      if (pending.push({ work, resolve, reject }) === 1) setImmediate(flush);
    });
}
