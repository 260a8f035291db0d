/** Flow tests as the cases of an evaluation: a real model plays every agent, and the expectations check its work. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compilerFor } from "../../catalog/compile.js";
import { type Config, loadConfig } from "../../config/index.js";
import type { Model } from "../../core/model.js";
import { DuetError } from "../../errors.js";
import { chooseModel } from "../../models/choose.js";
import { openModel } from "../../models/index.js";
import { loadTools } from "../../tools/plugins.js";
import type { HostOptions } from "../../turn/host.js";
import { type DuetWorker, startWorker, type WorkerOptions } from "../../worker.js";
import { formatFault } from "./faults.js";
import type { Scripts } from "./format.js";
import { loadTestFile, type TestCase } from "./load.js";
import { Players } from "./players.js";
import { FlowTests, offlineEnv, offlineSettings } from "./runner.js";

/**
 * Starts a worker for one evaluation's own task queue. It uses the installation's store, so the sessions of flow tests
 * are kept and counted like those of past sessions, which it runs too.
 */
export async function startEvaluationWorker(options: WorkerOptions & { taskQueue: string }): Promise<DuetWorker> {
  const players = new Players();
  const scratch = await mkdtemp(join(tmpdir(), "duet-eval-"));
  const clean = (): Promise<void> => rm(scratch, { recursive: true, force: true });
  let tests: Promise<FlowTests> | undefined;

  async function openTests(model: string | undefined): Promise<FlowTests> {
    const worker = await starting;
    const { dataDir, quotas } = worker.client.config;
    const settings = { ...(await offlineSettings(options)), quotas };
    const tools = await loadTools(settings.plugins, options.tools);
    return new FlowTests(worker, players, scratch, {
      config: await loadConfig({ settings, dataDir, env: offlineEnv() }),
      compiler: await compilerFor(settings, tools),
      model: await modelFor(worker.client.config, model),
      taskQueue: options.taskQueue,
      tools,
    });
  }

  const playTest: HostOptions["playTest"] = async ({ name, test: place }, plan, signal) => {
    const test = (await loadTestFile(place.path))[place.index];
    if (test?.name !== name) throw new DuetError("invalid_case", `${place.file} no longer has the case "${name}".`);
    tests ??= openTests(plan.model);
    const { sessionId, faults } = await (await tests).run(unscripted(test, plan.flow?.path), {
      evaluation: { id: plan.id },
      signal,
    });
    signal.throwIfAborted();
    const failedChecks = faults.map((fault) => ({
      code: fault.code,
      message: fault.message,
      report: formatFault(fault).replaceAll(place.path, place.file),
    }));
    return { sessionId, failedChecks };
  };

  const starting = startWorker({ ...options, ...players.hooks, playTest });
  const worker = await starting.catch(async (error: unknown) => {
    await clean();
    throw error;
  });
  return { ...worker, stop: (how) => worker.stop(how).finally(clean) };
}

function modelFor(config: Config, given: string | undefined): Promise<Model> {
  const { setting, baseDir } = chooseModel(config, given);
  return openModel(setting, { env: config.env, baseDir });
}

/** Sets aside what only a script can meet: the agents' replies, the `interrupt` after them, and `expect.steps`. */
function unscripted(test: TestCase, flow: string | undefined): TestCase {
  const strip = <Own extends Scripts>(scripts: Own): Own => ({
    ...scripts,
    agents: undefined,
    interrupt: undefined,
    children: scripts.children?.map(strip),
  });
  const { data } = test;
  return { ...test, data: { ...strip(data), flow: flow ?? data.flow, expect: { ...data.expect, steps: undefined } } };
}
