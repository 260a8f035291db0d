import { type Selectable, sql } from "kysely";
import type { Evaluation, EvaluationPlan, RunResult } from "../core/evaluation.js";
import { ENDED } from "../core/protocol.js";
import type { SessionSpec } from "../core/session.js";
import type { Figures } from "../core/spending.js";
import type { Database } from "./database.js";
import type { Tables } from "./schema.js";
import { figuresOf, SUMS } from "./spending.js";
import { HOUR_MS } from "./tally.js";

/** Keeps each evaluation's plan and the results of its runs. Its sessions are stored like any others. */
export class EvaluationStore {
  constructor(private readonly database: Database) {}

  async create(user: string, workflowId: string, plan: EvaluationPlan): Promise<Evaluation> {
    const now = Date.now();
    const row = { workflow_id: workflowId, username: user, plan: JSON.stringify(plan), status: "running" };
    const inserted = await this.database.write(undefined, (tx) =>
      tx
        .insertInto("evaluations")
        .values({ ...row, created_at: now, updated_at: now })
        .returningAll()
        .executeTakeFirstOrThrow(),
    );
    return toEvaluation(inserted);
  }

  async find(id: number): Promise<Evaluation | undefined> {
    if (!Number.isInteger(id) || Math.abs(id) >= 2 ** 31) return undefined;
    const row = await this.database.db.selectFrom("evaluations").selectAll().where("id", "=", id).executeTakeFirst();
    return row && toEvaluation(row);
  }

  /** The evaluation that a session belongs to, if any. */
  async of({ evaluation }: Pick<SessionSpec, "evaluation">): Promise<Evaluation | undefined> {
    return evaluation && this.find(evaluation.id);
  }

  /** Newest first. Without a user, it lists everybody's. */
  async list(user: string | undefined, limit: number): Promise<Evaluation[]> {
    const all = this.database.db.selectFrom("evaluations").selectAll().orderBy("id", "desc").limit(limit);
    return (await (user === undefined ? all : all.where("username", "=", user)).execute()).map(toEvaluation);
  }

  /** Does nothing if the evaluation has ended already. */
  async end(id: number, status: Evaluation["status"]): Promise<void> {
    await this.database.write(undefined, (tx) =>
      tx
        .updateTable("evaluations")
        .set({ status, updated_at: Date.now() })
        .where("id", "=", id)
        .where("status", "=", "running")
        .execute(),
    );
  }

  /** Saves what is known of a run. Once it is saved as `done`, it no longer changes. */
  async saveRun(id: number, number: number, result: RunResult, done: boolean): Promise<void> {
    const values = { result: JSON.stringify(result), done: Number(done) };
    await this.database.write(undefined, (tx) =>
      tx
        .insertInto("evaluation_runs")
        .values({ evaluation_id: id, number, ...values })
        .onConflict((conflict) =>
          conflict.columns(["evaluation_id", "number"]).doUpdateSet(values).where("evaluation_runs.done", "=", 0),
        )
        .execute(),
    );
  }

  async run(id: number, number: number): Promise<{ result: RunResult; done: boolean } | undefined> {
    const runs = this.database.db.selectFrom("evaluation_runs").selectAll().where("evaluation_id", "=", id);
    const row = await runs.where("number", "=", number).executeTakeFirst();
    return row && { result: JSON.parse(row.result), done: row.done === 1 };
  }

  /** The runs that are done, by their numbers. */
  async results(id: number): Promise<Map<number, RunResult>> {
    const runs = this.database.db.selectFrom("evaluation_runs").selectAll().where("evaluation_id", "=", id);
    const rows = await runs.where("done", "=", 1).execute();
    return new Map(rows.map(({ number, result }) => [number, JSON.parse(result)]));
  }

  async countDone(id: number): Promise<number> {
    const runs = this.database.db.selectFrom("evaluation_runs").select("number").where("evaluation_id", "=", id);
    return (await runs.where("done", "=", 1).execute()).length;
  }

  async openSessionIds(id: number): Promise<number[]> {
    const sessions = this.database.db.selectFrom("sessions").select("id").where("evaluation_id", "=", id);
    return (await sessions.where("status", "not in", ENDED).execute()).map((row) => row.id);
  }

  /** What its sessions have used. Each of their model calls is tallied as it is journaled. */
  async spent(id: number): Promise<Figures> {
    const { rows } = await sql<Figures>`
      select ${SUMS} from sessions join spending
        on spending.username = sessions.username and hour > created_at - ${sql.lit(HOUR_MS)} and session_id = sessions.id
      where evaluation_id = ${id}`.execute(this.database.db);
    return figuresOf(rows[0] as Figures);
  }

  /** Removes the evaluations that ended before this time. */
  async prune(cutoff: number): Promise<void> {
    await this.database.write(undefined, (tx) =>
      tx.deleteFrom("evaluations").where("status", "!=", "running").where("updated_at", "<", cutoff).execute(),
    );
  }
}

function toEvaluation(row: Selectable<Tables["evaluations"]>): Evaluation {
  return {
    ...JSON.parse(row.plan),
    id: row.id,
    workflowId: row.workflow_id,
    user: row.username,
    status: row.status,
    createdAt: row.created_at,
  };
}
