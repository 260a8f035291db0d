/** `progress` is a turn's own: journal entries and drafts. It is most of all changes, and many followers can skip it. */
export type Change = "progress" | "status";

/** Changes to one chain of sessions, from the moment it is created. */
export interface Watch {
  /** Resolves once something has changed since the last call, or after `timeoutMs`, or on abort. It may wake early. */
  next(timeoutMs: number, signal?: AbortSignal): Promise<void>;
  close(): void;
}

/** Wakes this process's followers. `listen` starts hearing other processes, and returns how to stop. */
export class Changes {
  readonly #watchers = new Map<number, Set<(change: Change) => void>>();
  #stopListening: (() => void) | undefined;

  constructor(private readonly listen: (changes: Changes) => () => void) {}

  /** Without an id, wakes every follower. */
  announce(rootId?: number, change: Change = "status"): void {
    const groups = rootId === undefined ? this.#watchers.values() : [this.#watchers.get(rootId) ?? []];
    for (const group of groups) for (const wake of group) wake(change);
  }

  watch(rootId: number, { skipProgress = false } = {}): Watch {
    let changed = false;
    let waiting: (() => void) | undefined;
    const wake = (): void => {
      changed = true;
      waiting?.();
    };
    const hear = (change: Change): void => {
      if (change === "status" || !skipProgress) wake();
    };
    const group = this.#watchers.get(rootId) ?? new Set();
    this.#watchers.set(rootId, group.add(hear));
    this.#stopListening ??= this.listen(this);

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
      close: () => {
        if (group.delete(hear) && group.size === 0) this.#watchers.delete(rootId);
        if (this.#watchers.size === 0) this.close();
      },
    };
  }

  close(): void {
    this.#stopListening?.();
    this.#stopListening = undefined;
  }
}
