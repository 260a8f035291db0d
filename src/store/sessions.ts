import type { Selectable, UpdateQueryBuilder, UpdateResult } from "kysely";
import { SHARED } from "../core/entries.js";
import { ENDED, type Failure, type Status } from "../core/protocol.js";
import type { Budget, Session, SessionRef, SessionSpec } from "../core/session.js";
import { DuetError } from "../errors.js";
import type { Database, Db } from "./database.js";
import { below, fence, lock, lockFamily, saveEnding, stopDescendants } from "./endings.js";
import { appendEntry } from "./entry-rows.js";
import type { Tables } from "./schema.js";
import { searchColumns } from "./search.js";
import { type SessionFilter, selectSessions } from "./session-filter.js";
import { decodeSpec, encodeSpec } from "./stored-spec.js";

export interface NewSession {
  /** Creating a second session with the same origin returns the first. */
  origin?: string;
  workflowId: string;
  user: string;
  spec: SessionSpec;
  parent?: SessionRef;
}

export const fromJson = <T>(text: string | null): T | undefined => (text === null ? undefined : JSON.parse(text));

/** A session in one of its workflows. A retry gives it another, which the earlier one must not stop. */
type SessionRun = SessionRef & Pick<Session, "workflowId">;

/** Keeps one row for each session, with what was decided at its admission and its current status. */
export class SessionStore {
  constructor(private readonly database: Database) {}

  /**
   * Stores a new session. `admitChild` is called with the number of children that the parent has, and throws to refuse
   * another.
   */
  create(session: NewSession, admitChild?: (siblings: number) => void): Promise<Session> {
    const { origin, parent, spec } = session;
    return this.database.write(parent?.rootId, async (tx) => {
      // The parent's row is locked first: otherwise two parallel starts would both see a free slot.
      if (parent) await lockParent(tx, parent.id);
      const existing = origin === undefined ? undefined : await byOrigin(tx, origin);
      if (existing) return existing;
      if (parent) {
        const siblings = await tx
          .selectFrom("sessions")
          .select("id")
          .where("root_id", "=", parent.rootId)
          .where("parent_id", "=", parent.id)
          .execute();
        admitChild?.(siblings.length);
      }
      const now = Date.now();
      const row = await tx
        .insertInto("sessions")
        .values({
          origin,
          workflow_id: session.workflowId,
          username: session.user,
          container: spec.container.path.toLowerCase(),
          name: nameOf(spec),
          ...searchColumns(spec),
          parent_id: parent?.id,
          root_id: parent?.rootId,
          evaluation_id: spec.evaluation?.id,
          spec: encodeSpec(spec),
          status: "created",
          created_at: now,
          updated_at: now,
        })
        // This update changes nothing. It makes an insert that lost a race for the same origin return the existing row.
        .onConflict((conflict) => conflict.column("origin").doUpdateSet({ origin: origin ?? null }))
        .returningAll()
        .executeTakeFirstOrThrow();
      return toSession(row);
    });
  }

  async find(id: number): Promise<Session | undefined> {
    if (!Number.isInteger(id) || Math.abs(id) >= 2 ** 31) return undefined;
    const row = await this.database.db.selectFrom("sessions").selectAll().where("id", "=", id).executeTakeFirst();
    return row && toSession(row);
  }

  async get(id: number): Promise<Session> {
    const session = await this.find(id);
    if (!session) throw new DuetError("session_not_found", `There is no session ${id}.`);
    return session;
  }

  findByOrigin(origin: string): Promise<Session | undefined> {
    return byOrigin(this.database.db, origin);
  }

  /** Finds the newest session with this workflow id, since an id can be used again. */
  async findByWorkflow(workflowId: string): Promise<Session | undefined> {
    const row = await this.database.db
      .selectFrom("sessions")
      .selectAll()
      .where("workflow_id", "=", workflowId)
      .orderBy("id", "desc")
      .executeTakeFirst();
    return row && toSession(row);
  }

  /** Newest first. */
  async list(filter: SessionFilter): Promise<Session[]> {
    const query = selectSessions(this.database.db, filter);
    return (await query.execute()).map(toSession);
  }

  async countOpen(): Promise<Map<string, number>> {
    const rows = await this.database.db
      .selectFrom("sessions")
      .select(({ fn }) => ["status", fn.countAll<number>().as("count")])
      .where("status", "not in", ENDED)
      .groupBy("status")
      .execute();
    return new Map(rows.map(({ status, count }) => [status, count]));
  }

  /** Children, their children and so on, each after its parent. */
  async descendants(session: SessionRef): Promise<Session[]> {
    const chain = await this.database.db
      .selectFrom("sessions")
      .selectAll()
      .where("root_id", "=", session.rootId)
      .orderBy("id")
      .execute();
    return below(session.id, chain).map(toSession);
  }

  async amend(session: SessionRef, changes: Partial<SessionSpec>): Promise<void> {
    await this.database.write(session.rootId, async (tx) => {
      const { spec } = await touch(tx, session.id).returning("spec").executeTakeFirstOrThrow();
      const amended: SessionSpec = { ...decodeSpec(spec), ...changes };
      await touch(tx, session.id)
        .set({ spec: encodeSpec(amended), name: nameOf(amended), ...searchColumns(amended) })
        .execute();
    });
  }

  /** Ties the session to the first run of its workflow. Resolves to false if another run has it already. */
  bindRun({ id, workflowId }: SessionRun, firstRunId: string): Promise<boolean> {
    return this.database.write(undefined, async (tx) => {
      const bound = await touch(tx, id)
        .set({ first_run_id: firstRunId })
        .where("workflow_id", "=", workflowId)
        .where((where) => where("first_run_id", "is", null).or("first_run_id", "=", firstRunId))
        .executeTakeFirst();
      return bound.numUpdatedRows > 0;
    });
  }

  /**
   * Makes the journal refuse every further append and claim for the session, also from attempts that are still running.
   * Like `end`, it does nothing if the session has been retried since the caller read it.
   */
  async halt(session: SessionRun): Promise<void> {
    await this.database.write(session.rootId, async (tx) => {
      const own = await touch(tx, session.id).where("workflow_id", "=", session.workflowId).executeTakeFirst();
      if (own.numUpdatedRows > 0) await fence(tx, session.id);
    });
  }

  /**
   * Ends a session unless it has ended already, and returns it. With `only`, it is ended only if it has one of those
   * statuses. A session that ends as stopped takes its descendants with it.
   */
  end(session: SessionRun, status: Status, error?: Failure, only?: readonly Status[]): Promise<Session> {
    const { id } = session;
    return this.database.write(session.rootId, async (tx) => {
      const descendants = status === "stopped" ? await lockFamily(tx, session) : [];
      const row = await lock(tx, id);
      const mayEnd = only ? only.includes(row.status as Status) : !ENDED.includes(row.status as Status);
      if (mayEnd && row.workflow_id === session.workflowId) {
        await saveEnding(tx, id, status, error);
        await stopDescendants(tx, id, descendants);
      }
      return toSession(await tx.selectFrom("sessions").selectAll().where("id", "=", id).executeTakeFirstOrThrow());
    });
  }

  /**
   * Makes a failed or stopped session ready for a new workflow, and moves its ending to the journal. Resolves to false if
   * it has any other status.
   */
  reopen({ id, rootId }: SessionRef, workflowId: string, by?: string): Promise<boolean> {
    return this.database.write(rootId, async (tx) => {
      const { status } = await lock(tx, id);
      if (status !== "failed" && status !== "stopped") return false;
      const { error } = await touch(tx, id).returning("error").executeTakeFirstOrThrow();
      await appendEntry(tx, id, { thread: SHARED, kind: "retried", status, error: fromJson(error), by });
      await touch(tx, id)
        .set({ status: "created", workflow_id: workflowId, first_run_id: null, error: null, halted: 0, steps: 0 })
        .execute();
      return true;
    });
  }

  /**
   * Counts one model call against the chain's budget. If the budget is used up, resolves to the limit that was reached.
   */
  spendCall(rootId: number, budget: Budget): Promise<"tokens" | "modelCalls" | undefined> {
    return this.database.write(undefined, async (tx) => {
      const used = await touch(tx, rootId).returning(["chain_calls", "chain_tokens"]).executeTakeFirstOrThrow();
      if (used.chain_tokens >= (budget.tokens ?? Infinity)) return "tokens";
      if (used.chain_calls >= (budget.modelCalls ?? Infinity)) return "modelCalls";
      await touch(tx, rootId)
        .set({ chain_calls: used.chain_calls + 1 })
        .execute();
      return undefined;
    });
  }

  /** Removes sessions with their journals, and the catalogs that were made only for them. */
  async remove(ids: readonly number[], catalogs: readonly string[]): Promise<void> {
    await this.database.write(undefined, async (tx) => {
      if (ids.length > 0) await tx.deleteFrom("sessions").where("id", "in", ids).execute();
      for (const scope of catalogs) {
        const users = tx.selectFrom("sessions").select("id").where("spec", "like", `%"catalog":"${scope}"%`);
        if (await users.limit(1).executeTakeFirst()) continue;
        for (const table of ["catalog_consumers", "catalog_versions", "catalog_items"] as const) {
          await tx.deleteFrom(table).where("scope", "=", scope).execute();
        }
      }
    });
  }
}

/** An update of a session's row, which also locks the row until the transaction ends. */
export function touch(tx: Db, id: number): UpdateQueryBuilder<Tables, "sessions", "sessions", UpdateResult> {
  return tx.updateTable("sessions").set({ updated_at: Date.now() }).where("id", "=", id);
}

export class Fenced extends DuetError {
  constructor(sessionId: number) {
    super("fenced", `Session ${sessionId} has ended, or a newer attempt has taken this turn over.`);
  }
}

/**
 * Locks the parent's row, and throws if the parent has failed or was stopped. A finished parent may still get a child,
 * because its last comment can fire a trigger.
 */
async function lockParent(tx: Db, id: number): Promise<void> {
  const row = await touch(tx, id).returning(["halted", "status"]).executeTakeFirst();
  if (row?.halted !== 0 && row?.status !== "finished") throw new Fenced(id);
}

async function byOrigin(db: Db, origin: string): Promise<Session | undefined> {
  const row = await db.selectFrom("sessions").selectAll().where("origin", "=", origin).executeTakeFirst();
  return row && toSession(row);
}

function nameOf({ subject }: SessionSpec): string {
  return subject.from === "foundational" ? subject.reference : subject.from;
}

function toSession(row: Selectable<Tables["sessions"]>): Session {
  return {
    ...decodeSpec(row.spec),
    id: row.id,
    workflowId: row.workflow_id,
    firstRunId: row.first_run_id ?? undefined,
    user: row.username,
    parentId: row.parent_id ?? undefined,
    rootId: row.root_id ?? row.id,
    status: row.status as Status,
    position: fromJson(row.position),
    answer: fromJson(row.answer),
    error: fromJson(row.error),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}
