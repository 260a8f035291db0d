/**
 * The names and payloads with which triggers cross Temporal. They are keys and labels that Duet makes up. What people
 * wrote stays in the store, under those keys.
 */
import type { ChildStart } from "./protocol.js";

export const EVENTS_WORKFLOW = "gitlabEvents";
export const EVENT_SIGNAL = "event";

export const CONVERSATION_WORKFLOW = "gitlabConversation";
/** Both carry a `RunMessage`. They differ in name so that the Web UI shows who spoke: a person, or a session. */
export const RUN_SIGNALS = { request: "request", change: "sessionChanged" } as const;

/** Temporal refuses a summary of over 400 bytes, and the path of a deeply nested project can be longer than that. */
export const MAX_SUMMARY_LENGTH = 200;

/** The first argument of both workflows. */
export interface TriggerSettings {
  heartbeatTimeoutMs: number;
  /** Continue as new after this many events, if Temporal has not suggested it sooner. */
  historyLimit: number;
}

/** Names a row of the store. The label is for Temporal's Web UI, as in "dev's mention on #7". */
export interface Labelled {
  key: string;
  label: string;
}

/** Without `wants`, the message says that one of the run's sessions has asked a person, ended or been retried. */
export interface RunMessage extends Labelled {
  wants?: "start" | "retry" | "stop";
  /** The person who asked for a stop. */
  by?: string;
}

export type EventDecision =
  | { kind: "act"; summary: string }
  | { kind: "ignore"; reason: string }
  /** The event cannot be placed yet, such as a pipeline whose merge request is about to be opened. */
  | { kind: "later"; reason: string };

export type RunStage = "queued" | "working" | "ended";

export interface RunReport {
  stage: RunStage;
  /** False if GitLab was away or failed on a comment, so that the report has to be made again. */
  isPosted: boolean;
}

export interface TriggerActivities {
  decideOnEvent(key: string, isLastChance: boolean): Promise<EventDecision>;
  /** Resolves to false if a reply is still to be posted, because GitLab did not take it. */
  actOnEvent(key: string, isLastChance: boolean): Promise<boolean>;
  /** Resolves to the session, if it needs a workflow. */
  startRun(key: string, isRetry: boolean, by?: string): Promise<ChildStart | undefined>;
  stopRun(key: string, by: string): Promise<void>;
  /** Brings the run's comments in GitLab up to date. `wants` is what the run is waiting in the queue for. */
  reportRun(key: string, wants: RunMessage["wants"]): Promise<RunReport>;
  /** Each of these two closes a row whose activity has failed for good, so that no server hands it over again. */
  abandonEvent(key: string): Promise<void>;
  abandonRun(key: string): Promise<void>;
}
