import { OPEN } from "../core/session.js";
import type { LastChanges } from "../core/sweep-protocol.js";
import type { Database } from "./database.js";

/** Tells a sweep where to look, and how much is going on. */
export class OpenSessions {
  constructor(private readonly database: Database) {}

  /** The parents and roots of the `limit` open children that changed last, and those children that have not begun. */
  async inChains(limit: number): Promise<number[]> {
    const children = await this.database.db
      .selectFrom("sessions")
      .select(["id", "parent_id", "root_id", "status"])
      .where("status", "in", OPEN)
      .where("parent_id", "is not", null)
      .orderBy("updated_at", "desc")
      .limit(limit)
      .execute();
    const ids = children.flatMap((row) => [row.root_id, row.parent_id, row.status === "created" ? row.id : null]);
    return [...new Set(ids)].filter((id) => id !== null);
  }

  async lastChanges(): Promise<LastChanges> {
    const open = this.database.db
      .selectFrom("sessions")
      .select(({ fn }) => fn.max<number | null>("updated_at").as("at"))
      .where("status", "in", OPEN);
    const session = await open.executeTakeFirst();
    const children = open.where("parent_id", "is not", null);
    const child = await children.executeTakeFirst();
    const running = await children.where("status", "=", "running").executeTakeFirst();
    return { session: session?.at ?? 0, child: child?.at ?? 0, childRuns: Boolean(running?.at) };
  }
}
