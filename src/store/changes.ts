/**
 * `progress` means new journal entries or drafts. Most changes are of this kind, so a follower that needs only the
 * status can skip them.
 */
export type Change = "progress" | "status";

/** Collects the changes to one chain of sessions, from the moment when the watch is created. */
export interface Watch {
  /** Resolves once something has changed since the last call, or after `timeoutMs`, or on abort. It may wake early. */
  next(timeoutMs: number, signal?: AbortSignal): Promise<void>;
  close(): void;
}

/** How long the process goes on listening after its last follower has left, since the next one is seldom far off. */
const LINGER_MS = 10_000;

/**
 * Tells the followers in this process that a chain has changed. `listen` subscribes to the changes that other processes
 * make, and returns a function that unsubscribes.
 */
export class Changes {
  readonly #watchers = new Map<number, Set<(change: Change) => void>>();
  #stopListening: (() => void) | undefined;
  #linger: NodeJS.Timeout | undefined;

  constructor(private readonly listen: (changes: Changes) => () => void) {}

  /** Wakes the followers of the chain with this root, or every follower if no id is given. */
  announce(rootId?: number, change: Change = "status"): void {
    const groups = rootId === undefined ? this.#watchers.values() : [this.#watchers.get(rootId) ?? []];
    for (const group of groups) for (const wake of group) wake(change);
  }

  /** Calls `hear` with each change to the chain with this root. Returns a function that unsubscribes. */
  subscribe(rootId: number, hear: (change: Change) => void): () => void {
    const group = this.#watchers.get(rootId) ?? new Set();
    this.#watchers.set(rootId, group.add(hear));
    clearTimeout(this.#linger);
    this.#stopListening ??= this.listen(this);
    return () => {
      if (!group.delete(hear)) return;
      if (group.size === 0) this.#watchers.delete(rootId);
      if (this.#watchers.size === 0) this.#linger = setTimeout(() => this.close(), LINGER_MS).unref();
    };
  }

  watch(rootId: number, { skipProgress = false } = {}): Watch {
    let changed = false;
    let waiting: (() => void) | undefined;
    const wake = (): void => {
      changed = true;
      waiting?.();
    };
    const close = this.subscribe(rootId, (change) => {
      if (change === "status" || !skipProgress) wake();
    });

    return {
      next: async (timeoutMs, signal) => {
        if (!changed && !signal?.aborted) {
          const timer = setTimeout(wake, timeoutMs);
          signal?.addEventListener("abort", wake);
          await new Promise<void>((resolve) => {
            waiting = resolve;
          });
          clearTimeout(timer);
          signal?.removeEventListener("abort", wake);
        }
        changed = false;
      },
      close,
    };
  }

  close(): void {
    this.#stopListening?.();
    this.#stopListening = undefined;
  }
}
