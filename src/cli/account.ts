import { type Catalog, connect, type Duet, type Sessions } from "../client.js";
import type { GlobalOptions } from "./commands/declare.js";
import { connectOptions } from "./settings.js";

export interface AccountOptions extends GlobalOptions {
  user?: string;
  json?: boolean;
}

export type SessionsApi = Pick<
  Sessions,
  | "get"
  | "byWorkflowId"
  | "show"
  | "list"
  | "entries"
  | "follow"
  | "input"
  | "approval"
  | "stop"
  | "retry"
  | "fork"
  | "prune"
>;

export type CatalogApi = Pick<
  Catalog,
  "list" | "foundational" | "show" | "publish" | "enable" | "disable" | "delete" | "audit"
>;

/** What the `sessions` and `catalog` commands work on. */
export interface Account {
  sessions: SessionsApi;
  catalog: CatalogApi;
  /** The installation itself, as its operator, when it is on this machine. */
  local?: Duet;
}

export async function withAccount<Result>(
  options: AccountOptions,
  work: (account: Account) => Promise<Result>,
): Promise<Result> {
  const local = await connect(connectOptions(options));
  try {
    const { sessions, catalog } = options.user ? await local.as(options.user) : local;
    return await work({ sessions, catalog, local });
  } finally {
    await local.close();
  }
}
