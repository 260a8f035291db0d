/** What triggers keep in the store: GitLab's events, what Duet decides to do about them, and the runs that follow. */
import type { RunMessage } from "./trigger-protocol.js";

export const EVENT_TYPES = ["mention", "assign", "assign_reviewer", "merge_request", "work_item", "pipeline"] as const;

export type EventType = (typeof EVENT_TYPES)[number];

/** The issue or merge request that an event is about. */
export interface Resource {
  type: "issue" | "merge_request";
  iid: number;
  url: string;
  confidential: boolean;
  /** Where a merge request's changes come from. */
  source?: { branch: string; sha?: string; forked: boolean; merged: boolean };
}

interface BaseEvent {
  /** The username of whoever caused the event, in lower case. */
  actor: string;
  project: { id: number; path: string };
  /** The values of the payload that the triggers' filters test, by the name of the field. */
  fields?: Record<string, unknown>;
}

export interface NoteEvent extends BaseEvent {
  kind: "note";
  resource: Resource;
  note: {
    id: number;
    text: string;
    discussionId: string;
    /** Absent where GitLab does not say, as its older versions do not for a comment on a confidential issue. */
    internal?: boolean;
    /** It is a plain comment. A reply turns it into a thread, which can keep a merge request from being merged. */
    standsAlone?: boolean;
    /** Where in a diff it was written. */
    position?: { file: string; line?: number; removed: boolean };
  };
}

export interface ChangeEvent extends BaseEvent {
  kind: "change";
  resource: Resource;
  action?: "created" | "approved" | "merged" | "ready";
  /** The usernames that this change assigned. */
  assignees: string[];
  /** The usernames that this change asked for a review, for the first time or again. */
  reviewers: string[];
}

export interface PipelineEvent extends BaseEvent {
  kind: "pipeline";
  resource?: Resource;
  pipeline: {
    id: number;
    url: string;
    status: string;
    source?: string;
    branch?: string;
    sha?: string;
    /** Set on a child pipeline. Once the event has been decided on, it is the id of the family's top pipeline. */
    parentId?: number;
  };
  /** The webhook's payload, as JSON text. */
  payload: string;
}

export type GitLabEvent = NoteEvent | ChangeEvent | PipelineEvent;

/** Where Duet posts: a thread of an issue or merge request. GitLab's API calls a thread a discussion. */
export interface Discussion {
  /** The REST path of the issue or merge request. */
  on: string;
  /** Absent until Duet has opened a thread of its own. */
  discussionId?: string;
  /** Whether the thread is of internal notes, or is on a confidential issue. */
  confidential: boolean;
  /** Whether it is of internal notes. Absent where that is not known. */
  internal?: boolean;
  /** The thread exists only because Duet wrote, so Duet resolves it. */
  isOwn?: boolean;
}

/** An issue with the merge requests that its sessions opened, or a merge request or branch by itself. */
export interface Conversation {
  /** The topic that it began on. See `topicOf`. */
  topic: string;
  /** Two merge requests from one branch are two conversations, but share a workflow and so a queue. */
  workflowId: string;
  title: string;
}

/** What a run needs to start its session. */
export interface Cause {
  event: GitLabEvent;
  type: EventType;
  trigger: { flow: number | string; goal?: string; dryRun?: boolean };
  /** The session that wrote the mention, or pushed the commit whose pipeline failed. */
  parentId?: number;
}

/** One firing of a trigger: its place in a conversation's queue, its session, and its comments in GitLab. */
export interface TriggerRun {
  key: string;
  label: string;
  /** The person that the session runs for. */
  user: string;
  conversation: Conversation;
  /** Absent on a run that Duet 0.1.0 started. */
  cause?: Cause;
  /** Absent for a pipeline that has no merge request, and for a dry run, which posts nothing. */
  discussion?: Discussion;
  sessionId?: number;
  /** Why the run has ended without a session, as Markdown. */
  dropped?: string;
  /** The comment that shows where the run stands, and its present text. */
  status?: { noteId: number; text: string };
  /** The names of the questions and endings that need no more posting. */
  posted: string[];
  /** Whether the thread is resolved, as far as this run knows. */
  resolved?: boolean;
}

export type Verdict = { text: string } | { approved: boolean; message?: string };

/** What Duet has decided to do about an event. It is saved before it is done, so a second attempt does the same. */
export type Action =
  | { kind: "queue"; run: TriggerRun }
  | { kind: "command"; wants: Exclude<RunMessage["wants"], "start" | undefined>; by: string; runKeys: string[] }
  | { kind: "answer"; user: string; sessionId: number; requestId: string; verdict: Verdict; discussion: Discussion }
  /** A comment that belongs to no run, such as a refusal. */
  | { kind: "remark"; discussion: Discussion; body: string };

/** Where an event happened: the REST path of its issue or merge request or, for a pipeline, of its branch. */
export function topicOf(event: GitLabEvent): string {
  const project = `/projects/${event.project.id}`;
  if (event.kind !== "pipeline") return `${project}/${event.resource.type}s/${event.resource.iid}`;
  const { branch, id } = event.pipeline;
  return branch === undefined ? `${project}/pipelines/${id}` : `${project}/branches/${branch}`;
}

/** The id of the workflow of a topic. The store's id keeps apart the installations that share a namespace. */
export function workflowIdFor(kind: "events" | "conversation", storeId: string, topic: string): string {
  // Temporal limits an id's length. Two very long branch names that begin alike only share a queue.
  return `duo-${kind}-${storeId}${topic.replace("/projects", "").slice(0, 120).toWellFormed()}`;
}
