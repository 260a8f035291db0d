import { cpSync } from "node:fs";
import { join } from "node:path";
import type { StartOptions } from "../../src/client.js";
import type { Model, ModelRequest } from "../../src/core/model.js";
import { scriptedModel } from "../../src/models/scripted-model.js";
import { startWorker, type WorkerOptions } from "../../src/worker.js";
import { acceptanceDir, type Files, tempDir, writeFiles } from "./files.js";
import { temporalEnv } from "./temporal.js";

export type Agents = Parameters<typeof scriptedModel>[0]["agents"];

export interface Setup extends Omit<WorkerOptions, "config" | "dataDir"> {
  /** Default: a new directory. Pass the same one, with the same `env`, to restart. */
  dir?: string;
  /** Written into the directory first. Its duet.yml, which may be empty, is the configuration. */
  files?: Files;
}

/** A copy of the acceptance organization and its catalog. */
export function acceptanceCopy(files: Files = {}): string {
  const dir = tempDir();
  cpSync(acceptanceDir, dir, { recursive: true });
  writeFiles(dir, files);
  return dir;
}

/**
 * A real worker in this process, on a namespace of its own, with the configured catalog loaded. Unless `env` or `model`
 * names a model, it plays the script last given to `play` or `run`. Share one within a file, and `stop` it.
 */
export async function startDuet({ dir = tempDir({ "duet.yml": "{}" }), files = {}, ...setup }: Setup = {}) {
  writeFiles(dir, files);
  const env: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    ...(setup.env?.TEMPORAL_ADDRESS ? {} : await temporalEnv()),
    ...setup.env,
  };
  const requests: ModelRequest[] = [];
  let current: Model = scriptedModel({ agents: {} });
  const model: Model = {
    id: "script",
    get contextWindow() {
      return current.contextWindow;
    },
    get fallback() {
      return current.fallback;
    },
    complete(request) {
      requests.push(request);
      return current.complete(request);
    },
  };
  const worker = await startWorker({
    model: env.DUET_MODEL ? undefined : model,
    ...setup,
    env,
    config: join(dir, "duet.yml"),
    dataDir: join(dir, ".duet"),
  });
  const { client } = worker;
  const [refusal] = (await client.catalog.load()).refused.values();
  if (refusal) {
    await worker.stop();
    throw refusal;
  }

  /** Replaces the model's script, or the model, and forgets earlier requests. */
  function play(next: Agents | Model) {
    current = typeof next.complete === "function" ? (next as Model) : scriptedModel({ agents: next as Agents });
    requests.length = 0;
  }

  /** Saves a flow's text, with `others` beside it, and runs it as the operator until it ends or asks. */
  async function run(
    source: string,
    script: Agents | Model,
    { others = [], home, ...options }: Partial<StartOptions> & { others?: string[]; home?: string } = {},
  ) {
    play(script);
    const beside = others.map((text, index) => ({ file: `item-${index}.yml`, source: text }));
    const { catalog, item, project } = await client.catalog.stage({
      file: "flow.yml",
      source,
      others: beside,
      fallbackProject: home,
    });
    const { id } = await client.sessions.start({ catalog, project, run: { item }, goal: "The goal", ...options });
    return client.sessions.wait(id);
  }

  const transcript = (id: number) => client.sessions.transcript(id);

  return { worker, client, env, dir, requests, play, run, transcript, stop: worker.stop };
}

export type TestDuet = Awaited<ReturnType<typeof startDuet>>;
