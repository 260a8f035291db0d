import { useEffect, useState } from "preact/hooks";
import { isOver } from "../../api/reading.js";
import type { Draft, SessionView } from "../../client.js";
import { Transcript } from "../../core/transcript.js";
import { useAccount } from "../account.js";
import { failureOf, type LoadFailure, REFRESH_MS, sleep } from "../hooks.js";

export interface Followed {
  transcript: Transcript;
  drafts: readonly Draft[];
  session?: SessionView;
  failure?: LoadFailure;
  /** Reconnects at once, without waiting for the next attempt. */
  refresh(): void;
}

/** A session and its transcript, kept current. A new connection continues from the last entry, so nothing is lost. */
export function useFollowed(id: number): Followed {
  const { sessions } = useAccount();
  const [transcript] = useState(() => new Transcript());
  const [state, setState] = useState<Pick<Followed, "session" | "drafts" | "failure">>({ drafts: [] });
  const [round, setRound] = useState(0);
  const refresh = (): void => setRound((count) => count + 1);

  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    // A browser opens only six connections to a server, so a hidden tab closes its connection and reconnects when it is
    // shown.
    document.addEventListener("visibilitychange", refresh, { signal });

    /**
     * Follows the session until the stream ends, and resolves to whether to connect again. A failed or stopped session
     * is followed on, because somebody may retry it.
     */
    async function follow(): Promise<boolean> {
      try {
        for await (const { session, entries, drafts } of sessions.follow(id, {
          after: transcript.seen,
          until: "chain",
          signal,
        })) {
          if (signal.aborted) return false;
          for (const entry of entries) transcript.add(entry);
          setState({ session, drafts });
          if (document.hidden || (session.status === "finished" && isOver(session))) return false;
        }
        return true;
      } catch (error) {
        const failure = failureOf(error);
        setState((state) => ({ ...state, failure }));
        return failure.isOutage;
      }
    }
    void (async () => {
      while (!signal.aborted && (await follow())) await sleep(REFRESH_MS);
    })();
    return () => stop.abort();
  }, [sessions, id, round]);

  return { transcript, ...state, refresh };
}
