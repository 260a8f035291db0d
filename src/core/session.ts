import type { ContextEnvelope } from "../flow/additional-context.js";
import type { AgentConfig } from "../flow/agent-config.js";
import type { IncludedAgent } from "../flow/types.js";
import type { Container } from "./directory.js";
import type { ToolOffer } from "./model.js";
import type { Privilege } from "./privileges.js";
import { ENDED, type Failure, type Position, type Runtime, STATUSES, type Status } from "./protocol.js";

/** The statuses of a session that has not ended. */
export const OPEN: readonly Status[] = STATUSES.filter((status) => !ENDED.includes(status));

/** What a session runs. The session keeps the version, or the text, that it started with. */
export type Subject = { type: "flow" | "agent"; name: string } & (
  | { from: "catalog"; itemId: number; version: string; versionId: number }
  | { from: "foundational"; reference: string; source: string }
  | { from: "inline"; source: string }
);

export type Door = "temporal" | "cli" | "library" | "rest" | "mcp" | "websocket" | "trigger";

export interface Budget {
  tokens?: number;
  modelCalls?: number;
  seconds?: number;
}

/** The tools, agents and capabilities of the WebSocket client that drives a session. */
export interface ConnectedClient {
  capabilities: readonly string[];
  tools: readonly ToolOffer[];
  preApprovedTools: readonly string[];
  workspaceAgents: readonly IncludedAgent[];
}

/** What the project's `agent-config.yml` said when the session began. */
export interface ProjectSetup {
  config: AgentConfig;
  /** The default branch's commit that it was read at. An empty repository has none. */
  commit?: string;
  /** What the file asks for that Duet does not do. */
  notices: readonly string[];
}

/** The commits that a session's checkout began with. */
export interface CheckedOut {
  commit: string;
  /** Where the default branch stood then. */
  defaultCommit?: string;
}

/** The facts about a session that are decided when it is admitted. */
export interface SessionSpec {
  goal: string;
  /** No goal was given, so `goal` is the description of the flow or agent. */
  goalIsDefault?: boolean;
  container: Container;
  subject: Subject;
  /** Which catalog its items come from: `SHARED_CATALOG`, or one made for a `duet run`. */
  catalog: string;
  door: Door;
  environment: string;
  /** It is a chat, so its chat log opens with the goal as the user's message. */
  chatStyle?: boolean;
  runtime: Runtime;
  /** Set when the workflow, its turns and its children stay with one process, as under `duet run`. */
  taskQueue?: string;
  /** A person's own directory, used in place of a checkout. */
  directory?: string;
  branch?: string;
  /** Only a session with a checkout has one. Read it through `projectSetup`, since it may not be read yet. */
  projectSetup?: ProjectSetup;
  /** Overrides the configured default model. */
  model?: string;
  privileges: readonly Privilege[];
  preApproved: readonly Privilege[];
  /** The person who started it approved every tool call beforehand. */
  approveAll?: boolean;
  /** The session may do only what both its flow's service account and its user may. */
  composite: boolean;
  context: readonly ContextEnvelope[];
  /**
   * The budget of the whole chain. Its time is counted from `startedAt`, when the root session began. `asked` is
   * what its start asked for, apart from the configuration. Release 0.2 and earlier did not record that.
   */
  budget?: Budget & { startedAt: number; asked?: Budget };
  depth: number;
  client?: ConnectedClient;
  /** The session was created to be launched later, so it may stay in the status `created` for any length of time. */
  deferred?: true;
  /**
   * Present on a session that will be admitted again at its first turn. It holds the privileges that its creator asked
   * for, if any.
   */
  provisional?: Partial<Pick<SessionSpec, "privileges" | "preApproved">>;
  /** The issue or merge request that it is about, and the thread there that started it. */
  resource?: { type: "issue" | "merge_request"; iid: number; discussionId?: string };
  allowAgentToRequestUser?: boolean;
  forkedFrom?: { sessionId: number; step: number };
  /** The failed or stopped session whose goal this one was started with. */
  restartedFrom?: number;
  /** Its journal has a `reached` entry for each place that it reads. Older releases wrote none. */
  recordsReads?: true;
  /** Nothing outside the session changes: its writes are recorded, and are given plausible results. */
  dryRun?: boolean;
  /** Set on the sessions of `duet eval`. `original` is the past session whose reads and answers are replayed. */
  evaluation?: { id: number; original?: number };
  /** Set when the session first uses its checkout. */
  checkedOut?: CheckedOut;
}

export interface Session extends SessionSpec {
  id: number;
  workflowId: string;
  /** The first run of its workflow, once that has begun. It tells the workflow from a later one with the same id. */
  firstRunId?: string;
  /** The username of the person that the session runs for. It is the same throughout a chain. */
  user: string;
  parentId?: number;
  rootId: number;
  status: Status;
  position?: Position;
  /** The last final answer of a top-level agent. */
  answer?: string;
  /** Why it failed or was stopped. */
  error?: Failure;
  createdAt: number;
  updatedAt: number;
}

export type SessionRef = Pick<Session, "id" | "rootId">;

/** A session in one of its workflows. A retry gives it another. */
export type SessionWorkflow = Pick<Session, "id" | "workflowId" | "firstRunId">;
