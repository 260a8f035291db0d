import { type Selectable, sql } from "kysely";
import type { Entry, EntryBody, NewEntry } from "../core/entries.js";
import type { Position } from "../core/protocol.js";
import type { SessionRef } from "../core/session.js";
import { Attachments } from "./attachments.js";
import { type Claim, ClaimWatcher } from "./claims.js";
import type { Database, Db } from "./database.js";
import { insertEntry } from "./entry-rows.js";
import { indexMergeRequests } from "./opened-merge-requests.js";
import { closeRequests } from "./requests.js";
import type { Tables } from "./schema.js";
import { Fenced, touch } from "./sessions.js";
import { tally } from "./tally.js";

/** What changes on the session in the same transaction as an append. */
export interface Effects {
  /** How many graph steps to add to the session's count. An answer from a person resets the count. */
  steps?: number;
  /** Tokens to count against the chain's budget. */
  tokens?: number;
  /** Adds the model calls to `spending` at once, because a quota is compared with it. */
  tally?: boolean;
  position?: Position;
  answer?: string;
  /** The entries can be made again, as the result of a read can. They reach the disk with the next write. */
  unsynced?: boolean;
}

/**
 * The text of a reply that is still arriving. Its `id` stays the same if the model call is retried, and the finished
 * reply gets that id too.
 */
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
  readonly #claims: ClaimWatcher;

  constructor(private readonly database: Database) {
    this.#claims = new ClaimWatcher(database);
  }

  /**
   * Takes a thread over, so that earlier attempts cannot append to it. The result also has the session's count of
   * steps.
   */
  claim(session: SessionRef, thread: string): Promise<Claim & { steps: number }> {
    return this.#progress(session, async (tx) => {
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

  /** Calls `onEnded` soon after any process has halted the claim's session. Returns a function that ends the watch. */
  watchClaim(claim: Claim, onEnded: () => void): () => void {
    return this.#claims.watch(claim, onEnded);
  }

  /** Appends all of the entries or none. Rejects with `Fenced` if the claim has ended. */
  async append(
    claim: Claim,
    entries: readonly NewEntry[],
    effects: Effects = {},
  ): Promise<{ entries: Entry[]; steps: number }> {
    const { session } = claim;
    const work = async (tx: Db): ReturnType<typeof insert> => {
      const appended = await insert(tx, session.id, entries, effects);
      // The claim is checked after `insert` has locked the session's row. A new claim needs that lock too, so none can
      // come in between.
      const held = await keepClaim(tx, claim, appended.step);
      if (!held) throw new Fenced(session.id);
      if (effects.tokens) {
        await touch(tx, session.rootId)
          .set({ chain_tokens: sql`chain_tokens + ${effects.tokens}` })
          .execute();
      }
      if (effects.tally) await tally(tx, session.id);
      return appended;
    };
    if (!effects.unsynced) return this.#progress(session, work);
    const appended = await this.database.writeUnsynced(session.rootId, work);
    claim.unsynced = Math.max(claim.unsynced ?? 0, appended.step);
    return appended;
  }

  /** Appends entries without a claim, for code that runs outside a turn. */
  async note(session: SessionRef, entries: readonly NewEntry[]): Promise<void> {
    if (entries.length > 0) await this.database.write(session.rootId, (tx) => insert(tx, session.id, entries, {}));
  }

  /** Marks a created session as running. If the session has no position yet, `first` become its first entries. */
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

  /**
   * Copies another session's entries into a new session. They keep their numbers, because entries refer to each other
   * by number.
   */
  async restore(session: SessionRef, entries: readonly Entry[], effects: Effects): Promise<void> {
    await this.database.write(session.rootId, async (tx) => {
      for (const entry of entries) await insertEntry(tx, session.id, entry);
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

  /** Where the turns of a thread keep what they have read of it so far. */
  bookmarks(thread: string): Attachments {
    return new Attachments(this.database, `bookmark ${thread}`);
  }

  async draft({ session, thread, epoch }: Claim, draft: Omit<Draft, "thread">): Promise<void> {
    const update = sql`
      update threads set draft = ${JSON.stringify(draft)}
      where session_id = ${session.id} and name = ${thread} and epoch = ${epoch}`;
    await this.database.writeUnsynced(session.rootId, (tx) => update.execute(tx));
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

  #progress<T>(session: SessionRef, work: (tx: Db) => Promise<T>): Promise<T> {
    return this.database.write(session.rootId, work, "progress");
  }
}

// The statements below are plain SQL, because every turn runs them often, and building them with Kysely takes longer
// than running them.

async function insert(
  tx: Db,
  id: number,
  added: readonly NewEntry[],
  effects: Effects,
): Promise<{ entries: Entry[]; step: number; steps: number }> {
  const answered = added.flatMap((entry) => (entry.kind === "answer" ? [entry.request] : []));
  const at = Date.now();
  const { position = null, answer = null } = columns(effects);
  const { rows } = await sql<{ last_seq: number; steps: number }>`
    update sessions set updated_at = ${at}, last_seq = last_seq + ${added.length},
      steps = steps * ${answered.length > 0 ? 0 : 1} + ${effects.steps ?? 0},
      position = coalesce(${position}, position), answer = coalesce(${answer}, answer)
    where id = ${id} returning last_seq, steps`.execute(tx);
  if (!rows[0]) throw new Fenced(id);
  const { last_seq, steps } = rows[0];
  const step = last_seq - added.length + 1;
  const entries = added.map((entry, index): Entry => ({ ...entry, seq: step + index, step, at }));
  for (const entry of entries) await insertEntry(tx, id, entry);
  await indexMergeRequests(tx, id, entries);
  if (answered.length > 0) await closeRequests(tx, id, answered);
  return { entries, step, steps };
}

function columns({ position, answer }: Effects): { position?: string; answer?: string } {
  return { position: JSON.stringify(position), answer: JSON.stringify(answer) };
}

/**
 * Clears the thread's draft, and says whether the claim still holds. A claim also ends if the database has crashed and
 * lost its unsynced entry, because its turn would go on from a result that is not in the journal. That entry must come
 * before `firstNew`, which could otherwise have taken its number.
 */
async function keepClaim(tx: Db, { session, thread, epoch, unsynced = 0 }: Claim, firstNew: number): Promise<boolean> {
  const { numAffectedRows } = await sql`
    update threads set draft = null
    where session_id = ${session.id} and name = ${thread} and epoch = ${epoch} and (${unsynced} = 0 or exists (
      select 1 from journal
      where session_id = ${session.id} and seq = ${unsynced} and seq < ${firstNew} and thread = ${thread}))`.execute(
    tx,
  );
  return Boolean(numAffectedRows);
}

function toEntry({ seq, step, thread, kind, at, data }: Selectable<Tables["journal"]>): Entry {
  return { seq, step, thread, kind, at, ...JSON.parse(data) };
}
