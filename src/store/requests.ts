import type { Request } from "../core/entries.js";
import { ENDED, type RequestKind, requestIdOf, type Shown, statusWhileAsking } from "../core/protocol.js";
import type { Session, SessionRef } from "../core/session.js";
import type { ToolDetails } from "../core/tool-details.js";
import type { Database, Db } from "./database.js";
import { touch } from "./sessions.js";

export interface OpenRequest {
  requestId: string;
  sessionId: number;
  /** Requests of one session and thread form a batch, which one decision can cover. */
  thread: string;
  agent: string;
  kind: RequestKind;
  text: string;
  tool?: { name: string; args: Record<string, unknown> };
  /** What the call would change, where its tool can tell. */
  preview?: ToolDetails;
  askedAt: number;
}

/** Records which of the journal's requests are shown as open. A closed request never opens again. */
export class RequestStore {
  constructor(private readonly database: Database) {}

  /**
   * Opens those of the requests that have no answer. The oldest queued message, if there is one, answers a request for
   * text. Nothing happens if the session is halted, or has been retried since the caller read it.
   */
  open(
    session: SessionRef & Pick<Session, "workflowId">,
    requests: readonly { seq: number; kind: RequestKind }[],
  ): Promise<Shown> {
    const { id } = session;
    return this.database.write(session.rootId, async (tx) => {
      const shown: Shown = { answered: [], again: [] };
      const own = touch(tx, id).where("workflow_id", "=", session.workflowId);
      if ((await own.returning("halted").executeTakeFirst())?.halted !== 0) return shown;
      for (const { seq, kind } of requests) {
        const answer = tx.selectFrom("answers").select("seq").where("session_id", "=", id).where("seq", "=", seq);
        if ((await answer.executeTakeFirst()) || (kind === "input" && (await answerFromQueue(tx, id, seq)))) {
          shown.answered.push(requestIdOf(id, seq));
          await closeRequests(tx, id, [seq]);
          continue;
        }
        const { numInsertedOrUpdatedRows } = await tx
          .insertInto("requests")
          .values({ session_id: id, seq, kind, open: 1 })
          .onConflict((conflict) => conflict.doNothing())
          .executeTakeFirst();
        if (!numInsertedOrUpdatedRows) shown.again.push(requestIdOf(id, seq));
      }
      await projectStatus(tx, id);
      return shown;
    });
  }

  /** Oldest first. */
  async list(sessionIds: readonly number[]): Promise<OpenRequest[]> {
    const rows = await this.database.db
      .selectFrom("requests as r")
      .innerJoin("journal as j", (join) => join.onRef("j.session_id", "=", "r.session_id").onRef("j.seq", "=", "r.seq"))
      .select(["r.session_id", "r.seq", "j.thread", "j.at", "j.data"])
      .where("r.session_id", "in", sessionIds)
      .where("r.open", "=", 1)
      .orderBy("j.at")
      .orderBy("r.seq")
      .execute();
    return rows.map((row) => {
      const { agent, type, text, tool, preview } = JSON.parse(row.data) as Request;
      return {
        requestId: requestIdOf(row.session_id, row.seq),
        sessionId: row.session_id,
        thread: row.thread,
        agent,
        kind: type,
        text,
        tool: tool && { name: tool.name, args: tool.args },
        preview,
        askedAt: row.at,
      };
    });
  }
}

/** The caller must hold the lock on the session's row. */
export async function closeRequests(tx: Db, id: number, seqs: readonly number[]): Promise<void> {
  await tx
    .insertInto("requests")
    .values(seqs.map((seq) => ({ session_id: id, seq, kind: "", open: 0 })))
    .onConflict((conflict) => conflict.columns(["session_id", "seq"]).doUpdateSet({ open: 0 }))
    .execute();
  await projectStatus(tx, id);
}

/** Makes the session's oldest queued message the answer to a request. Resolves to false if none is queued. */
async function answerFromQueue(tx: Db, id: number, seq: number): Promise<boolean> {
  const queue = tx.selectFrom("queued_messages").selectAll().where("session_id", "=", id);
  const first = await queue.orderBy("position").limit(1).executeTakeFirst();
  if (!first) return false;
  await tx.insertInto("answers").values({ session_id: id, seq, decision: first.decision }).execute();
  await tx.deleteFrom("queued_messages").where("session_id", "=", id).where("position", "=", first.position).execute();
  return true;
}

async function projectStatus(tx: Db, id: number): Promise<void> {
  const open = await tx
    .selectFrom("requests")
    .select("kind")
    .where("session_id", "=", id)
    .where("open", "=", 1)
    .execute();
  await touch(tx, id)
    .set({ status: statusWhileAsking(open.map(({ kind }) => kind as RequestKind)) })
    .where("status", "not in", ENDED)
    .execute();
}
