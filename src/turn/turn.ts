import type { Config } from "../config/index.js";
import type { CallRef } from "../core/entries.js";
import type { Message, Model } from "../core/model.js";
import type { Session } from "../core/session.js";
import type { AgentDefinition, Flow, ToolUse } from "../flow/types.js";
import type { Program } from "../sessions/program.js";
import type { MeasuredCall } from "../telemetry/events.js";
import type { ToolContext } from "../tools/tool.js";
import type { TurnJournal } from "./journal.js";
import type { Recorded } from "./tool-context.js";
import type { Toolbox } from "./toolbox.js";

/**
 * One attempt to move one thread forward, as the components and the agent loop see it. They cannot reach the store,
 * Temporal or GitLab: they write to `journal`, and act through `models` and `tools`.
 */
export interface Turn {
  session: Session;
  config: Config;
  program: Program;
  /** The flow that this thread's component belongs to, with its included agents bound. */
  flow: Flow;
  journal: TurnJournal;
  control: TurnControl;
  models: TurnModels;
  tools: TurnTools;
}

/** How the activity that runs a turn cancels and watches it. */
export interface TurnControl {
  signal: AbortSignal;
  /** Aborts `signal`, which hangs up on the calls in flight. */
  abort(reason: Error): void;
  /** Whether the worker is shutting down, in which case the turn hands itself back before its next model call. */
  isDraining(): boolean;
  /** Names the call that is under way, for the activity's heartbeat. */
  doing(call: string): void;
  /** Adds a line to the turn's result in Temporal's trace. */
  did(line: string): void;
  /** Passes a model or tool call that has ended on to logs, metrics and traces. */
  measured(call: MeasuredCall): void;
}

export interface TurnModels {
  /** The model for a component with these `model_tags`. */
  open(tags?: readonly string[]): Promise<Model>;
  /** Counts one call against the chain's budget, and throws if that or a quota is used up. */
  spendCall(): Promise<void>;
  /** The time that prompts show. */
  now(): number;
  /** Is told the rendered prompt of a thread's reply, counted from 0. */
  onPrompt(thread: string, reply: number, messages: readonly Message[]): void;
}

export interface TurnTools {
  open(toolset: readonly ToolUse[], included?: AgentDefinition): Promise<Toolbox>;
  /** Throws unless the session may still run. It is asked before every write. */
  authorize(): Promise<unknown>;
  contextOf(call: CallRef, startedAt: Date, recorded?: Recorded): ToolContext;
  needsWorkspace(name: string): boolean;
  /** What Duet knows about where commands run, if one of these tools runs any. */
  describeCommands(toolset: readonly ToolUse[]): Promise<string | undefined>;
  /** Runs the project's setup, if this tool has to wait for it. */
  setUpFor(name: string): Promise<void>;
  /** Runs `work` while no other subagent of the session uses its files. */
  withFilesAlone<T>(work: () => Promise<T>): Promise<T>;
}
