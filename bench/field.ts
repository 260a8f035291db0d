import { createRequire } from "node:module";
import { join } from "node:path";
import type { BaseCheckpointSaver } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import type BetterSqlite from "better-sqlite3";
import pg from "pg";
import { startPostgres } from "../test/support/postgres.js";
import { type BenchDuet, benchDuet } from "./duet.js";
import type { Work } from "./model.js";
import { langGraph } from "./peers/langgraph.js";
import { type TemporalPeers, temporalPeers } from "./peers/temporal.js";

/** Duet's own build of SQLite serves LangGraph too. */
const Sqlite: typeof BetterSqlite = createRequire(new URL("..", import.meta.url))("better-sqlite3");

export const STORES = ["sqlite", "postgres"] as const;

export type StoreName = (typeof STORES)[number];

/** The contenders. All run in this process, and both that use Temporal share Duet's embedded server. */
export interface Field {
  duet: BenchDuet;
  graph: ReturnType<typeof langGraph>;
  peers: TemporalPeers;
  /** Times one session. It then waits for the workflow to close, so that this takes nothing from the next contender. */
  time(work: Work): Promise<number>;
  /** The size of Duet's database, with its indexes and slack. */
  storedBytes(): Promise<number>;
  close(): Promise<void>;
}

/** A database for Duet and one for LangGraph, of the same kind. */
interface Databases {
  url?: string;
  checkpointer: BaseCheckpointSaver;
  storedBytes(duet: BenchDuet): Promise<number>;
  close(): Promise<void>;
}

export async function openField(dir: string, store: StoreName): Promise<Field> {
  const databases = store === "sqlite" ? onSqlite(dir) : await onPostgres();
  const duet = await benchDuet(dir, databases.url);
  const peers = await temporalPeers(duet.worker.temporal.address);
  return {
    duet,
    peers,
    graph: langGraph(databases.checkpointer),
    async time(work) {
      const start = performance.now();
      const { workflowId } = await duet.session(work);
      const elapsed = performance.now() - start;
      await peers.client.workflow.getHandle(workflowId).result();
      return elapsed;
    },
    storedBytes: () => databases.storedBytes(duet),
    async close() {
      await peers.stop();
      await duet.worker.stop({ now: true });
      await databases.close();
    },
  };
}

function onSqlite(dir: string): Databases {
  const checkpoints = new Sqlite(join(dir, "langgraph.db"));
  checkpoints.pragma("journal_mode = WAL");
  checkpoints.pragma("synchronous = FULL");
  return {
    checkpointer: new SqliteSaver(checkpoints),
    async storedBytes({ options }) {
      const database = new Sqlite(join(options.dataDir, "duet.db"), { readonly: true });
      const pragma = (name: string): number => database.pragma(name, { simple: true }) as number;
      const bytes = (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
      database.close();
      return bytes;
    },
    close: async () => void checkpoints.close(),
  };
}

async function onPostgres(): Promise<Databases> {
  const postgres = await startPostgres({ fsync: true });
  const url = await postgres.createDatabase();
  // Duet's pool has as many connections.
  const checkpointer = new PostgresSaver(new pg.Pool({ connectionString: await postgres.createDatabase(), max: 20 }));
  await checkpointer.setup();
  return {
    url,
    checkpointer,
    async storedBytes() {
      const client = new pg.Client(url);
      await client.connect();
      const { rows } = await client.query("select pg_database_size(current_database()) as bytes");
      await client.end();
      return Number(rows[0].bytes);
    },
    async close() {
      await checkpointer.end();
      await postgres.stop();
    },
  };
}
