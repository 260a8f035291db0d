import { DuetError } from "../errors.js";
import type { Caller } from "./context.js";

export class RateLimited extends DuetError {
  constructor(
    limit: number,
    readonly retryAfterSeconds: number,
  ) {
    super("rate_limited", `You may start ${limit} sessions a minute. Try again in ${retryAfterSeconds} s.`);
  }
}

/** The count is in the store, so that the limit holds across servers and restarts. */
export async function countStart({ services: { config, store }, user }: Caller): Promise<void> {
  const limit = config.limits.starts_per_minute;
  const refusal = await store.startRates.count(user.username, limit);
  if (refusal) throw new RateLimited(limit, Math.ceil(refusal.waitMs / 1000));
}
