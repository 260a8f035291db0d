import { sql } from "kysely";
import { ENDED, type Failure, type Status } from "../core/protocol.js";
import type { SessionRef } from "../core/session.js";
import type { Db } from "./database.js";
import { appendEntry } from "./entry-rows.js";

// These are the steps of ending a session. Each runs in its caller's transaction.

/**
 * Makes the journal refuse every further append and claim for the session, also from attempts that still run. People
 * have seen the replies that were arriving, so the text so far is kept.
 */
export async function fence(tx: Db, id: number): Promise<void> {
  await tx.updateTable("sessions").set({ halted: 1 }).where("id", "=", id).execute();
  const threads = tx.updateTable("threads").where("session_id", "=", id);
  for (const { name, draft } of await threads.set({ epoch: sql`epoch + 1` }).returning(["name", "draft"]).execute()) {
    if (draft === null) continue;
    await appendEntry(tx, id, { thread: name, kind: "unfinished", text: JSON.parse(draft).text });
    await threads.set({ draft: null }).where("name", "=", name).execute();
  }
}

/** Saves the ending of a session whose row is locked, and removes what only an open session needs. */
export async function saveEnding(tx: Db, id: number, status: Status, error?: Failure): Promise<void> {
  await tx
    .updateTable("sessions")
    .set({ status, error: error ? JSON.stringify(error) : null, updated_at: Date.now() })
    .where("id", "=", id)
    .execute();
  await fence(tx, id);
  await tx.deleteFrom("requests").where("session_id", "=", id).execute();
  await tx.deleteFrom("client_calls").where("session_id", "=", id).execute();
  // The owner's token is always deleted. The snapshot of edits is kept unless the session finished, since a retry needs
  // it.
  const attachments = tx.deleteFrom("attachments").where("session_id", "=", id);
  await (status === "finished" ? attachments : attachments.where("name", "=", "token")).execute();
}

/** Ends a session as stopped unless it has ended already, and notes that its workflow has yet to be told. */
export async function saveStop(tx: Db, id: number, reason: string): Promise<void> {
  const { status, workflow_id, first_run_id } = await lock(tx, id);
  if (ENDED.includes(status as Status)) return;
  await saveEnding(tx, id, "stopped", { code: "stopped", message: reason });
  await tx
    .insertInto("unsent_stops")
    .values({ session_id: id, workflow_id, first_run_id })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** Stops every descendant of a session. The caller has called `lockFamily`, which gave their ids. */
export async function stopDescendants(tx: Db, id: number, descendants: readonly number[]): Promise<void> {
  for (const descendant of descendants) await saveStop(tx, descendant, `Session ${id}, which started it, was stopped.`);
}

/**
 * Locks the rows of a session and its descendants, so that none of them can gain a child, and resolves to the ids of
 * the descendants. The newest row is locked first, because a turn locks its own session's row before its root's.
 */
export async function lockFamily(tx: Db, session: SessionRef): Promise<number[]> {
  const locked = new Set<number>();
  for (;;) {
    const chain = tx.selectFrom("sessions").select(["id", "parent_id"]).where("root_id", "=", session.rootId);
    const descendants = below(session.id, await chain.orderBy("id").execute()).map(({ id }) => id);
    const unlocked = [session.id, ...descendants].filter((id) => !locked.has(id));
    if (unlocked.length === 0) return descendants;
    for (const id of unlocked.reverse()) locked.add((await lock(tx, id)).id);
  }
}

/** Picks a session's descendants from the rows of its chain, which are in the order of their ids. */
export function below<Row extends { id: number; parent_id: number | null }>(id: number, chain: readonly Row[]): Row[] {
  const inside = new Set<number | null>([id]);
  return chain.filter((row) => inside.has(row.parent_id) && inside.add(row.id));
}

/** Locks a row with an update that changes nothing, since SQLite has no `for update`. */
export function lock(
  tx: Db,
  id: number,
): Promise<{ id: number; status: string; workflow_id: string; first_run_id: string | null }> {
  return tx
    .updateTable("sessions")
    .set({ halted: sql`halted` })
    .where("id", "=", id)
    .returning(["id", "status", "workflow_id", "first_run_id"])
    .executeTakeFirstOrThrow();
}
