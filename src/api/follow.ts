import { setTimeout as sleep } from "node:timers/promises";
import type { Entry } from "../core/entries.js";
import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { reconcile } from "../sessions/liveness.js";
import type { Draft } from "../store/journal.js";
import { type Caller, requireRight } from "./context.js";
import { type SessionView, viewOf } from "./views.js";

/**
 * When a session has written nothing for this long, Temporal is asked about it, because a terminated workflow cannot
 * record its own end.
 */
const SILENCE_MS = 2000;
/** How often a process asks that in a second. With hundreds of followers, each of them bears a longer silence. */
const LOOKS_PER_SECOND = 50;
/** The least time between two updates. A busy session writes far more often than anyone can read. */
const UPDATE_GAP_MS = 15;

let followers = 0;

export interface WaitOptions {
  /**
   * When to stop waiting. `pause` stops when the session has ended or asks a person, `end` when it has ended, and
   * `chain` when its descendants have ended too.
   */
  until?: "pause" | "end" | "chain";
  /** Aborting ends the wait without an error. */
  signal?: AbortSignal;
}

export interface FollowOptions extends WaitOptions {
  /** The `seq` of the last entry that the follower has. */
  after?: number;
}

export interface Update {
  session: SessionView;
  /** The entries that were journaled since the last update. */
  entries: Entry[];
  /** All the replies that are still arriving. Each replaces the earlier text with its id. */
  drafts: Draft[];
}

/** Yields the session now, and again whenever anything in its chain may have changed. */
export async function* watch(
  caller: Caller,
  first: Session,
  { until = "end", signal, skipProgress }: WaitOptions & { skipProgress?: boolean },
): AsyncGenerator<SessionView> {
  const { store } = caller.services;
  const changes = store.changes.watch(first.rootId, { skipProgress });
  followers++;
  try {
    for (let checked = Date.now(); ; ) {
      let session = await store.sessions.get(first.id);
      const silence = Date.now() - Math.max(checked, session.updatedAt);
      if (silence >= Math.max(SILENCE_MS, (1000 * followers) / LOOKS_PER_SECOND)) {
        checked = Date.now();
        for (const one of await store.sessions.descendants(session)) await reconcile(store, caller.temporal, one);
        session = await reconcile(store, caller.temporal, session);
      }
      const view = await viewOf(caller, session);
      yield view;
      const ended = ENDED.includes(view.status) && (until !== "chain" || view.liveDescendants === 0);
      if (ended || (until === "pause" && view.requests.length > 0)) return;
      if (!skipProgress) await sleep(UPDATE_GAP_MS);
      await changes.next(SILENCE_MS, signal);
      if (signal?.aborted) return;
    }
  } finally {
    followers--;
    changes.close();
  }
}

export async function* follow(caller: Caller, first: Session, options: FollowOptions): AsyncGenerator<Update> {
  const { journal } = caller.services.store;
  let { after = 0 } = options;
  let shown: string | undefined;
  // The session is read first, then the drafts, then the entries. That way an update always has the entries that led to
  // its status and its drafts.
  for await (const session of watch(caller, first, options)) {
    const arriving = await journal.drafts(first.id);
    const entries = await journal.read(first.id, { after });
    // These entries may be the ones that close the session to the caller.
    await requireRight(caller, first, "read");
    const drafts = arriving.filter(
      ({ thread }) => !entries.some((entry) => ["reply", "unfinished"].includes(entry.kind) && entry.thread === thread),
    );
    const state = JSON.stringify([
      session.status,
      session.liveDescendants,
      session.may,
      session.requests.map(({ requestId }) => requestId),
      drafts,
    ]);
    if (entries.length > 0 || state !== shown) yield { session, entries, drafts };
    after = entries.at(-1)?.seq ?? after;
    shown = state;
  }
}
