// The build bundles this file with its libraries, since loading their many files takes longer than the read.
import { prepareDataDir } from "../config/data-dir.js";
import { type ConfigOptions, loadConfig } from "../config/index.js";
import type { Session } from "../core/session.js";
import { refuseIfInCluster } from "../sessions/temporal-place.js";
import { openStore } from "../store/index.js";
import type { SessionFilter } from "../store/session-filter.js";
import { isDevServerRunning } from "../temporal/lease.js";

/** Lists sessions for the operator, from the store alone. Resolves to undefined if there is a Temporal to ask too. */
export async function storedSessions(options: ConfigOptions, filter: SessionFilter): Promise<Session[] | undefined> {
  const config = await loadConfig(options);
  const { env, dataDir } = config;
  if (env.TEMPORAL_ADDRESS?.trim() || (await isDevServerRunning(dataDir))) return undefined;
  await prepareDataDir(dataDir);
  const store = await openStore({ url: env.DUET_DATABASE_URL, dataDir });
  try {
    await refuseIfInCluster(store, config);
    return await store.sessions.list(filter);
  } finally {
    await store.close();
  }
}
