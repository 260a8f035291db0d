import { type Selectable, sql } from "kysely";
import type { Position } from "../workflows/protocol.js";
import type { Database, Db } from "./database.js";
import type { Entry, EntryBody, NewEntry } from "./entries.js";
import { closeRequests } from "./requests.js";
import type { Tables } from "./schema.js";
import type { SessionRef } from "./session-types.js";
import { Fenced, touch } from "./sessions.js";

/** The right to append for one thread. It lapses when the thread is claimed again or the session is halted. */
export interface Claim {
  session: SessionRef;
  thread: string;
  epoch: number;
}

/** What changes on the session in the same transaction as an append. */
export interface Effects {
  /** Graph steps to count. An answer from a person starts the count anew. */
  steps?: number;
  /** Tokens to count against the chain's budget. */
  tokens?: number;
  position?: Position;
  answer?: string;
}

/** The text of a reply that is still arriving. `id` is the same in a repeated call, and for the reply itself. */
export interface Draft {
  id: string;
  thread: string;
  text: string;
}

export interface JournalQuery<Kind> {
  after?: number;
  threads?: readonly string[];
  kinds?: readonly Kind[];
  limit?: number;
}

export class Journal {
  constructor(private readonly database: Database) {}

  /** Takes a thread over from any earlier attempt. Also gives the session's count of steps. */
  claim(session: SessionRef, thread: string): Promise<Claim & { steps: number }> {
    return this.database.write(session.rootId, async (tx) => {
      const row = await touch(tx, session.id).returning(["halted", "steps"]).executeTakeFirst();
      if (row?.halted !== 0) throw new Fenced(session.id);
      const { epoch } = await tx
        .insertInto("threads")
        .values({ session_id: session.id, name: thread, epoch: 1 })
        .onConflict((conflict) =>
          conflict.columns(["session_id", "name"]).doUpdateSet({ epoch: sql`threads.epoch + 1`, draft: null }),
        )
        .returning("epoch")
        .executeTakeFirstOrThrow();
      return { session, thread, epoch, steps: row.steps };
    });
  }

  /** Appends all of the entries or none. Rejects with `Fenced` when the claim has lapsed. */
  append(
    claim: Claim,
    entries: readonly NewEntry[],
    effects: Effects = {},
  ): Promise<{ entries: Entry[]; steps: number }> {
    const { session } = claim;
    return this.database.write(session.rootId, async (tx) => {
      const appended = await insert(tx, session.id, entries, effects);
      // Checked after `insert` has locked the session's row, which a claim locks too.
      const held = await setDraft(tx, claim, null);
      if (!held) throw new Fenced(session.id);
      if (effects.tokens) {
        await touch(tx, session.rootId)
          .set({ chain_tokens: sql`chain_tokens + ${effects.tokens}` })
          .execute();
      }
      return appended;
    });
  }

  /** Appends from outside any turn. */
  async note(session: SessionRef, entries: readonly NewEntry[]): Promise<void> {
    if (entries.length > 0) await this.database.write(session.rootId, (tx) => insert(tx, session.id, entries, {}));
  }

  /** Marks a created session as running. One that has no position yet gets `first` as its first entries. */
  begin(session: SessionRef, first: readonly NewEntry[], position: Position): Promise<Position> {
    return this.database.write(session.rootId, async (tx) => {
      const row = await touch(tx, session.id)
        .set({ status: sql`case status when 'created' then 'running' else status end` })
        .returning("position")
        .executeTakeFirstOrThrow();
      if (row.position !== null) return JSON.parse(row.position) as Position;
      await insert(tx, session.id, first, { position });
      return position;
    });
  }

  /** Gives a new session a past. The entries keep their numbers, since they refer to each other by them. */
  async restore(session: SessionRef, entries: readonly Entry[], effects: Effects): Promise<void> {
    await this.database.write(session.rootId, async (tx) => {
      for (const entry of entries) await tx.insertInto("journal").values(toRow(session.id, entry)).execute();
      await touch(tx, session.id)
        .set({ last_seq: entries.at(-1)?.seq ?? 0, ...columns(effects) })
        .execute();
    });
  }

  async read<Kind extends EntryBody["kind"]>(id: number, query: JournalQuery<Kind> = {}): Promise<Entry<Kind>[]> {
    let select = this.database.db.selectFrom("journal").selectAll().where("session_id", "=", id).orderBy("seq");
    if (query.after) select = select.where("seq", ">", query.after);
    if (query.threads) select = select.where("thread", "in", query.threads);
    if (query.kinds) select = select.where("kind", "in", query.kinds as readonly string[]);
    if (query.limit) select = select.limit(query.limit);
    return (await select.execute()).map(toEntry) as Entry<Kind>[];
  }

  async draft(claim: Claim, draft: Omit<Draft, "thread">): Promise<void> {
    await this.database.write(claim.session.rootId, (tx) => setDraft(tx, claim, JSON.stringify(draft)));
  }

  async drafts(id: number): Promise<Draft[]> {
    const rows = await this.database.db
      .selectFrom("threads")
      .select(["name", "draft"])
      .where("session_id", "=", id)
      .orderBy("name")
      .execute();
    return rows.flatMap(({ name, draft }) => (draft === null ? [] : [{ ...JSON.parse(draft), thread: name }]));
  }
}

async function insert(
  tx: Db,
  id: number,
  added: readonly NewEntry[],
  effects: Effects,
): Promise<{ entries: Entry[]; steps: number }> {
  const answered = added.flatMap((entry) => (entry.kind === "answer" ? [entry.request] : []));
  const { last_seq, steps } = await touch(tx, id)
    .set({
      last_seq: sql`last_seq + ${added.length}`,
      steps: answered.length > 0 ? (effects.steps ?? 0) : sql`steps + ${effects.steps ?? 0}`,
      ...columns(effects),
    })
    .returning(["last_seq", "steps"])
    .executeTakeFirstOrThrow();
  const step = last_seq - added.length + 1;
  const at = Date.now();
  const entries = added.map((entry, index): Entry => ({ ...entry, seq: step + index, step, at }));
  for (const entry of entries) await tx.insertInto("journal").values(toRow(id, entry)).execute();
  if (answered.length > 0) await closeRequests(tx, id, answered);
  return { entries, steps };
}

function columns({ position, answer }: Effects): { position?: string; answer?: string } {
  return { position: JSON.stringify(position), answer: JSON.stringify(answer) };
}

async function setDraft(tx: Db, claim: Claim, draft: string | null): Promise<boolean> {
  const result = await tx
    .updateTable("threads")
    .set({ draft })
    .where("session_id", "=", claim.session.id)
    .where("name", "=", claim.thread)
    .where("epoch", "=", claim.epoch)
    .executeTakeFirst();
  return result.numUpdatedRows > 0;
}

function toRow(id: number, { seq, step, thread, kind, at, ...data }: Entry): Tables["journal"] {
  return { session_id: id, seq, step, thread, kind, at, data: JSON.stringify(data) };
}

function toEntry({ seq, step, thread, kind, at, data }: Selectable<Tables["journal"]>): Entry {
  return { seq, step, thread, kind, at, ...JSON.parse(data) };
}
