import { isDeepStrictEqual } from "node:util";
import { type Accepted, type Decision, parseRequestId, requestIdOf } from "../core/protocol.js";
import type { SessionRef } from "../core/session.js";
import type { Database, Db } from "./database.js";
import { closeRequests } from "./requests.js";
import { touch } from "./sessions.js";

/**
 * The answers that Duet has accepted, one for each request. The first to be stored wins. An answer stays here whatever
 * becomes of its session's workflow, and the next turn of its thread copies it to the journal.
 */
export class AnswerStore {
  constructor(private readonly database: Database) {}

  /** Stores the answers if all of their requests are open, and resolves to whether it did. */
  accept(session: SessionRef, answers: readonly Accepted[]): Promise<boolean> {
    return this.database.write(session.rootId, async (tx) => {
      const { halted } = await touch(tx, session.id).returning("halted").executeTakeFirstOrThrow();
      const open = await tx
        .selectFrom("requests")
        .select("seq")
        .where("session_id", "=", session.id)
        .where("seq", "in", answers.map(seqOf))
        .where("open", "=", 1)
        .execute();
      if (halted || open.length < answers.length) return false;
      await insert(tx, session.id, answers);
      await closeRequests(tx, session.id, answers.map(seqOf));
      return true;
    });
  }

  /**
   * Stores answers that a workflow has matched with its requests, even if the session has been stopped since. Resolves
   * to false if one of the requests has a different answer. Storing the same answers again changes nothing.
   */
  keep(session: SessionRef, answers: readonly Accepted[]): Promise<boolean> {
    return this.database.write(session.rootId, async (tx) => {
      const { halted } = await touch(tx, session.id).returning("halted").executeTakeFirstOrThrow();
      const earlier = await read(tx, session.id, answers.map(seqOf));
      if (earlier.length > 0) return isDeepStrictEqual(earlier, JSON.parse(JSON.stringify(answers)));
      await insert(tx, session.id, answers);
      if (!halted) await closeRequests(tx, session.id, answers.map(seqOf));
      return true;
    });
  }

  /** The answers to those of the requests that have one, in the order of the requests' numbers. */
  to(sessionId: number, seqs: readonly number[]): Promise<Accepted[]> {
    return read(this.database.db, sessionId, seqs);
  }

  /**
   * Stores a message that the session is not asking for yet. It answers the session's next request for text. Resolves to
   * its position in the queue.
   */
  queue(session: SessionRef, message: Decision): Promise<number> {
    return this.database.write(session.rootId, async (tx) => {
      await touch(tx, session.id).execute();
      const position = ((await lastQueued(tx, session.id))?.position ?? 0) + 1;
      await tx
        .insertInto("queued_messages")
        .values({ session_id: session.id, position, decision: JSON.stringify(message) })
        .execute();
      return position;
    });
  }

  /** Takes a message out of the queue, because the request that brought it was refused after all. */
  async unqueue(session: SessionRef, position: number): Promise<void> {
    await this.database.write(session.rootId, (tx) =>
      tx.deleteFrom("queued_messages").where("session_id", "=", session.id).where("position", "=", position).execute(),
    );
  }

  /** The newest message in the session's queue, and the newest answer that it has been given. */
  async latest(sessionId: number): Promise<{ queued?: Decision; given?: Decision }> {
    const { db } = this.database;
    // The queue is read first, so that a message that leaves it meanwhile is found among the answers.
    const queued = await lastQueued(db, sessionId);
    const answers = db.selectFrom("answers").select("decision").where("session_id", "=", sessionId);
    const given = await answers.orderBy("seq", "desc").limit(1).executeTakeFirst();
    return { queued: queued && JSON.parse(queued.decision), given: given && JSON.parse(given.decision) };
  }

  /** The requests that were answered before this time, and whose workflows may not have been told. Oldest first. */
  async unsent(before: number, limit: number): Promise<string[]> {
    const rows = await this.database.db
      .selectFrom("answers")
      .select(["session_id", "seq"])
      .where("unsent_since", "<", before)
      .orderBy("unsent_since")
      .limit(limit)
      .execute();
    return rows.map((row) => requestIdOf(row.session_id, row.seq));
  }

  /** This need not reach the disk, since telling a workflow twice does no harm. */
  async markSent(session: SessionRef, requestIds: readonly string[]): Promise<void> {
    const seqs = requestIds.map((requestId) => seqOf({ requestId }));
    await this.database.writeUnsynced(session.rootId, (tx) =>
      tx
        .updateTable("answers")
        .set({ unsent_since: null })
        .where("session_id", "=", session.id)
        .where("seq", "in", seqs)
        .execute(),
    );
  }
}

function seqOf({ requestId }: Pick<Accepted, "requestId">): number {
  return parseRequestId(requestId).seq;
}

async function insert(tx: Db, id: number, answers: readonly Accepted[]): Promise<void> {
  const rows = answers.map(({ requestId, ...decision }) => ({
    session_id: id,
    seq: seqOf({ requestId }),
    decision: JSON.stringify(decision),
    unsent_since: Date.now(),
  }));
  await tx.insertInto("answers").values(rows).execute();
}

async function read(db: Db, id: number, seqs: readonly number[]): Promise<Accepted[]> {
  if (seqs.length === 0) return [];
  const rows = await db
    .selectFrom("answers")
    .select(["seq", "decision"])
    .where("session_id", "=", id)
    .where("seq", "in", seqs)
    .orderBy("seq")
    .execute();
  return rows.map(({ seq, decision }) => ({ ...JSON.parse(decision), requestId: requestIdOf(id, seq) }));
}

function lastQueued(db: Db, id: number): Promise<{ position: number; decision: string } | undefined> {
  const queue = db.selectFrom("queued_messages").select(["position", "decision"]).where("session_id", "=", id);
  return queue.orderBy("position", "desc").limit(1).executeTakeFirst();
}
