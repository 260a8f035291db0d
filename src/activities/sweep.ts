import type { Session } from "../core/session.js";
import type { SweepActivities } from "../core/sweep-protocol.js";
import { sweep, sweepPage } from "../sessions/liveness.js";
import type { Host } from "../turn/host.js";
import { announceEnding } from "./announce.js";
import { reporting } from "./failures.js";

const CHILDREN_WATCHED = 200;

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
