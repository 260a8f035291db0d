/**
 * The journal is the record of what each model call used, and `spending` is a sum of it that outlives pruning. Each
 * session has a mark up to which its journal has been added. The mark moves in the transaction that adds, so no call
 * is counted twice, whoever tallies and however often.
 */
import { sql } from "kysely";
import type { Reply } from "../core/entries.js";
import type { SessionSpec } from "../core/session.js";
import { plain } from "../core/text.js";
import { type Spend, spendOf, totalSpend } from "../core/usage.js";
import type { Db } from "./database.js";

export const HOUR_MS = 3_600_000;

/** How many entries are held in memory at once. */
const PAGE = 500;

/** The columns of `spending` that are summed, by the name of their figure. */
export const FIGURE_COLUMNS = {
  modelCalls: "model_calls",
  pricedCalls: "priced_calls",
  inputTokens: "input_tokens",
  cachedInputTokens: "cached_input_tokens",
  cacheWriteTokens: "cache_write_tokens",
  outputTokens: "output_tokens",
  reasoningTokens: "reasoning_tokens",
  cost: "cost",
} as const satisfies Record<keyof Spend, string>;

interface Sum {
  hour: number;
  model: string;
  spend: Spend;
}

/** Adds the model calls that a session has journaled since its mark to `spending`. */
export async function tally(tx: Db, id: number): Promise<void> {
  // The update changes nothing. It locks the mark, so that a second tally waits and then starts where this one ends.
  const { rows } = await sql<{ seq: number }>`
    insert into tally_marks (session_id, seq) select id, 0 from sessions where id = ${id}
    on conflict (session_id) do update set seq = tally_marks.seq returning seq`.execute(tx);
  const [mark] = rows;
  if (!mark) return;
  const session = await tx
    .selectFrom("sessions")
    .select(["username", "container", "spec", "last_seq"])
    .where("id", "=", id)
    .executeTakeFirstOrThrow();
  const { subject, forkedFrom }: SessionSpec = JSON.parse(session.spec);
  const flow = plain(subject.name).toWellFormed();
  // A fork's earlier steps are copies, whose calls the original session has paid for.
  const range = { after: mark.seq, upTo: session.last_seq, fromStep: forkedFrom?.step ?? 0 };
  const figures = Object.entries(FIGURE_COLUMNS) as [keyof Spend, string][];
  const columns = figures.map(([, column]) => column);
  for (const { hour, model, spend } of await sumsOf(tx, id, range)) {
    await sql`
      insert into spending (session_id, hour, model, username, container, flow, ${sql.raw(columns.join(", "))})
      values (${id}, ${hour}, ${model}, ${session.username}, ${session.container}, ${flow},
        ${sql.join(figures.map(([figure]) => spend[figure] ?? 0))})
      on conflict (hour, session_id, model) do update
      set ${sql.raw(columns.map((one) => `${one} = spending.${one} + excluded.${one}`).join(", "))}`.execute(tx);
  }
  await sql`update tally_marks set seq = ${session.last_seq} where session_id = ${id}`.execute(tx);
}

async function sumsOf(tx: Db, id: number, range: Record<"after" | "upTo" | "fromStep", number>): Promise<Sum[]> {
  const sums = new Map<string, Sum>();
  for (let after: number | undefined = range.after; after !== undefined; ) {
    const { rows }: { rows: { seq: number; at: number; data: string }[] } = await sql<never>`
      select seq, at, data from journal
      where session_id = ${id} and seq > ${after} and seq <= ${range.upTo} and step >= ${range.fromStep}
        and kind in ('reply', 'compacted')
      order by seq limit ${PAGE}`.execute(tx);
    for (const { at, data } of rows) {
      const { model = "unknown", usage }: Pick<Reply, "model" | "usage"> = JSON.parse(data);
      if (!usage) continue;
      const hour = at - (at % HOUR_MS);
      const key = `${hour} ${model}`;
      sums.set(key, { hour, model, spend: totalSpend([sums.get(key)?.spend ?? [], spendOf(usage)].flat()) });
    }
    after = rows[PAGE - 1]?.seq;
  }
  return [...sums.values()];
}
