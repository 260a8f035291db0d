import type { Database } from "./database.js";

/** Where a Temporal namespace is to be found. */
export type TemporalPlace =
  | { kind: "cluster"; address: string; namespace: string }
  /** The embedded server's port changes. `dataDir` is absent with SQLite, where the store is in that directory too. */
  | { kind: "embedded"; dataDir?: string }
  | { kind: "ephemeral" };

/** The Temporal namespace that has a store's workflows. */
export interface TemporalHome {
  /** The id that the cluster gave the namespace. No other cluster has it, and it outlives a change of address. */
  namespaceId: string;
  place: TemporalPlace;
}

const KEY = "temporal";

export class TemporalRecord {
  constructor(private readonly database: Database) {}

  /** A store has no record until it is first opened together with Temporal. */
  async read(): Promise<TemporalHome | undefined> {
    const row = await this.database.db.selectFrom("settings").select("value").where("key", "=", KEY).executeTakeFirst();
    return row && JSON.parse(row.value);
  }

  async write(home: TemporalHome): Promise<void> {
    const value = JSON.stringify(home);
    await this.database.write(undefined, (tx) =>
      tx
        .insertInto("settings")
        .values({ key: KEY, value })
        .onConflict((conflict) => conflict.column("key").doUpdateSet({ value }))
        .execute(),
    );
  }
}
