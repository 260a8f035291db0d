import { type RawBuilder, sql } from "kysely";
import { DAY_MS, type Dimension, dayOf, type Figures, type UsageReport } from "../core/spending.js";
import type { Database } from "./database.js";
import { FIGURE_COLUMNS, tally } from "./tally.js";

/** How many sessions are tallied at once. SQLite commits them together, and PostgreSQL gives each a connection. */
const TALLIES_AT_ONCE = 10;

const NAME_COLUMNS = { user: "username", project: "container", flow: "flow", model: "model" } as const;

/** PostgreSQL sums whole numbers into a type that its driver gives as text, so each sum is cast. */
export const SUMS = sql.raw(
  Object.entries(FIGURE_COLUMNS)
    .map(([figure, column]) => `cast(coalesce(sum(${column}), 0) as double precision) as "${figure}"`)
    .join(", "),
);

export interface SpendingFilter {
  /** These two are whole hours. `until` itself is left out. */
  since: number;
  until: number;
  user?: string;
  /** The path of a project, or of a group with all that is in it. */
  within?: string;
}

/** What model calls have used, by the hour. `tally.ts` says how the figures get here. */
export class Spending {
  #hasCaughtUp = false;

  constructor(private readonly database: Database) {}

  async tally(sessionIds: readonly number[]): Promise<void> {
    for (let from = 0; from < sessionIds.length; from += TALLIES_AT_ONCE) {
      const some = sessionIds.slice(from, from + TALLIES_AT_ONCE);
      await Promise.all(some.map((id) => this.database.write(undefined, (tx) => tally(tx, id))));
    }
  }

  /** Tallies every journal that has grown since its mark. */
  async catchUp(): Promise<void> {
    const behind = await this.database.db
      .selectFrom("sessions")
      .leftJoin("tally_marks", "session_id", "id")
      .select("id")
      .where("last_seq", ">", sql<number>`coalesce(tally_marks.seq, 0)`)
      .execute();
    await this.tally(behind.map(({ id }) => id));
    this.#hasCaughtUp = true;
  }

  /** The figures of each day and name, oldest first. */
  async byDay(by: Dimension, filter: SpendingFilter): Promise<UsageReport["days"]> {
    await this.catchUp();
    const { rows } = await sql<Figures & { midnight: number; name: string }>`
      select hour - hour % ${sql.lit(DAY_MS)} as midnight, ${sql.ref(NAME_COLUMNS[by])} as name, ${SUMS}
      from spending where ${matching(filter)} group by 1, 2 order by 1, 2`.execute(this.database.db);
    return rows.map(({ midnight, name, ...sums }) => ({ day: dayOf(midnight), name, ...figuresOf(sums) }));
  }

  /**
   * The sum that a quota is compared with. While quotas are set, each call is tallied as it is journaled. A process
   * therefore catches up only once, with what was spent before they were set.
   */
  async total(filter: SpendingFilter): Promise<Figures> {
    if (!this.#hasCaughtUp) await this.catchUp();
    const { rows } = await sql<Figures>`select ${SUMS} from spending where ${matching(filter)}`.execute(
      this.database.db,
    );
    return figuresOf(rows[0] as Figures);
  }

  /** Each user and place that spent anything together. */
  async spenders(filter: SpendingFilter): Promise<{ user: string; path: string }[]> {
    await this.catchUp();
    const { rows } = await sql<{ user: string; path: string }>`
      select distinct username as "user", container as path from spending
      where ${matching(filter)} order by 1, 2`.execute(this.database.db);
    return rows;
  }
}

function matching({ since, until, user, within }: SpendingFilter): RawBuilder<unknown> {
  const conditions = [sql`hour >= ${since} and hour < ${until}`];
  if (user !== undefined) conditions.push(sql`username = ${user}`);
  if (within !== undefined) {
    const prefix = `${within.toLowerCase()}/`;
    conditions.push(sql`substr(container || '/', 1, ${prefix.length}) = ${prefix}`);
  }
  return sql.join(conditions, sql` and `);
}

export function figuresOf({ cost, ...sums }: Figures): Figures {
  return sums.pricedCalls > 0 ? { ...sums, cost } : sums;
}
