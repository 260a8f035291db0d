import type { ContextEnvelope } from "../flow/additional-context.js";
import type { Component, IncludedAgent, LogEvent } from "../flow/types.js";
import type { ValueMap } from "../flow/values.js";
import type { AssistantMessage, Flaw, Message, Usage } from "./model.js";
import type { Decision, Failure, Position, RequestKind } from "./protocol.js";
import type { ToolDetails } from "./tool-details.js";

/**
 * The entries of a session's journal. Each belongs to a thread, which is one history with a model: a component's, over
 * all its visits, or one subsession of a subagent. Entries that every thread needs belong to `SHARED`.
 */
export type EntryBody =
  | Entered
  | Left
  | Reply
  | Result
  | Request
  | Answer
  | Delegated
  | Notice
  | SetupStep
  | Reached
  | Retried
  /** What had arrived of a reply when the session was stopped. People see it, but it is no part of the history. */
  | { kind: "unfinished"; text: string }
  /** A user message in the thread's history, from a person or from the engine. */
  | { kind: "message"; text: string; from: "person" | "engine" | "supervisor" }
  /** A write is about to be made. */
  | { kind: "intent"; call: CallRef }
  /** `model` and `usage` are those of the call for a summary. If that gave none worth keeping, `edit` is empty. */
  | { kind: "compacted"; edit: HistoryEdit; summarized: boolean; model?: string; usage?: Usage }
  | { kind: "context"; scope: readonly string[]; writes: ValueMap }
  | { kind: "additional_context"; envelopes: readonly ContextEnvelope[] }
  | { kind: "flow_status"; status: string }
  | { kind: "plan"; tasks: readonly Task[] }
  | { kind: "remembered"; fingerprint: string }
  | { kind: "workspace_agents"; agents: readonly IncludedAgent[] }
  /** The repository's instructions and its list of skills, as prompts get them. */
  | { kind: "instructions"; rules: string; skills: string };

export const SHARED = "";

export type NewEntry = EntryBody & { thread: string };

/**
 * An entry as it is stored. Entries that were appended together share a `step`, which is the `seq` of the first of
 * them.
 */
export type Entry<Kind extends EntryBody["kind"] = EntryBody["kind"]> = Extract<EntryBody, { kind: Kind }> & {
  thread: string;
  seq: number;
  step: number;
  at: number;
};

/**
 * Names a tool call as `<seq of its reply>.<index>`. The id that the model gave it is not used, since it may not be
 * unique.
 */
export type CallRef = `${number}.${number}`;

/** A visit to a component begins. */
export interface Entered {
  kind: "entered";
  visit: string;
  /** The names of the SubFlowComponents that the component is inside, outermost first. */
  scope: readonly string[];
  component: string;
  type: Component["type"];
  /** The name that people see. It is an included agent's own name, or else the component's. */
  agent: string;
  logEvents: readonly LogEvent[];
  logRole?: "tool";
  /**
   * The id of the catalog agent behind `component`. The agent is found by it if its name changes while the session
   * waits.
   */
  itemId?: number;
  /** The component is a chat: it answers a person again and again, and never ends by itself. */
  chat?: true;
  /** Set on a SubFlowComponent's second visit, when its flow has reached `end`. */
  returning?: true;
  delegation?: {
    supervisor: string;
    subsession: number;
    /** 1 in this agent's first subsession, 2 in its second. */
    ordinal: number;
    /** The first task that this subsession was given. */
    task: string;
    /** The subagent runs at the same time as others, so it keeps its own count of steps. */
    concurrent: boolean;
  };
}

/** A visit has ended. A turn that is run again finds this entry, and does nothing more. */
export interface Left {
  kind: "left";
  visit: string;
  /** Where the router led: a component, `end` or `abort`. A subagent has none. */
  route?: string;
  next?: Position;
  answer?: string;
  error?: Failure;
}

export interface Reply extends Omit<AssistantMessage, "role"> {
  kind: "reply";
  /** Absent on a DeterministicStepComponent's call, which no model made. */
  model?: string;
  usage?: Usage;
  /** Duet's estimate of the request's tokens. Compared with `usage`, it shows how this model counts. */
  requestSize?: number;
  ms?: number;
  /** Why the model was asked again within the same cycle. */
  rejected?: "cut_off" | "invalid_answer" | "unstructured" | "must_finish" | Flaw;
}

export interface Result {
  kind: "result";
  call: CallRef;
  ok: boolean;
  text: string;
  /** A failed result has a code, and may have the output that the tool produced before it failed. */
  code?: string;
  output?: string;
  /** Absent if the tool reported none, and in the journals of release 0.1. */
  details?: ToolDetails;
  /** Duet masked something in what the tool read, so a `[REDACTED]` in `text` may stand for a secret. */
  masked?: true;
  ms?: number;
}

export interface Request {
  kind: "request";
  type: RequestKind;
  agent: string;
  text: string;
  tool?: { call: CallRef; name: string; args: Record<string, unknown> };
  /** What the call would do if it were approved, where its tool can tell. */
  preview?: ToolDetails;
}

export interface Answer extends Decision {
  kind: "answer";
  /** The `seq` of the request. */
  request: number;
}

export interface Delegated {
  kind: "delegated";
  call: CallRef;
  to: Position;
  component: string;
  subsession: number;
}

export interface Notice {
  kind: "notice";
  code: string;
  message: string;
  /** A request that was refused as too long: its model, that model's window as set, and Duet's estimate of its tokens. */
  refused?: { model: string; window: number; size: number };
}

/**
 * GitLab has given the session something that a Reporter of its own project might not get. This is journaled before any
 * entry that can hold it, and decides who else may read the session.
 */
export interface Reached {
  kind: "reached";
  /** Absent if Duet cannot tell which project or group it came from. */
  place?: { kind: "project" | "group"; ref: string | number };
  /** The access level that it takes to read it there. */
  role: number;
}

/** The session goes on after it had ended with this status and error. */
export interface Retried {
  kind: "retried";
  status: "failed" | "stopped";
  error?: Failure;
  by?: string;
}

/** A worker begins or ends the project's setup. A session that moves to another worker goes through it again. */
export interface SetupStep {
  kind: "setup";
  status: "running" | "finished" | "failed";
  /** Absent when commands use the worker's own tools. */
  image?: string;
  output?: string;
  ms?: number;
  /** The first of the paths that it made which the repository does not ignore. Duet keeps them out of commits. */
  made?: readonly string[];
  /** The first of the committed files that it changed. Duet has put them back. */
  undone?: readonly string[];
}

/**
 * Changes to a history, as splices that are applied in order. They hold only new messages, so the journal never stores
 * one twice.
 */
export type HistoryEdit = readonly { at: number; remove: number; insert: readonly Message[] }[];

/** One item of the session's plan. */
export interface Task {
  id: string;
  description: string;
  status: string;
}
