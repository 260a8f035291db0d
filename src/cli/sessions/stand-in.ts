import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Duet, SessionView } from "../../client.js";
import { DuetError } from "../../errors.js";
import type { DuetWorker } from "../../worker.js";
import type { GlobalOptions } from "../commands/declare.js";
import { checkModel, connectOptions } from "../settings.js";

const LOOK_MS = 500;

/** Serves a session's task queue whenever no other worker does. With a remote server, that is never. */
export class StandIn {
  readonly #closing = new AbortController();
  #worker: DuetWorker | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly duet: Duet | undefined,
    private readonly options: GlobalOptions,
  ) {}

  get serving(): boolean {
    return this.#worker !== undefined;
  }

  /** Does the work with the queue served. It keeps looking, since a worker can leave, and a killed one seems alive for seconds. */
  async during<Result>(session: Served, work: () => Promise<Result>): Promise<Result> {
    await this.#cover(session);
    this.#watching = this.#watch(session);
    const working = work();
    return Promise.race([working, this.#watching.then(() => this.#worker?.done).then(() => working)]);
  }

  async close(now: boolean): Promise<void> {
    this.#closing.abort();
    await this.#watching?.catch(() => {});
    await this.#worker?.stop({ now });
  }

  async #watch(session: Served): Promise<void> {
    const { signal } = this.#closing;
    while (this.duet && !this.#worker) {
      await sleep(LOOK_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      await this.#cover(session);
    }
  }

  async #cover({ taskQueue, model, directory, runsTurns }: Served): Promise<void> {
    const { duet, options } = this;
    if (!duet || (await duet.hasWorker(taskQueue))) return;
    // Refused now, the session stays as it is. Found out in a turn, either would fail it.
    if (runsTurns) await checkModel(duet.config, model ?? options.model);
    if (runsTurns && directory && !existsSync(directory)) {
      throw new DuetError("directory_missing", `The session works in ${directory}, which is not there.`);
    }
    const { startWorker } = await import("../../worker.js");
    this.#worker = await startWorker({ ...connectOptions(options), model: options.model, taskQueue });
  }
}

export interface Served extends Pick<SessionView, "taskQueue" | "model" | "directory"> {
  /** False when the session is only to be stopped. */
  runsTurns: boolean;
}
