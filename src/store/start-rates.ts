import type { Database } from "./database.js";

const WINDOW_MS = 60_000;

/** When each user has started sessions in the last minute, through any server. */
export class StartRates {
  constructor(private readonly database: Database) {}

  /** Counts a start. If the user has made `limit` already, it counts nothing, and resolves to the time to wait. */
  count(username: string, limit: number): Promise<{ waitMs: number } | undefined> {
    return this.database.write(undefined, async (tx) => {
      // The update changes nothing. It locks the row, so that two servers cannot both take the last start.
      const { starts } = await tx
        .insertInto("start_rates")
        .values({ username, starts: "[]" })
        .onConflict((conflict) => conflict.column("username").doUpdateSet({ username }))
        .returning("starts")
        .executeTakeFirstOrThrow();
      const now = Date.now();
      const recent = (JSON.parse(starts) as number[]).filter((at) => at > now - WINDOW_MS);
      const nextToLapse = recent.at(-limit);
      if (nextToLapse !== undefined) return { waitMs: nextToLapse + WINDOW_MS - now };
      await tx
        .updateTable("start_rates")
        .set({ starts: JSON.stringify([...recent, now]) })
        .where("username", "=", username)
        .execute();
      return undefined;
    });
  }
}
