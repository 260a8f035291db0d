import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Sessions } from "../../client.js";
import { type Message, type Model, ModelError } from "../../core/model.js";
import { DuetError, relayed, ToolError } from "../../errors.js";
import type { Path } from "../../flow/yaml.js";
import { findTool, type ToolRegistry } from "../../tools/registry.js";
import { type ChildFlows, type FlowHandle, Suspended } from "../../tools/start-flow.js";
import type { Tool, ToolContext } from "../../tools/tool.js";
import { skipCall } from "../../turn/dry-run.js";
import type { Surroundings } from "../../turn/resources.js";
import type { CaseFixture } from "./fixture.js";
import type { Case } from "./format.js";
import { SessionScripts } from "./session-scripts.js";

const DEFAULT_NOW = "2026-01-01T12:00:00Z";
/** How long an interruption waits for the session's other agents to use up their scripts. */
const CATCH_UP = { polls: 100, ms: 50 };

/** Something that the session needed and the case does not script. */
export interface MissingScript {
  path: Path;
  message: string;
}

/**
 * Supplies the scripted model replies and tool results for one case's sessions, and records the prompts that they get.
 */
export class ScriptPlayer {
  readonly root: SessionScripts;
  readonly missingScripts: MissingScript[] = [];
  /** The scripts whose `interrupt` took effect. */
  readonly interrupted = new Set<SessionScripts>();
  /** The agents that had no script, and were played by the real model. */
  readonly unscripted = new Set<string>();
  readonly #prompts = new Map<string, readonly Message[]>();
  readonly #scripts = new Map<number, SessionScripts>();
  /** For each parent session: its calls that start a session, in order, each with the child's id once there is one. */
  readonly #starts = new Map<number, Map<string, number | undefined>>();
  readonly #outsideTools: Tool[];

  constructor(
    private readonly data: Case,
    private readonly fixture: CaseFixture,
    private readonly sessions: Sessions,
    readonly tools: ToolRegistry,
    private readonly realModel?: Model,
    /** In an evaluation, a model may make any call, and the case need not have foreseen it. */
    readonly isEvaluation = false,
  ) {
    this.root = new SessionScripts(data);
    const scripted = new Set(this.root.all.flatMap(({ scripts }) => Object.keys(scripts.tools ?? {})));
    this.#outsideTools = [...scripted].filter((name) => !tools.find(name)).map(outsideTool);
  }

  /** The scripts for a session. A child that has none of its own shares its parent's. */
  scriptsOf(sessionId: number): SessionScripts {
    return this.#scripts.get(sessionId) ?? this.root;
  }

  /** The ids of a session's children, in the order in which the case numbers them. */
  childrenOf(sessionId: number): (number | undefined)[] {
    return [...(this.#starts.get(sessionId)?.values() ?? [])];
  }

  promptOf(sessionId: number, thread: string, reply: number): readonly Message[] | undefined {
    return this.#prompts.get(`${sessionId} ${reply} ${thread}`);
  }

  surroundings(sessionId: number): Surroundings {
    return {
      config: this.fixture.config,
      directory: this.fixture.directory,
      outsideTools: this.#outsideTools,
      now: Date.parse(this.data.now ?? DEFAULT_NOW),
      onPrompt: (thread, reply, messages) => void this.#prompts.set(`${sessionId} ${reply} ${thread}`, messages),
    };
  }

  model(sessionId: number): Model {
    const own = this.scriptsOf(sessionId);
    // In a case with an `interrupt`, the lack of a script is what marks the end.
    const real = own.scripts.interrupt ? undefined : this.realModel;
    const { id, contextWindow, maxOutputTokens } = real ?? own.model;
    return {
      id,
      contextWindow,
      maxOutputTokens,
      complete: (request) => {
        if (real && !own.model.plays(request.caller)) {
          this.unscripted.add(request.caller.agent);
          return real.complete(request);
        }
        return own.model.complete(request).catch(async (error: unknown) => {
          if (!(error instanceof ModelError) || error.code !== "script_exhausted") throw error;
          const path = [...own.path, "agents", request.caller.agent];
          throw await this.#errorForMissing(sessionId, { path, message: error.message }, request.signal);
        });
      },
    };
  }

  tool(real: Tool, sessionId: number): Tool {
    const own = this.scriptsOf(sessionId);
    const isRead = real.effect === "read";
    const isScripted = Object.hasOwn(own.scripts.tools ?? {}, real.name);
    const run = async (input: unknown, context: ToolContext): Promise<string> => {
      const isUnforeseen = this.isEvaluation || (!isScripted && this.unscripted.has(context.asked.agent));
      // Duet's own tools reach only the case's fake GitLab and files. Any other write could reach something real.
      if (isUnforeseen && !isRead && !findTool(real.name)) return skipCall(real, input, context);
      return real.run(input, { ...context, flows: this.#numbered(context, sessionId) });
    };
    if (!isScripted) return { ...real, run };
    const scripted = async (input: unknown, context: ToolContext): Promise<string> => {
      // Another command, or another edit, has a result of its own.
      const mayBorrow = this.isEvaluation && (isRead || !this.tools.needsWorkspace(real.name));
      const taken = own.takeResult(real.name, context.asked, context.callKey);
      const entry = taken ?? (mayBorrow ? own.nearestResult(real, context.asked) : undefined);
      if (this.isEvaluation && isRead && !entry?.run) context.report({ replay: entry ? "recorded" : "live" });
      if (this.isEvaluation && !entry) return run(input, context);
      if (!entry) {
        const { agent, args } = context.asked;
        const message = `${agent} called ${real.name} with ${JSON.stringify(args)}, and no unused result fits.`;
        const gap = { path: [...own.path, "tools", real.name], message };
        const error = await this.#errorForMissing(sessionId, gap, context.signal);
        // The error becomes this call's result, whatever the kind of its code.
        throw error instanceof ModelError ? new ToolError(relayed(error.code), error.message) : error;
      }
      if (entry.run) return run(input, context);
      if (entry.error !== undefined)
        throw new ToolError(relayed(entry.code ?? "tool_failed"), entry.error, entry.output);
      return typeof entry.result === "string" ? entry.result : JSON.stringify(entry.result);
    };
    return { ...real, run: scripted, recover: undefined };
  }

  /**
   * Resolves to the error to throw when the scripts have nothing for a call. If the case has an `interrupt`, that takes
   * effect now.
   */
  async #errorForMissing(sessionId: number, missing: MissingScript, signal: AbortSignal): Promise<unknown> {
    const own = this.scriptsOf(sessionId);
    const { interrupt } = own.scripts;
    if (!interrupt) {
      this.missingScripts.push(missing);
      return new ModelError("script_exhausted", missing.message);
    }
    for (let poll = 0; poll === 0 || (poll < CATCH_UP.polls && own.unused.length > 0); poll++)
      await sleep(CATCH_UP.ms, undefined, { signal });
    this.interrupted.add(own);
    if (interrupt !== "stop") return new ModelError(relayed(interrupt.code), interrupt.message);
    await this.sessions.stop(sessionId);
    return new DuetError("fenced", "The session was stopped.");
  }

  /**
   * Makes the flow tools number a session's children 1, 2 and so on. Their real ids depend on which other cases are
   * running.
   */
  #numbered({ flows, callKey }: ToolContext, parentId: number): ChildFlows {
    const idOf = (number: number): number => {
      const id = this.childrenOf(parentId)[number - 1];
      if (id !== undefined) return id;
      throw new DuetError("session_not_found", `This session did not start a session ${number}.`);
    };
    const shown = (handle: FlowHandle): FlowHandle => ({
      ...handle,
      workflow_id: this.childrenOf(parentId).indexOf(handle.workflow_id) + 1,
    });
    return {
      start: async (request) => {
        const starts = this.#starts.get(parentId) ?? new Map<string, number | undefined>();
        this.#starts.set(parentId, starts.set(callKey, starts.get(callKey)));
        return flows.start(request).then(shown, (error: unknown) => {
          if (!(error instanceof Suspended)) throw error;
          const parent = this.scriptsOf(parentId);
          starts.set(callKey, error.sessionId);
          this.#scripts.set(error.sessionId, parent.children[[...starts.keys()].indexOf(callKey)] ?? parent);
          throw error;
        });
      },
      check: async (number) => shown(await flows.check(idOf(number))),
      wait: async (number) => shown(await flows.wait(idOf(number))),
      cancel: async (number) => shown(await flows.cancel(idOf(number))),
    };
  }
}

/**
 * Declares a tool that the case scripts but Duet does not have. It would come from an MCP server, and flow tests start
 * none.
 */
function outsideTool(name: string): Tool {
  return {
    name,
    description: name,
    privilege: "run_mcp_tools",
    effect: "write",
    input: z.record(z.string(), z.unknown()),
    run: () => Promise.reject(new DuetError("mcp_unavailable", `${name} is scripted only for another session.`)),
  };
}
