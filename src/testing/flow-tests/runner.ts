import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import pLimit from "p-limit";
import { type Compiler, compilerFor } from "../../catalog/compile.js";
import type { Account, StartOptions } from "../../client.js";
import { type Config, configFile, readSettings } from "../../config/index.js";
import { configSchema, type Settings } from "../../config/schema.js";
import type { Model } from "../../core/model.js";
import { DuetError } from "../../errors.js";
import { loadTools } from "../../tools/plugins.js";
import type { ToolRegistry } from "../../tools/registry.js";
import type { Tool } from "../../tools/tool.js";
import { type DuetWorker, startWorker } from "../../worker.js";
import { answerRequests } from "./answer-requests.js";
import { check } from "./check.js";
import { Coverage, type FlowCoverage } from "./coverage.js";
import { type Fault, formatFault } from "./faults.js";
import { CaseFixture } from "./fixture.js";
import type { Case, CaseInput } from "./format.js";
import { defineCase, type TestCase } from "./load.js";
import { type Observed, observe } from "./observe.js";
import { Players } from "./players.js";
import { ScriptPlayer } from "./script-player.js";
import { Sources } from "./sources.js";

const AT_ONCE = 16;
const DEFAULT_TIMEOUT_MS = { scripted: 60_000, withModel: 600_000 };
const TASK_QUEUE = "duet-test";

export interface FlowTestOptions {
  /** Default: `duet.yml`, if there is one. Only its settings about how flows run are used. */
  config?: string;
  /** Plays the agents that a case has no script for. Without it, such an agent fails its case. */
  model?: Model;
  /** The program's own tools, as `startWorker` takes them. */
  tools?: readonly Tool[];
  /** Is called with a message when slow one-time work begins, such as a download. */
  notify?: (message: string) => void;
}

export interface CaseResult {
  name: string;
  file?: string;
  ms: number;
  /** Empty when the case passed. */
  faults: Fault[];
  /** These two are absent when no session could start. */
  sessionId?: number;
  observed?: Observed;
  /** Whether a session was ended by the case's `interrupt`. */
  interrupted?: boolean;
  /** The agents that had no script, and were played by the `model` option. */
  unscripted?: string[];
}

interface Installed {
  /** The settings that each case's own are laid over. */
  config: Config;
  compiler: Compiler;
  tools: ToolRegistry;
  model?: Model;
  taskQueue: string;
}

/** Makes a case a run of an evaluation. */
interface AsRun {
  evaluation: { id: number };
  signal: AbortSignal;
}

type StagedFlow = Pick<StartOptions, "run" | "catalog">;

/** Starts what every case shares: a Temporal server in memory, a store in a temporary directory and one worker. */
export async function startFlowTests(options: FlowTestOptions = {}): Promise<FlowTests> {
  const settings = await offlineSettings(options);
  const tools = await loadTools(settings.plugins, options.tools);
  const compiler = await compilerFor(settings, tools);
  const scratch = await mkdtemp(join(tmpdir(), "duet-test-"));
  const players = new Players();
  try {
    const worker = await startWorker({
      settings,
      tools: options.tools,
      env: offlineEnv(),
      dataDir: join(scratch, "data"),
      ephemeral: true,
      taskQueue: TASK_QUEUE,
      notify: options.notify,
      ...players.hooks,
    });
    const { config } = worker.client;
    return new FlowTests(worker, players, scratch, {
      config,
      compiler,
      tools,
      model: options.model,
      taskQueue: TASK_QUEUE,
    });
  } catch (error) {
    await rm(scratch, { recursive: true, force: true });
    throw error;
  }
}

export class FlowTests {
  readonly #limit = pLimit(AT_ONCE);
  readonly #coverage = new Coverage();
  readonly #staged = new Map<string, Promise<StagedFlow>>();

  constructor(
    private readonly worker: DuetWorker,
    private readonly players: Players,
    private readonly scratch: string,
    private readonly installed: Installed,
  ) {}

  /** Runs one case. Cases cannot affect each other, so any number may be run at once. */
  async run(given: TestCase | CaseInput, asRun?: AsRun): Promise<CaseResult> {
    const test = "place" in given ? given : defineCase(given);
    return this.#limit(async () => {
      const began = performance.now();
      const outcome = await this.#play(test, asRun).catch((error: unknown) => {
        if (!(error instanceof DuetError) || (asRun && error.code === "quota_exceeded")) throw error;
        return { faults: [refusal(test, error)] };
      });
      return { name: test.name, file: test.file, ms: Math.round(performance.now() - began), ...outcome };
    });
  }

  /** Resolves to what the session did, or rejects with the report of a failed case. */
  async check(given: TestCase | CaseInput): Promise<Observed> {
    const { faults, observed } = await this.run(given);
    if (observed && faults.length === 0) return observed;
    throw new DuetError("case_failed", faults.map(formatFault).join("\n\n"));
  }

  coverage(): FlowCoverage[] {
    return this.#coverage.report();
  }

  async close(): Promise<void> {
    this.#limit.clearQueue();
    await this.worker.stop({ now: true });
    await rm(this.scratch, { recursive: true, force: true });
  }

  async #play(test: TestCase, asRun?: AsRun): Promise<Omit<CaseResult, "name" | "file" | "ms">> {
    const { config, compiler, tools, taskQueue } = this.installed;
    const sources = await Sources.read(test, compiler, config.catalog);
    const fixture = await CaseFixture.create(test.data, config, this.scratch);
    const data = fixture.withFakeUrl(test.data);
    const account = this.worker.client.under(fixture.config);
    const { sessions } = account;
    const player = new ScriptPlayer(data, fixture, sessions, tools, this.installed.model, asRun !== undefined);
    const model = this.players.add(player);
    try {
      const target = await this.#stage(account, sources, fixture.project, data);
      const own = { model, taskQueue, evaluation: asRun?.evaluation };
      const { id } = await sessions.start({ ...startOptions(data, fixture), ...target, ...own });
      const { timeout = DEFAULT_TIMEOUT_MS[this.installed.model ? "withModel" : "scripted"] } = data;
      const timeUp = AbortSignal.timeout(timeout);
      const signal = asRun ? AbortSignal.any([timeUp, asRun.signal]) : timeUp;
      try {
        await answerRequests(id, { sessions, player, signal, letsExpire: data.settings?.limits?.wait !== undefined });
        if (timeUp.aborted) throw new DuetError("timeout", `The case took longer than its ${timeout / 1000} s.`);
        const observation = await observe(id, { sessions, player, fixture, sources });
        this.#coverage.add(sources.root, observation.visited);
        const faults = await check(test, observation, player, fixture);
        const interrupted = player.interrupted.has(player.root);
        return {
          sessionId: id,
          faults,
          observed: observation.observed,
          interrupted,
          unscripted: [...player.unscripted],
        };
      } finally {
        await sessions.stop(id);
      }
    } finally {
      this.players.remove(model);
      await fixture.close();
    }
  }

  /** Cases that run the same files in the same project share one saved copy of them. */
  async #stage({ catalog }: Account, { root, others }: Sources, project: string, { flow }: Case): Promise<StagedFlow> {
    const files = [...others, ...(root ? [root] : [])].map(({ file, source }) => ({ file, source }));
    const main = files.at(-1);
    if (!main) return { run: { item: String(flow) } };
    const key = JSON.stringify([project, files]);
    const staging =
      this.#staged.get(key) ??
      catalog
        .stage({ ...main, others: files.slice(0, -1), fallbackProject: project })
        .then((staged) => ({ catalog: staged.catalog, run: { item: staged.item } }));
    this.#staged.set(key, staging);
    return root ? staging : { ...(await staging), run: { item: String(flow) } };
  }
}

function startOptions(data: Case, { project, directory }: CaseFixture): Omit<StartOptions, keyof StagedFlow> {
  const { goal, namespace, branch, resource, privileges } = data;
  return {
    ...{ goal, branch, resource, privileges },
    ...(namespace ? { namespace } : { project }),
    context: Object.entries(data.context ?? {}).map(([category, content]) => ({
      category,
      content: typeof content === "string" ? content : JSON.stringify(content),
    })),
    directory: data.local ? directory : undefined,
    approveAll: data.approve_all,
    preApproved: data.pre_approved,
  };
}

const PLACES: Readonly<Record<string, string>> = {
  timeout: "timeout",
  invalid_gitlab_seed: "gitlab",
  invalid_message: "answers",
};

function refusal(test: TestCase, { code, message }: DuetError): Fault {
  // The checker's own message has the place in the flow, with a code frame.
  const shown = code === "invalid_definition" ? `The flow has errors.\n${message}` : message;
  return {
    code,
    message: shown.replace("with --catalog DIR", "under `catalog`"),
    place: test.place([PLACES[code] ?? "flow"]),
  };
}

/** Reads the settings that decide how flows run. Those that name a model, a person or another host are dropped. */
export async function offlineSettings(options: Pick<FlowTestOptions, "config">): Promise<Settings> {
  const file = configFile(options);
  const { catalog, prompts, plugins, flags, tool_rules, limits, budget, mcp_servers, sandbox } =
    await readSettings(file);
  const located = (path: string | undefined): string | undefined => path && resolve(dirname(file ?? "."), path);
  const defaults = configSchema.parse({});
  return {
    ...defaults,
    ...{ flags, tool_rules, budget, mcp_servers },
    catalog: located(catalog),
    prompts: located(prompts),
    plugins: plugins?.flatMap((plugin) => located(plugin) ?? []),
    limits: { ...defaults.limits, steps: limits.steps, cycles: limits.cycles },
    sandbox: { ...sandbox, network: false },
  };
}

export function offlineEnv(): NodeJS.ProcessEnv {
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  return { PATH, HOME, XDG_CACHE_HOME };
}
