/**
 * The names and payloads that cross Temporal. They are ids, counters and short labels: content stays in the store.
 * Open sessions' histories hold these shapes, so a change must keep the old ones readable.
 */

export const WORKFLOW_TYPE = "duoSession";

/**
 * The queue for workflows and for `workhorse` turns. Because they share it, Temporal can hand a turn to a worker
 * without a round trip.
 */
export const TASK_QUEUE = "duet";

/** Carries `{requestIds}`: the requests whose answers have been stored. */
export const ANSWERED_SIGNAL = "answered";

/** The search attributes of a session's workflow. All are keywords. */
export const SEARCH_ATTRIBUTES = ["DuetUser", "DuetProject", "DuetFlow", "DuetStatus"] as const;

export type SearchAttribute = (typeof SEARCH_ATTRIBUTES)[number];

export type SearchValues = Partial<Record<SearchAttribute, string>>;

/** Puts search attributes in the form that Temporal's SDK takes. */
export function keywordsOf(values: SearchValues): { key: { name: string; type: "KEYWORD" }; value: string }[] {
  return Object.entries(values).map(([name, value]) => ({ key: { name, type: "KEYWORD" }, value }));
}

/** The input of a stored session's workflow. Only `session` is read. The rest is for a person who reads the history. */
export interface SessionInput {
  session: number;
  user?: string;
  project?: string;
  namespace?: string;
  flow?: string;
  agent?: string;
}

export type Runtime = "workhorse" | "ci";

export const TURN_QUEUES: Record<Runtime, string> = { workhorse: TASK_QUEUE, ci: "duet-ci" };

export const STATUSES = [
  "created",
  "running",
  "input_required",
  "tool_call_approval_required",
  "finished",
  "failed",
  "stopped",
] as const;

export type Status = (typeof STATUSES)[number];

export const ENDED: readonly Status[] = ["finished", "failed", "stopped"];

export interface Failure {
  code: string;
  message: string;
}

/** Where a flow or a subagent stands: one visit to one thread. The journal holds the rest. */
export interface Position {
  thread: string;
  visit: string;
  /** The name that Temporal's Web UI shows for this position. */
  label: string;
}

export type RequestKind = "input" | "approval" | "tool_approval";

export interface Question {
  requestId: string;
  agent: string;
  kind: RequestKind;
  summary: string;
}

export function requestIdOf(sessionId: number, seq: number): string {
  return `${sessionId}-${seq}`;
}

export function parseRequestId(requestId: string): { sessionId: number; seq: number } {
  const [sessionId, seq] = requestId.split("-").map(Number);
  return { sessionId: sessionId ?? Number.NaN, seq: seq ?? Number.NaN };
}

export function statusWhileAsking(open: readonly RequestKind[]): Status {
  if (open.includes("tool_approval")) return "tool_call_approval_required";
  return open.length > 0 ? "input_required" : "running";
}

/**
 * Groups open requests into batches, in the order of each batch's first request. A batch is all that one thread of one
 * session is asking, and one decision can settle it.
 */
export function batchesOf<Open extends { requestId: string; thread: string }>(
  open: readonly Open[],
): [Open, ...Open[]][] {
  const batches = new Map<string, [Open, ...Open[]]>();
  for (const request of open) {
    const key = `${parseRequestId(request.requestId).sessionId} ${request.thread}`;
    const batch = batches.get(key);
    if (batch) batch.push(request);
    else batches.set(key, [request]);
  }
  return [...batches.values()];
}

/** A person's answer to one request. */
export interface Decision {
  event: "approve" | "reject" | "modify" | "response";
  text?: string;
  /** Do not ask again in this session for the same tool and arguments. */
  remember?: boolean;
  /** The user who answered. It is absent if the answer came straight through Temporal. */
  by?: string;
}

export interface Accepted extends Decision {
  requestId: string;
}

export interface SessionResult {
  id: number;
  status: Status;
  answer: string | null;
}

export interface SessionStatus {
  /** Null until preauthorization has made the session. */
  id: number | null;
  status: Status;
  requests: Question[];
  children: { id: number; workflowId: string; status: Status }[];
}

/** Whom a session tells when it waits or ends: its parent, and then its root if that is another session. */
export interface Ancestors {
  /** Their workflow ids. */
  reportTo: string[];
  /** Their session ids. The histories of earlier releases lack them. */
  ancestorIds?: number[];
}

/** Gives a session its `Ancestors` again, after one of them was retried. */
export const ANCESTORS_SIGNAL = "ancestors";

/** What a workflow needs to know of its session. */
export interface Admitted extends Ancestors {
  id: number;
  title: string;
  /** The histories of release 0.2 and earlier lack these two. */
  input?: SessionInput;
  searchValues?: SearchValues;
  turnQueue: string;
  /** Workers share their turn slots evenly between sessions that have different keys. */
  fairnessKey: string;
  heartbeatTimeoutMs: number;
  waitLimitMs: number;
  /** Continue as new after this many events, if Temporal has not suggested it sooner. */
  historyLimit: number;
  /** When the chain's time budget runs out, and the failure to end the session with then. */
  deadline?: { at: number; failure: Failure };
}

export interface ChildStart {
  id: number;
  workflowId: string;
  title: string;
  /** The histories of release 0.2 and earlier lack it. */
  input?: SessionInput;
}

/** What a session tells its parent and its root. */
export interface ChildReport {
  id: number;
  workflowId: string;
  /** A later report has a higher number. Temporal can deliver a workflow's signals out of order. */
  order?: number;
  status: Status;
  requests: (Question & { thread: string })[];
  /** The sessions that the report is for. Any other that has taken one of their workflow ids ignores it. */
  ancestorIds?: number[];
}

export interface TurnInput {
  sessionId: number;
  position: Position;
  /** Answers that a workflow accepted under release 0.2 or earlier. A turn reads all others from the store. */
  answers: Accepted[];
  /** The children whose workflows have been started. */
  children: number[];
}

export type TurnEnd =
  | { kind: "moved"; to: Position }
  /** The flow reached `end`, or a subagent has its answer. */
  | { kind: "done" }
  | { kind: "delegates"; to: Position[] }
  | { kind: "asks"; questions: Question[] }
  | { kind: "starts"; children: ChildStart[] }
  | { kind: "awaits"; children: number[] }
  /** The same turn is to be run again later, because the model call will be retried or the worker is shutting down. */
  | { kind: "pauses"; ms: number; reason: string };

/** `steps` is what the turn did, for Temporal's Web UI. It is empty when the turn found nothing new to do. */
export type TurnOutcome = TurnEnd & { steps: string[] };

/** What the store knew of requests when a workflow showed them. Both are lists of their ids. */
export interface Shown {
  answered: string[];
  /** Those that were open already, because an attempt that Temporal did not record had shown them. */
  again: string[];
}

export interface Ending {
  status: "finished" | "failed" | "stopped";
  error?: Failure;
}

export interface Activities {
  preauthorize(input: { request: unknown; workflowId: string; firstRunId: string }): Promise<Admitted>;
  resolveCatalog(sessionId: number): Promise<{ agents: string[]; position: Position }>;
  runTurn(input: TurnInput): Promise<TurnOutcome>;
  /** It has no result in the histories of release 0.2 and earlier. */
  showRequests(sessionId: number, requests: Pick<Question, "requestId" | "kind">[]): Promise<Shown | undefined>;
  hasOpenRequests(sessionId: number): Promise<boolean>;
  /** Resolves to false if one of the requests has another answer already. */
  storeAnswers(answers: Accepted[]): Promise<boolean>;
  logIgnored(sessionId: number, messages: string[]): Promise<void>;
  halt(sessionId: number): Promise<void>;
  /** `running` is empty, except in the histories of earlier releases, whose workflows told descendants of a stop. */
  finish(sessionId: number, ending: Ending): Promise<SessionResult & { running: string[] }>;
}
