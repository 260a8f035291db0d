import type { Client } from "@temporalio/client";
import type { ModelSetting } from "../config/model.js";
import type { Evaluation, RunResult, TestCaseRef } from "../core/evaluation.js";
import type { Model } from "../core/model.js";
import { modelFailure } from "../core/public-errors.js";
import type { Session } from "../core/session.js";
import { chooseModel } from "../models/choose.js";
import { openModel } from "../models/index.js";
import type { Services } from "../sessions/services.js";
import { Telemetry } from "../telemetry/index.js";
import { McpServers } from "../tools/mcp/index.js";
import type { Tool } from "../tools/tool.js";
import { Checkouts } from "../workspace/index.js";
import type { Surroundings } from "./resources.js";

/** Options with which a program, or a flow test, replaces the things outside Duet that a session uses. */
export interface HostOptions {
  /** The default model: a setting such as `anthropic:claude-sonnet-4-5`, or one that the program made. A function may leave a session to the usual choice. */
  model?: string | Model | ((session: Session) => Model | undefined);
  /** Wraps or replaces a tool for one session. */
  interceptTool?: (tool: Tool, session: Session) => Tool;
  /**
   * Gives each session its own settings, files and outside tools, so that one worker can run unrelated flow tests side
   * by side.
   */
  surroundings?: (session: Session) => Surroundings | undefined;
  /** Plays a flow test as a run of an evaluation. Only the worker of `duet eval` has the files for that. */
  playTest?: (
    test: TestCaseRef,
    evaluation: Evaluation,
    signal: AbortSignal,
  ) => Promise<Pick<RunResult, "sessionId" | "failedChecks">>;
}

/** The resources that all the turns on one worker share. */
export class Host {
  readonly mcp: McpServers;
  readonly checkouts: Checkouts;
  readonly telemetry = new Telemetry();
  /**
   * Is set when the worker shuts down. Each turn then finishes the call that it is making, and hands itself back to
   * Temporal.
   */
  draining = false;
  /**
   * Has a controller for each running turn. Aborting one cuts off the call in flight, and another worker retries the
   * turn.
   */
  readonly turns = new Set<AbortController>();
  lastTurnEndedAt = 0;
  readonly #models = new Map<string, Promise<Model>>();

  constructor(
    readonly services: Services,
    readonly temporal: Client,
    readonly options: HostOptions,
    /** Where Temporal and its Web UI answer. */
    readonly temporalUrls: readonly (string | undefined)[],
  ) {
    const { config, store } = services;
    this.mcp = new McpServers(Object.fromEntries(config.mcp_servers), config);
    this.checkouts = new Checkouts({
      dataDir: config.dataDir,
      sandbox: config.sandbox,
      hidden: this.hidden,
      snapshots: store.snapshots,
    });
  }

  /** The paths that no file tool or command may see. */
  get hidden(): string[] {
    const { dataDir, file, plugins = [] } = this.services.config;
    return [dataDir, ...(file ? [file] : []), ...plugins];
  }

  /**
   * Opens the model of the first tag that `model_tags` lists. Failing that, it opens the session's model, the worker's,
   * or the configured one.
   */
  async model(session: Session | undefined, tags: readonly string[] = []): Promise<Model> {
    const { config } = this.services;
    const own = this.options.model;
    if (typeof own === "object") return own;
    if (typeof own === "function" && session) {
      try {
        const made = own(session);
        if (made) return made;
      } catch (error) {
        throw modelFailure(error, "The worker's `model` function");
      }
    }
    const given = session?.model ?? (typeof own === "string" ? own : undefined);
    const { setting, baseDir } = chooseModel(config, given, tags);
    return this.#open(setting, baseDir);
  }

  close(): Promise<void> {
    return this.mcp.close();
  }

  #open(setting: ModelSetting, baseDir: string): Promise<Model> {
    const key = JSON.stringify([setting, baseDir]);
    const model = this.#models.get(key) ?? openModel(setting, { env: this.services.config.env, baseDir });
    this.#models.set(key, model);
    model.catch(() => this.#models.delete(key));
    return model;
  }
}
