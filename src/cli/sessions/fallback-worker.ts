import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Duet, SessionView } from "../../client.js";
import { TURN_QUEUES } from "../../core/protocol.js";
import { codeOf, DuetError } from "../../errors.js";
import type { DuetWorker } from "../../worker.js";
import type { GlobalOptions } from "../commands/declare.js";
import { say } from "../output.js";
import { checkModel, connectOptions } from "../settings.js";

const POLL_MS = 500;

export type ServedSession = Pick<SessionView, "taskQueue" | "model" | "directory" | "runtime">;

/**
 * Starts a worker in this process whenever no other worker serves a session's task queue. It does nothing when the
 * command talks to a remote server.
 */
export class FallbackWorker {
  readonly #closing = new AbortController();
  #worker: DuetWorker | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly duet: Duet | undefined,
    private readonly options: GlobalOptions,
  ) {}

  get worker(): DuetWorker | undefined {
    return this.#worker;
  }

  /**
   * Runs `work` and makes sure that the session has a worker meanwhile. It keeps checking, because a worker can exit,
   * and one that was killed seems alive for some seconds.
   */
  async during<Result>(session: ServedSession, work: () => Promise<Result>): Promise<Result> {
    const { duet } = this;
    if (!duet) return work();
    await this.#startIfUnserved(duet, session);
    if (!session.taskQueue && !(await duet.hasWorker(TURN_QUEUES[session.runtime]))) {
      say(
        `warning: No worker serves the ${session.runtime} runtime. Start one with: duet worker --runtime ${session.runtime}`,
      );
    }
    this.#watching = this.#watch(duet, session);
    const working = work();
    return Promise.race([working, this.#watching.then(() => this.#worker?.done).then(() => working)]);
  }

  /** Runs a worker, if there is none, until the workflows of a stopped chain have closed. */
  async closeWorkflows({ taskQueue }: ServedSession, workflowIds: readonly string[]): Promise<void> {
    const { duet } = this;
    if (!duet || (await duet.hasWorker(taskQueue))) return;
    // A worker without a model would fail the other sessions on the shared queue. The workflows are left for the next
    // worker to close.
    if (!taskQueue && !(await checkModel(duet.config, this.options.model).catch(() => false))) return;
    try {
      await this.#start(taskQueue);
    } catch (error) {
      // The stop is saved, and the next worker that reaches Temporal passes it on.
      if (codeOf(error) !== "temporal_unavailable") throw error;
    }
    await this.#worker?.client.workflowsClosed(workflowIds);
  }

  async close(now: boolean): Promise<void> {
    this.#closing.abort();
    await this.#watching?.catch(() => {});
    await this.#worker?.stop({ now });
  }

  async #watch(duet: Duet, session: ServedSession): Promise<void> {
    const { signal } = this.#closing;
    while (!this.#worker) {
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      await this.#startIfUnserved(duet, session);
    }
  }

  /**
   * Starts the worker if the queue has none. The model and the directory are checked first: an error now leaves the
   * session as it is, while the same error in a turn would fail it.
   */
  async #startIfUnserved(duet: Duet, { taskQueue, model, directory }: ServedSession): Promise<void> {
    if (await duet.hasWorker(taskQueue)) return;
    if (model) await checkModel(duet.config, model);
    if (!model || !taskQueue) await checkModel(duet.config, this.options.model);
    if (directory && !existsSync(directory)) {
      throw new DuetError("directory_missing", `The session works in ${directory}, which is not there.`);
    }
    await this.#start(taskQueue);
  }

  async #start(taskQueue: string | undefined): Promise<void> {
    const { startWorker } = await import("../../worker.js");
    this.#worker = await startWorker({ ...connectOptions(this.options), model: this.options.model, taskQueue });
  }
}
