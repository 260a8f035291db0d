import {
  connect,
  connectRemote,
  type Duet,
  type RemoteCatalog,
  type RemoteEvaluations,
  type RemoteSessions,
  type RemoteUsage,
} from "../client.js";
import { DuetError } from "../errors.js";
import type { GlobalOptions } from "./commands/declare.js";
import { connectOptions } from "./settings.js";

export interface AccountOptions extends GlobalOptions {
  user?: string;
  server?: string;
  json?: boolean;
  /** Set by the commands that only read or stop. */
  temporalOptional?: boolean;
}

export type SessionsApi = RemoteSessions;

/** What the `sessions`, `catalog`, `usage` and `eval` commands work on. */
export interface CommandAccount {
  sessions: SessionsApi;
  catalog: RemoteCatalog;
  usage: RemoteUsage;
  evaluations: RemoteEvaluations;
  /** The installation with its operator's rights. It is absent when the command talks to a remote server. */
  local?: Duet;
}

export async function withAccount<Result>(
  options: AccountOptions,
  work: (account: CommandAccount) => Promise<Result>,
): Promise<Result> {
  const server = options.server || process.env.DUET_URL;
  if (server) return work(await signIn(server, options));
  const local = await connect({ ...connectOptions(options), temporalOptional: options.temporalOptional });
  try {
    const { sessions, catalog, usage, evaluations } = options.user ? await local.as(options.user) : local;
    return await work({ sessions, catalog, usage, evaluations, local });
  } finally {
    await local.close();
  }
}

export async function signIn(server: string, { user }: AccountOptions = {}): Promise<CommandAccount> {
  const token = process.env.DUET_TOKEN;
  if (user) throw new DuetError("usage", "--user does not work with a server: there, DUET_TOKEN says who you are.");
  if (!token)
    throw new DuetError("usage", "Set DUET_TOKEN to your token for the server that --server or DUET_URL names.");
  // Node 20's own dispatcher loses its first request if the server hangs up at once, as a proxy with no backend does.
  // The command would then end with no output and the status 0. A later Node's own proxy support is left in place.
  if (!process.env.NODE_USE_ENV_PROXY) {
    const { Agent, setGlobalDispatcher } = await import("undici");
    setGlobalDispatcher(new Agent());
  }
  return connectRemote(server, token);
}
