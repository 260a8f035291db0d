import type { Client } from "@temporalio/client";
import { DuetError } from "../errors.js";

/** How long after the deadline Temporal's own answer, or its own error, is still waited for. */
const GRACE_MS = 500;

/**
 * Gives calls to Temporal `ms` in all. A deadline alone does not: a worker's connection applies it to each attempt,
 * and tries for ten seconds. A call that is given up on may still arrive, so it must be safe to repeat.
 */
export function inTime<Result>(temporal: Client, ms: number, call: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new DuetError("temporal_unavailable", "Temporal did not answer in time."));
    const timer = setTimeout(giveUp, ms + GRACE_MS);
    temporal
      .withDeadline(Date.now() + ms, call)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
