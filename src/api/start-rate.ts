import { LRUCache } from "lru-cache";
import { DuetError } from "../errors.js";

const WINDOW_MS = 60_000;

export class RateLimited extends DuetError {
  constructor(
    limit: number,
    readonly retryAfterSeconds: number,
  ) {
    super("rate_limited", `You may start ${limit} sessions a minute. Try again in ${retryAfterSeconds} s.`);
  }
}

/** How many sessions each user has started through this process in the last minute. */
export class StartRate {
  readonly #starts = new LRUCache<string, number[]>({ ttl: WINDOW_MS, ttlAutopurge: true });

  constructor(private readonly limit: number) {}

  count(username: string): void {
    const now = Date.now();
    const recent = (this.#starts.get(username) ?? []).filter((at) => at > now - WINDOW_MS);
    const [oldest = now] = recent;
    if (recent.length >= this.limit) throw new RateLimited(this.limit, Math.ceil((oldest + WINDOW_MS - now) / 1000));
    this.#starts.set(username, [...recent, now]);
  }
}
