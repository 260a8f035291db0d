import { DuetError } from "../errors.js";
import { sweepPage } from "../sessions/liveness.js";
import { openServices } from "../sessions/services.js";
import { hasWorker } from "../sessions/temporal-home.js";
import { describePlace } from "../sessions/temporal-place.js";
import { connectClient } from "../temporal/connection.js";
import { type ConnectOptions, reach } from "./open.js";

export interface Adoption {
  /** The store's Temporal from now on, in words. */
  temporal: string;
  /** The open sessions that have no workflow there, and were ended. Children come before their parents. */
  ended: number[];
}

/** Ties the store to the Temporal that the settings name, whichever it belonged with before. */
export async function adoptTemporal(options: ConnectOptions = {}): Promise<Adoption> {
  const { store, config } = await openServices(options);
  try {
    if (await hasWorker(store)) {
      throw new DuetError("temporal_mismatch", "The store has a running server or worker. Stop them all first.");
    }
    const { temporal, home, close } = await reach(config, options, (to) => connectClient(to.connectionOptions));
    try {
      await store.temporal.write(home);
      const ended: number[] = [];
      let before: number | null = null;
      do {
        before = await sweepPage(store, temporal, before, async ({ id }) => void ended.push(id));
      } while (before !== null);
      return { temporal: describePlace(home.place), ended: ended.sort((a, b) => b - a) };
    } finally {
      await close();
    }
  } finally {
    await store.close();
  }
}
