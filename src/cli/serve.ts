import { once } from "node:events";
import type { Duet, Runtime } from "../client.js";
import { loadConfig } from "../config/index.js";
import { DuetError, relayed } from "../errors.js";
import { notificationProblems } from "../notifications/targets.js";
import type { DuetWorker, WorkerOptions } from "../worker.js";
import type { GlobalOptions } from "./commands/declare.js";
import { interruption } from "./exit.js";
import { counted, print, table } from "./output.js";
import { checkModel, connectOptions } from "./settings.js";

/**
 * How long a stopped process waits before it exits by force. By then, only a request to a trace collector that does not
 * answer can be keeping it alive.
 */
const LINGER_MS = 200;

interface ServiceOptions extends GlobalOptions {
  metricsHost: string;
  metricsPort?: number;
}

interface ServeOptions extends ServiceOptions {
  host: string;
  port: number;
  temporalPort: number;
}

export async function serve(options: ServeOptions): Promise<void> {
  const config = await loadConfig(options);
  const { listen } = await import("../server/index.js");
  const http = await listen({ host: options.host, port: options.port });
  const interrupted = once(interruption(), "abort");
  let started: DuetWorker | undefined;
  try {
    const { id: model } = await checkModel(config, options.model);
    const env = { ...process.env, DUET_PUBLIC_URL: process.env.DUET_PUBLIC_URL || http.url };
    started = await start(options, { env, temporalPort: options.temporalPort, prepare: loadCatalog });
    const { client, temporal } = started;
    const schedules = await client.triggers.syncSchedules();
    for (const problem of notificationProblems(config)) print(`warning: ${problem}.`);
    http.attach(client);
    announce(`Duet is ready at ${http.url}`, {
      "Public URL": process.env.DUET_PUBLIC_URL,
      Temporal: temporal.address,
      "Temporal UI": temporal.uiUrl,
      Metrics: started.metricsUrl,
      Model: model,
      Catalog: counted((await client.catalog.list()).length, "item"),
      Triggers: schedules.length > 0 ? counted(schedules.length, "schedule") : undefined,
      Token: await client.localToken(),
    });
    await runUntil(started, interrupted);
  } finally {
    await http.close();
    await started?.stop();
  }
  leave();
}

export async function worker(options: ServiceOptions & { runtime?: Runtime }): Promise<void> {
  const { id: model } = await checkModel(await loadConfig(options), options.model);
  const runtimes: Runtime[] = options.runtime ? [options.runtime] : ["workhorse", "ci"];
  const interrupted = once(interruption(), "abort");
  const started = await start(options, { runtimes });
  announce("The worker is ready", {
    Runtimes: runtimes.join(", "),
    Temporal: started.temporal.address,
    Metrics: started.metricsUrl,
    Model: model,
  });
  await runUntil(started, interrupted);
  await started.stop();
  leave();
}

function leave(): void {
  setTimeout(() => process.exit(), LINGER_MS).unref();
}

async function start(options: ServiceOptions, own: WorkerOptions): Promise<DuetWorker> {
  const { startWorker } = await import("../worker.js");
  const { model, metricsHost: host, metricsPort: port } = options;
  const telemetry = { metrics: port === undefined ? undefined : { host, port } };
  // Notices go to standard output, because standard error carries the log.
  return startWorker({ ...connectOptions(options), notify: print, model, telemetry, ...own });
}

async function runUntil({ done }: DuetWorker, interrupted: Promise<unknown>): Promise<void> {
  await Promise.race([done, interrupted]);
  print("Stopping. Each running turn finishes its step first; press Ctrl-C again to leave at once.");
}

export async function loadCatalog({ catalog }: Duet): Promise<void> {
  const refused = [...(await catalog.load()).refused.values()];
  if (refused[0]) throw new DuetError(relayed(refused[0].code), refused.map(({ message }) => message).join("\n"));
}

function announce(heading: string, facts: Record<string, string | undefined>): void {
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
  print(`${heading}\n${table(rows, "  ")}`);
}
