import type { Database } from "./database.js";

export interface Attachment {
  version: string;
  data: Uint8Array;
}

/** One replaceable blob per session: its checkout's snapshot, its owner's encrypted token, or a thread's bookmark. */
export class Attachments {
  constructor(
    private readonly database: Database,
    private readonly name: "checkout" | "token" | `bookmark ${string}`,
  ) {}

  async version(sessionId: number): Promise<string | undefined> {
    const row = await this.database.db
      .selectFrom("attachments")
      .select("version")
      .where("session_id", "=", sessionId)
      .where("name", "=", this.name)
      .executeTakeFirst();
    return row?.version;
  }

  load(sessionId: number): Promise<Attachment | undefined> {
    return this.database.db
      .selectFrom("attachments")
      .select(["version", "data"])
      .where("session_id", "=", sessionId)
      .where("name", "=", this.name)
      .executeTakeFirst();
  }

  async save(sessionId: number, { version, data }: Attachment): Promise<void> {
    const columns = { version, data: Buffer.from(data) };
    await this.database.write(undefined, (tx) =>
      tx
        .insertInto("attachments")
        .values({ session_id: sessionId, name: this.name, ...columns })
        .onConflict((conflict) => conflict.columns(["session_id", "name"]).doUpdateSet(columns))
        .execute(),
    );
  }
}
