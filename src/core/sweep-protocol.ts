/** The names and payloads of the workflow that finds sessions whose own workflow has gone. */

export const SWEEP_WORKFLOW = "duetSweep";

/** Asks for a sweep at once. It carries the ids of sessions to look at. */
export const SWEEP_SIGNAL = "sweep";

/** When an open session last changed, and when an open child did. Each is 0 if there is none. */
export interface LastChanges {
  session: number;
  child: number;
  /** A child is running, though it may have been silent for long, as in a slow command. */
  childRuns?: boolean;
}

export interface SweepActivities {
  /** Sweeps the given sessions, and the ones whose ending would have to stop a descendant. */
  sweepChains(sessionIds: number[]): Promise<LastChanges>;
  /** Sweeps a page of the open sessions that are older than `before`. Resolves to the next page's `before`, if any. */
  sweepPage(before: number | null): Promise<number | null>;
}
