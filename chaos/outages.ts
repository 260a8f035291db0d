// Faults that take a process or the database away. Those that wait for a write resolve to whether they hit one.
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import type { DuetProcess } from "./cluster.js";
import { retry, stopAndWatch } from "./interruptions.js";
import type { Scene } from "./scene.js";
import { HEARTBEAT_MS } from "./workload.js";

/** How long a fault waits for the write that it would like to interrupt. */
const AIM_MS = 4000;
const SQLITE_BUSY_MS = 5000;

export async function killWorker(worker: DuetProcess): Promise<boolean> {
  const midWrite = await nextWrite(worker);
  await worker.kill();
  await worker.start();
  return midWrite;
}

export async function freezeWorker(worker: DuetProcess, forMs: number): Promise<boolean> {
  const midWrite = await nextWrite(worker);
  await worker.freeze(HEARTBEAT_MS + 1000 + forMs);
  return midWrite;
}

/** The worker leaves in good order. The server is a worker of the same queue, so the queue must still show one. */
export async function exitWorker(scene: Scene, worker: DuetProcess): Promise<void> {
  await worker.kill("SIGTERM");
  const starting = worker.start();
  await scene.insist("A look for workers", ["server", "database"], async () => {
    if (!(await scene.cluster.operator.hasWorker())) throw new Error(`None shows after the exit of ${worker.name}.`);
  });
  await starting;
}

export async function killServer(scene: Scene): Promise<boolean> {
  const { server } = scene.cluster;
  const midWrite = await nextWrite(server);
  await scene.outage("server", () => server.kill().then(() => server.start()));
  return midWrite;
}

export function killTemporal(scene: Scene, whileDown: () => Promise<void>): Promise<void> {
  return scene.outage("Temporal", () => scene.cluster.restartTemporal(whileDown));
}

export function stopWithTemporalAway(scene: Scene): Promise<void> {
  return scene.withVictim("spend", async (victim) => {
    await killTemporal(scene, () => stopAndWatch(scene, victim));
    await retry(scene, victim.id);
  });
}

export async function loseDatabase(scene: Scene, forMs: number): Promise<boolean> {
  const { database } = scene.cluster;
  const midWrite = (await database?.sent(/commit/, AIM_MS)) ?? false;
  await scene.outage("database", () => (database ? database.cut(forMs) : lockSqlite(SQLITE_BUSY_MS + forMs)));
  return midWrite;
}

function nextWrite({ gitlab }: DuetProcess): Promise<boolean> {
  return gitlab.sent(/"body"/, AIM_MS);
}

/** SQLite has no connection to lose. Its nearest trouble is a lock that is held for longer than Duet waits. */
async function lockSqlite(ms: number): Promise<void> {
  const database = new Sqlite(".duet/duet.db", { timeout: 0 });
  while (!database.inTransaction) {
    try {
      database.exec("begin immediate");
    } catch (error) {
      if (!(error instanceof Sqlite.SqliteError) || !error.code.startsWith("SQLITE_BUSY")) throw error;
      await sleep(20);
    }
  }
  await sleep(ms);
  database.close();
}
