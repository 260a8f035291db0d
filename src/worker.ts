import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { IllegalStateError } from "@temporalio/common";
import { Runtime as Core, makeTelemetryFilterString, NativeConnection, Worker } from "@temporalio/worker";
import { createActivities } from "./activities/index.js";
import { Duet } from "./api/duet.js";
import { type ConnectOptions, type Opened, open } from "./api/open.js";
import { ENDED, type Runtime, TURN_QUEUES } from "./core/protocol.js";
import { DuetError, messageOf } from "./errors.js";
import { publicUrl } from "./sessions/links.js";
import { announceWorker } from "./sessions/presence.js";
import { startUpkeep } from "./sessions/upkeep.js";
import type { TelemetryOptions } from "./telemetry/index.js";
import { temporalLogger } from "./telemetry/log.js";
import { Host, type HostOptions } from "./turn/host.js";

export type { Model, ModelReply, ModelRequest } from "./core/model.js";
export { ModelError, ToolError } from "./core/public-errors.js";
export type { ToolDetails } from "./core/tool-details.js";
export { fromLanguageModel } from "./models/index.js";
export { defineTool, type Tool, type ToolContext, type ToolDefinition, type ToolResult } from "./tools/tool.js";

export interface WorkerOptions extends ConnectOptions, HostOptions {
  /** The runtimes whose turns this worker runs. The default is both. */
  runtimes?: readonly Runtime[];
  /** Serve only the sessions that were started with this task queue, whatever their runtime. */
  taskQueue?: string;
  /** Awaited before the worker takes any work, as for loading the catalog. If it rejects, so does the start. */
  prepare?: (client: Duet) => Promise<void>;
  /** Turns on the process's JSON logs and, where the `OTEL_*` variables ask for them, its traces. */
  telemetry?: TelemetryOptions;
}

export interface DuetWorker {
  /**
   * A client that shares the worker's connection, which lets Temporal start a session on this worker without a round
   * trip.
   */
  client: Duet;
  temporal: { address: string; namespace: string; uiUrl?: string };
  metricsUrl?: string;
  /** Resolves after `stop`, and rejects if the worker cannot go on. */
  done: Promise<void>;
  /** Resolves once no turn has been running here for a moment. */
  idle(): Promise<void>;
  /**
   * Stops the worker. Each turn finishes the call that it is making, and is handed to another worker. A call that
   * outlasts the grace period is cut off. With `now`, there is no grace period.
   */
  stop(options?: { now?: boolean }): Promise<void>;
}

const WORKFLOW_BUNDLE = fileURLToPath(new URL("../dist/workflow-bundle.js", import.meta.url));
/**
 * How many turns run at once unless `limits.turn_slots` says otherwise. A turn with no checkout does little but wait for
 * its model, while the others run commands on this machine.
 */
const TURN_SLOTS = { withoutCheckout: 1000, other: 100 };
const SWEEP_MS = 60_000;
/** How long no turn must run before the worker counts as idle. It is longer than a workflow takes between two turns. */
const QUIET_MS = 500;
/**
 * Turns off the SDK's time limit on workflow code. That limit is 5 s by the clock, so it also fires after the whole
 * process was frozen, and Node.js then aborts (nodejs/node#38503). It is not needed, because no code from a flow runs
 * in a workflow. The SDK reads this option, but leaves it out of its types.
 */
const NO_WATCHDOG = { isolateExecutionTimeout: "30 days" };

export async function startWorker(options: WorkerOptions = {}): Promise<DuetWorker> {
  const opened = await open(options, ({ connectionOptions }) => {
    // The core is installed only now, because it keeps the process alive until its last connection closes. If an
    // earlier failure meant that it never got one, the process would hang.
    installCore();
    return NativeConnection.connect(connectionOptions);
  });
  const { services, target, temporal } = opened;
  const temporalUrls = [`http://${target.address}`, `http://${target.connectionOptions.address}`, target.uiUrl];
  const host = new Host(services, temporal, options, temporalUrls);
  const { taskQueue, runtimes = ["workhorse", "ci"] } = options;
  const queues = taskQueue ? [taskQueue] : runtimes.map((runtime) => TURN_QUEUES[runtime]);

  const workers: Worker[] = [];
  const running: Promise<void>[] = [];
  const cleanups = [opened.close, (): Promise<void> => host.close(), (): Promise<void> => host.telemetry.close()];
  let stopping: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    host.draining = true;
    for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
    await Promise.allSettled(running);
    for (const cleanup of cleanups.reverse()) await cleanup();
  };
  const stop: DuetWorker["stop"] = ({ now } = {}) => {
    if (now) for (const turn of host.turns) turn.abort(new DuetError("worker_stopped", "The worker was stopped."));
    stopping ??= shutDown();
    return stopping;
  };
  const client = new Duet({ services, temporal, uiUrl: target.uiUrl }, options.door ?? "library", stop);

  const ping = (): Promise<void> => (running.length > 0 && !stopping ? client.ping() : Promise.reject());
  const prepare = async (): Promise<void> => {
    if (options.telemetry)
      await host.telemetry.start(services, options.telemetry, { ping, runningTurns: () => host.turns.size });
    await options.prepare?.(client);
  };
  await prepare().catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  try {
    for (const queue of queues) {
      const worker = await createWorker(opened, host, queue);
      workers.push(worker);
      running.push(worker.run());
    }
  } catch (error) {
    await stop();
    throw new DuetError("temporal_unavailable", `Cannot start a worker on ${target.address}: ${messageOf(error)}`);
  }
  cleanups.push(await announceWorker(services.store.leases, queues, publicUrl(services.config)), sweepCheckouts(host));
  // Nobody else can reach an embedded server that is in memory, so no workflow is terminated there.
  if (!(options.ephemeral && target.embedded))
    cleanups.push(startUpkeep(services.store, temporal, opened.home, queues));
  const done = Promise.race(running).finally(stop);
  done.catch(() => {});

  return {
    client,
    temporal: { address: target.address, namespace: target.namespace, uiUrl: target.uiUrl },
    metricsUrl: host.telemetry.metricsUrl,
    done,
    async idle() {
      do await sleep(QUIET_MS / 5);
      while (host.turns.size > 0 || performance.now() - host.lastTurnEndedAt < QUIET_MS);
    },
    stop,
  };
}

function createWorker(
  { connection, target, services, temporal }: Opened<NativeConnection>,
  host: Host,
  taskQueue: string,
): Promise<Worker> {
  const { limits } = services.config;
  const slots = taskQueue === TURN_QUEUES.workhorse ? TURN_SLOTS.withoutCheckout : TURN_SLOTS.other;
  return Worker.create({
    connection,
    namespace: target.namespace,
    taskQueue,
    dataConverter: temporal.options.dataConverter,
    // The `ci` queue has only turns, and no workflows.
    workflowBundle: taskQueue === TURN_QUEUES.ci ? undefined : { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(host),
    maxConcurrentActivityTaskExecutions: limits.turn_slots ?? slots,
    // Subagents start here without a round trip each, while there are free slots.
    maxEagerActivityReservationsPerWorkflowTask: 20,
    // This holds the workflows of all running turns. A waiting session that falls out of the cache costs no memory, and
    // its short history replays quickly.
    maxCachedWorkflows: 1000,
    // This sets how soon another worker takes over a dead one's workflows.
    stickyQueueScheduleToStartTimeout: "1s",
    // Activities pace their own heartbeats, so the SDK need not hold them back.
    maxHeartbeatThrottleInterval: "200ms",
    shutdownGraceTime: limits.shutdown_grace,
    ...NO_WATCHDOG,
  });
}

/**
 * Sets up Temporal's runtime. It handles no signals, since those belong to the calling program, and logs little, since
 * a failed turn is reported on its session.
 */
function installCore(): void {
  const filter = makeTelemetryFilterString({ core: "WARN", other: "ERROR" });
  try {
    Core.install({
      shutdownSignals: [],
      logger: temporalLogger,
      telemetryOptions: { logging: { filter, forward: {} } },
    });
  } catch (error) {
    // A process has one runtime. An earlier worker, or the program's own Temporal code, has set it up.
    if (!(error instanceof IllegalStateError)) throw error;
  }
}

function sweepCheckouts({ checkouts, services }: Host): () => Promise<void> {
  const isLive = async (id: number): Promise<boolean> =>
    !ENDED.includes((await services.store.sessions.find(id))?.status ?? "finished");
  // A failure is ignored, because the next sweep tries again.
  const sweep = (): Promise<void> => checkouts.sweep(isLive).catch(() => {});
  const timer = setInterval(sweep, SWEEP_MS).unref();
  return () => {
    clearInterval(timer);
    return sweep();
  };
}
