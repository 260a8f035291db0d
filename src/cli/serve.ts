import { once } from "node:events";
import type { Duet, Runtime } from "../client.js";
import { loadConfig } from "../config/index.js";
import { DuetError } from "../errors.js";
import type { DuetWorker, WorkerOptions } from "../worker.js";
import type { GlobalOptions } from "./commands/declare.js";
import { interruption } from "./exit.js";
import { counted, print, say, table } from "./output.js";
import { checkModel, connectOptions } from "./settings.js";

interface ServeOptions extends GlobalOptions {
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
    const model = await checkModel(config, options.model);
    const env = { ...process.env, DUET_PUBLIC_URL: process.env.DUET_PUBLIC_URL || http.url };
    started = await start(options, { env, temporalPort: options.temporalPort, prepare: loadCatalog });
    const { client, temporal } = started;
    http.attach(client);
    announce(`Duet is ready at ${http.url}`, {
      "Public URL": process.env.DUET_PUBLIC_URL,
      Temporal: temporal.address,
      "Temporal UI": temporal.uiUrl,
      Model: model,
      Catalog: counted((await client.catalog.list()).length, "item"),
      Token: await client.localToken(),
    });
    await runUntil(started, interrupted);
  } finally {
    await http.close();
    await started?.stop();
  }
}

export async function worker(options: GlobalOptions & { runtime?: Runtime }): Promise<void> {
  const model = await checkModel(await loadConfig(options), options.model);
  const runtimes: Runtime[] = options.runtime ? [options.runtime] : ["workhorse", "ci"];
  const interrupted = once(interruption(), "abort");
  const started = await start(options, { runtimes });
  announce("The worker is ready", { Runtimes: runtimes.join(", "), Temporal: started.temporal.address, Model: model });
  await runUntil(started, interrupted);
  await started.stop();
}

async function start(options: GlobalOptions, own: WorkerOptions): Promise<DuetWorker> {
  const { startWorker } = await import("../worker.js");
  return startWorker({ ...connectOptions(options), model: options.model, ...own });
}

async function runUntil({ done }: DuetWorker, interrupted: Promise<unknown>): Promise<void> {
  await Promise.race([done, interrupted]);
  say("Stopping. Each running turn finishes its step first; press Ctrl-C again to leave at once.");
}

export async function loadCatalog({ catalog }: Duet): Promise<void> {
  const refused = [...(await catalog.load()).refused.values()];
  if (refused[0]) throw new DuetError(refused[0].code, refused.map(({ message }) => message).join("\n"));
}

function announce(heading: string, facts: Record<string, string | undefined>): void {
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
  print(`${heading}\n${table(rows, "  ")}`);
}
