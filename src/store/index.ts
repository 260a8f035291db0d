import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { DuetError, messageOf } from "../errors.js";
import { AnswerStore } from "./answers.js";
import { Attachments } from "./attachments.js";
import { AuditStore } from "./audit.js";
import { CatalogStore, VersionCache } from "./catalog.js";
import type { Changes } from "./changes.js";
import { ClientCalls } from "./client-calls.js";
import type { Database } from "./database.js";
import { EvaluationStore } from "./evaluations.js";
import { Inbox } from "./inbox.js";
import { Journal } from "./journal.js";
import { Leases } from "./leases.js";
import { type McpRecordKind, McpRecords } from "./mcp-records.js";
import { migrate } from "./migrations.js";
import { OpenSessions } from "./open-sessions.js";
import { OpenedMergeRequests } from "./opened-merge-requests.js";
import { RequestStore } from "./requests.js";
import { SessionStore } from "./sessions.js";
import { SignInStore } from "./sign-ins.js";
import { Spending } from "./spending.js";
import { StartRates } from "./start-rates.js";
import { Stops } from "./stops.js";
import { TemporalRecord } from "./temporal-record.js";
import { TriggerRuns } from "./trigger-runs.js";

export interface Store {
  /**
   * This database's unique id. Names that are made from session ids include it, so that they differ between databases.
   */
  id: string;
  sessions: SessionStore;
  stops: Stops;
  openSessions: OpenSessions;
  temporal: TemporalRecord;
  journal: Journal;
  requests: RequestStore;
  answers: AnswerStore;
  catalog(scope: string): CatalogStore;
  audit: AuditStore;
  evaluations: EvaluationStore;
  spending: Spending;
  startRates: StartRates;
  signIns: SignInStore;
  leases: Leases;
  inbox: Inbox;
  triggerRuns: TriggerRuns;
  openedMergeRequests: OpenedMergeRequests;
  snapshots: Attachments;
  tokens: Attachments;
  clientCalls: ClientCalls;
  mcpRecords<Data>(username: string, kind: McpRecordKind): McpRecords<Data>;
  changes: Changes;
  close(): Promise<void>;
}

/** PostgreSQL when `url` is given, else SQLite in the data directory. */
export async function openStore({ url, dataDir }: { url?: string; dataDir: string }): Promise<Store> {
  const file = join(dataDir, "duet.db");
  let database: Database | undefined;
  try {
    database = url ? (await import("./postgres.js")).openPostgres(url) : (await import("./sqlite.js")).openSqlite(file);
    await migrate(database);
    return storeOn(database, await storeId(database));
  } catch (error) {
    await database?.close();
    if (error instanceof DuetError) throw error;
    const place = url ? "the database at DUET_DATABASE_URL" : file;
    throw new DuetError("store_unavailable", `Cannot open ${place}: ${messageOf(error)}`, { cause: error });
  }
}

function storeOn(database: Database, id: string): Store {
  const versions = new VersionCache();
  return {
    id,
    sessions: new SessionStore(database),
    stops: new Stops(database),
    openSessions: new OpenSessions(database),
    temporal: new TemporalRecord(database),
    journal: new Journal(database),
    requests: new RequestStore(database),
    answers: new AnswerStore(database),
    catalog: (scope) => new CatalogStore(database, scope, versions),
    audit: new AuditStore(database),
    evaluations: new EvaluationStore(database),
    inbox: new Inbox(database),
    triggerRuns: new TriggerRuns(database),
    openedMergeRequests: new OpenedMergeRequests(database),
    spending: new Spending(database),
    startRates: new StartRates(database),
    signIns: new SignInStore(database),
    leases: new Leases(database),
    snapshots: new Attachments(database, "checkout"),
    tokens: new Attachments(database, "token"),
    clientCalls: new ClientCalls(database),
    mcpRecords: (username, kind) => new McpRecords(database, username, kind),
    changes: database.changes,
    close: () => database.close(),
  };
}

async function storeId({ db }: Database): Promise<string> {
  await db
    .insertInto("settings")
    .values({ key: "id", value: randomBytes(4).toString("hex") })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return (await db.selectFrom("settings").select("value").where("key", "=", "id").executeTakeFirstOrThrow()).value;
}
