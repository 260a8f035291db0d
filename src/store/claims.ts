import type { SessionRef } from "../core/session.js";
import type { Database } from "./database.js";

/** The right to append entries to one thread. It ends when the thread is claimed again or the session is halted. */
export interface Claim {
  session: SessionRef;
  thread: string;
  epoch: number;
  /** The `seq` of the newest entry that was appended under this claim without waiting for the disk. */
  unsynced?: number;
}

interface Watched {
  claim: Claim;
  onEnded(): void;
}

/** How long doubts about claims are collected before one query settles them all. */
const GATHER_MS = 100;

/**
 * Tells the turns in this process when their claims have ended, which is how a stop reaches them from any process.
 * A claim is checked only after the status of something in its chain may have changed.
 */
export class ClaimWatcher {
  readonly #doubted = new Set<Watched>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly database: Database) {}

  /** Returns a function that ends the watch. */
  watch(claim: Claim, onEnded: () => void): () => void {
    const unwatch = (): void => {
      unsubscribe();
      this.#doubted.delete(watched);
    };
    const watched: Watched = {
      claim,
      onEnded() {
        unwatch();
        onEnded();
      },
    };
    const unsubscribe = this.database.changes.subscribe(claim.session.rootId, (change) => {
      if (change === "status") this.#doubt(watched);
    });
    // The session may have been halted between the claim and this watch.
    this.#doubt(watched);
    return unwatch;
  }

  #doubt(watched: Watched): void {
    this.#doubted.add(watched);
    // A failed check is not repeated. The store still refuses the turn's next append, and Temporal still cancels it.
    this.#timer ??= setTimeout(() => this.#check().catch(() => {}), GATHER_MS).unref();
  }

  async #check(): Promise<void> {
    const doubted = [...this.#doubted];
    this.#doubted.clear();
    this.#timer = undefined;
    if (doubted.length === 0) return;
    const threads = await this.database.db
      .selectFrom("threads")
      .select(["session_id", "name", "epoch"])
      .where("session_id", "in", [...new Set(doubted.map(({ claim }) => claim.session.id))])
      .execute();
    const epochs = new Map(threads.map(({ session_id, name, epoch }) => [`${session_id} ${name}`, epoch]));
    for (const { claim, onEnded } of doubted) {
      if (epochs.get(`${claim.session.id} ${claim.thread}`) !== claim.epoch) onEnded();
    }
  }
}
