import type { Session } from "../core/session.js";
import type { SweepActivities } from "../core/sweep-protocol.js";
import { requestSweep, sweep, sweepPage } from "../sessions/liveness.js";
import type { Host } from "../turn/host.js";
import { announceEnding } from "./announce.js";
import { reporting } from "./failures.js";

const CHILDREN_WATCHED = 200;
/** The sweep comes back by itself this soon after it has seen a child at work. */
const AWAKE_MS = 5000;

const wokenAt = new WeakMap<Host, number>();

/**
 * Only the sweep can stop a child whose ancestor is terminated, and it sleeps long while nothing happens. So a child
 * wakes it when it takes up work.
 */
export async function wakeSweepFor(host: Host, session: Session): Promise<void> {
  if (session.parentId === undefined || performance.now() < (wokenAt.get(host) ?? -AWAKE_MS) + AWAKE_MS) return;
  wokenAt.set(host, performance.now());
  await requestSweep(host.services.store, host.temporal, session);
}

export function createSweepActivities(host: Host): SweepActivities {
  const { services, temporal } = host;
  const { store } = services;
  const onEnded = (session: Session): Promise<void> => announceEnding(host, session);

  return {
    sweepChains: (sessionIds) =>
      reporting(services, undefined, async () => {
        const ids = new Set([...sessionIds, ...(await store.openSessions.inChains(CHILDREN_WATCHED))]);
        const found = await Promise.all([...ids].map((id) => store.sessions.find(id)));
        await sweep(
          store,
          temporal,
          found.filter((session) => session !== undefined),
          onEnded,
        );
        return store.openSessions.lastChanges();
      }),
    sweepPage: (before) =>
      reporting(services, undefined, async () => {
        const { grants } = services.vault;
        // A grant's last use can be a session that ends long after its browser has signed out.
        if (before === null && grants.app) await grants.revokeUnused();
        return sweepPage(store, temporal, before, onEnded);
      }),
  };
}
