import { sql } from "kysely";
import type { Entry, NewEntry } from "../core/entries.js";
import type { Db } from "./database.js";

/** This is plain SQL, because every turn runs it often, and building it with Kysely takes longer than running it. */
export async function insertEntry(tx: Db, id: number, { seq, step, thread, kind, at, ...data }: Entry): Promise<void> {
  await sql`
    insert into journal (session_id, seq, step, thread, kind, at, data)
    values (${id}, ${seq}, ${step}, ${thread}, ${kind}, ${at}, ${JSON.stringify(data)})`.execute(tx);
}

/** Appends an entry that records what was done to a session from outside, and has no other effect. */
export async function appendEntry(tx: Db, id: number, entry: NewEntry): Promise<void> {
  const { last_seq: seq } = await tx
    .updateTable("sessions")
    .set({ last_seq: sql`last_seq + 1` })
    .where("id", "=", id)
    .returning("last_seq")
    .executeTakeFirstOrThrow();
  await insertEntry(tx, id, { ...entry, seq, step: seq, at: Date.now() });
}
