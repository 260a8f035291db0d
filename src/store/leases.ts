import type { Database } from "./database.js";

/**
 * Named locks that work across processes and expire by themselves. A lease with a long life can also serve as a record
 * that something was done.
 */
export class Leases {
  constructor(private readonly database: Database) {}

  /** Takes or renews a lease. Resolves to false if another holder has it. */
  take(key: string, holder: string, forMs: number): Promise<boolean> {
    const now = Date.now();
    const lease = { holder, expires_at: now + forMs };
    return this.database.write(undefined, async (tx) => {
      const taken = await tx
        .insertInto("leases")
        .values({ key, ...lease })
        .onConflict((conflict) =>
          conflict
            .column("key")
            .doUpdateSet(lease)
            .where((where) => where("leases.holder", "=", holder).or("leases.expires_at", "<=", now)),
        )
        .returning("key")
        .executeTakeFirst();
      return taken !== undefined;
    });
  }

  /** Takes or renews shares in leases that many processes hold at once. Such a lease lasts while any share does. */
  async share(sharer: string, leases: readonly { key: string; holder: string }[], forMs: number): Promise<void> {
    const expires_at = Date.now() + forMs;
    await this.database.write(undefined, (tx) =>
      tx
        .insertInto("lease_shares")
        .values(leases.map((lease) => ({ ...lease, sharer, expires_at })))
        .onConflict((conflict) => conflict.columns(["key", "sharer"]).doUpdateSet({ expires_at }))
        .execute(),
    );
  }

  /** Gives up all of one process's shares, and removes those that killed processes have left behind. */
  async releaseShares(sharer: string): Promise<void> {
    await this.database.db
      .deleteFrom("lease_shares")
      .where((where) => where("sharer", "=", sharer).or("expires_at", "<=", Date.now()))
      .execute();
  }

  /** The holder of a lease, or of any share in it. */
  async holder(key: string): Promise<string | undefined> {
    const current = (table: "leases" | "lease_shares") =>
      this.database.db.selectFrom(table).select("holder").where("key", "=", key).where("expires_at", ">", Date.now());
    return (await current("leases").unionAll(current("lease_shares")).executeTakeFirst())?.holder;
  }

  async release(key: string, holder: string): Promise<void> {
    await this.database.db.deleteFrom("leases").where("key", "=", key).where("holder", "=", holder).execute();
  }

  async removeLapsed(): Promise<void> {
    await this.database.db.deleteFrom("leases").where("expires_at", "<=", Date.now()).execute();
  }
}
