import type { Database } from "./database.js";

/** A user's oldest sign-in ends when they make one more than this. */
const MAX_PER_USER = 100;

/** A grant's access and refresh tokens, encrypted. */
export interface StoredGrant {
  id: string;
  tokens: Uint8Array;
}

/** What a browser signs in with: either a token, encrypted, or a grant from GitLab. */
export interface SignInCredential {
  token?: Uint8Array;
  grant?: StoredGrant;
}

export type StoredSignIn = { token: Uint8Array } | { grantId: string };

/** The browsers that are signed in, and the grants that they and their sessions act with. */
export class SignInStore {
  constructor(private readonly database: Database) {}

  async add(
    { id, username, expiresAt }: { id: string; username: string; expiresAt: number },
    { token, grant }: SignInCredential,
  ): Promise<void> {
    await this.database.write(undefined, async (tx) => {
      if (grant) await tx.insertInto("grants").values(grant).execute();
      await tx
        .insertInto("sign_ins")
        .values({ id, username, token, grant_id: grant?.id, expires_at: expiresAt })
        .execute();
      const own = tx.selectFrom("sign_ins").select("id").where("username", "=", username);
      await tx
        .deleteFrom("sign_ins")
        .where("username", "=", username)
        .where("id", "not in", own.orderBy("expires_at", "desc").limit(MAX_PER_USER))
        .execute();
    });
  }

  /** Finds a sign-in that has not ended. */
  async find(id: string): Promise<StoredSignIn | undefined> {
    const row = await this.database.db
      .selectFrom("sign_ins")
      .select(["token", "grant_id"])
      .where("id", "=", id)
      .where("expires_at", ">", Date.now())
      .executeTakeFirst();
    if (row?.token) return { token: row.token };
    return row?.grant_id ? { grantId: row.grant_id } : undefined;
  }

  async remove(id: string): Promise<void> {
    await this.database.write(undefined, (tx) => tx.deleteFrom("sign_ins").where("id", "=", id).execute());
  }

  /** Removes expired sign-ins, and the grants that no sign-in or open session uses. Resolves to those grants. */
  removeUnused(): Promise<StoredGrant[]> {
    return this.database.write(undefined, async (tx) => {
      await tx.deleteFrom("sign_ins").where("expires_at", "<=", Date.now()).execute();
      return tx
        .deleteFrom("grants")
        .where("id", "not in", tx.selectFrom("sign_ins").select("grant_id").where("grant_id", "is not", null))
        .where("id", "not in", tx.selectFrom("attachments").select("version").where("name", "=", "token"))
        .returningAll()
        .execute();
    });
  }

  grant(id: string): Promise<StoredGrant | undefined> {
    return this.database.db.selectFrom("grants").selectAll().where("id", "=", id).executeTakeFirst();
  }

  async renewGrant({ id, tokens }: StoredGrant): Promise<void> {
    await this.database.write(undefined, (tx) =>
      tx.updateTable("grants").set({ tokens }).where("id", "=", id).execute(),
    );
  }

  async removeGrant(id: string): Promise<void> {
    await this.database.write(undefined, async (tx) => {
      await tx.deleteFrom("sign_ins").where("grant_id", "=", id).execute();
      await tx.deleteFrom("grants").where("id", "=", id).execute();
    });
  }
}
