import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import type { Cluster, DuetProcess } from "./cluster.js";
import type { Random } from "./random.js";
import { HEARTBEAT_MS } from "./workload.js";

const WORKERS = ["kill worker", "freeze worker"] as const;
const KINDS = [...WORKERS, "kill server", "kill Temporal", "lose database"] as const;
/** How many faults may be under way at once, each on a different target. */
const AT_ONCE = 2;
/** How long a fault waits for the write that it would like to interrupt. */
const AIM_MS = 2500;
const SQLITE_BUSY_MS = 5000;

export interface Fault {
  kind: (typeof KINDS)[number];
  worker: number;
  afterMs: number;
  forMs: number;
}

export interface Struck extends Fault {
  /** It came between a write, to GitLab or to the database, and that write's answer. */
  midWrite: boolean;
}

/** The first faults are one of each kind, so that a short run has them all. */
export function planFaults(random: Random, count: number): Fault[] {
  return Array.from({ length: count }, (_, index) => ({
    kind: KINDS[index] ?? random.pick([...KINDS, ...WORKERS]),
    worker: random.between(0, 2),
    afterMs: random.between(0, 2000),
    forMs: random.between(200, 2000),
  }));
}

/** Resolves when every fault has struck and all is running again. */
export async function inflict(
  cluster: Cluster,
  plan: readonly Fault[],
  onStruck: (fault: Struck) => void,
): Promise<void> {
  const underWay = new Map<string, Promise<unknown>>();
  for (const fault of plan) {
    const target = fault.kind.endsWith("worker") ? `worker ${fault.worker}` : fault.kind;
    await underWay.get(target);
    if (underWay.size >= AT_ONCE) await Promise.race(underWay.values());
    const struck = sleep(fault.afterMs).then(async () => {
      onStruck({ ...fault, midWrite: await strike(cluster, fault) });
      underWay.delete(target);
    });
    struck.catch(() => {});
    underWay.set(target, struck);
  }
  await Promise.all(underWay.values());
}

async function strike(cluster: Cluster, { kind, worker, forMs }: Fault): Promise<boolean> {
  const victim = (kind === "kill server" ? cluster.server : cluster.workers[worker]) as DuetProcess;
  const after = async (aim: Promise<boolean> | false, blow: () => Promise<void>): Promise<boolean> => {
    const midWrite = await aim;
    await blow();
    return midWrite;
  };
  const writing = (): Promise<boolean> => victim.gitlab.sent(/"body"/, AIM_MS);
  switch (kind) {
    case "kill worker":
    case "kill server":
      return after(writing(), () => victim.kill().then(() => victim.start()));
    case "freeze worker":
      return after(writing(), () => victim.freeze(HEARTBEAT_MS + 1000 + forMs));
    case "kill Temporal":
      return after(false, () => cluster.restartTemporal(forMs));
    case "lose database": {
      const { database } = cluster;
      if (!database) return after(false, () => lockSqlite(SQLITE_BUSY_MS + forMs));
      return after(database.sent(/commit/, AIM_MS), () => database.cut(forMs));
    }
  }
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
