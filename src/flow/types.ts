import type { ResponseSchema } from "./response-schema.js";
import type { Template } from "./template/index.js";

/** A checked flow with every default filled in: what the engine runs. */
export interface Flow {
  environment: "ambient" | "chat" | "chat-partial";
  codingEnvironment: "full" | "none";
  entryPoint: string;
  components: ReadonlyMap<string, Component>;
  /** The routers, by the name of the component that each one leaves. A `chat-partial` flow has none. */
  routers: ReadonlyMap<string, Router>;
  includes: readonly Include[];
  contextCategories: readonly ContextCategory[];
}

/** `context:a.b` is `{ target: "context", path: ["a", "b"] }`. */
export interface Key {
  target: "context" | "conversation_history" | "status" | "ui_chat_log" | "agent_context_limits";
  path: readonly string[];
}

export type Input =
  { kind: "key"; name: string; key: Key; optional: boolean } | { kind: "literal"; name: string; value: string };

/** A target is a component's name, `end` or `abort`. */
export type Router =
  | { kind: "always"; to: string }
  | { kind: "condition"; input: Input; routes: ReadonlyMap<string, string>; defaultRoute?: string };

export type Include = CatalogReference | { source: "workspace" };

export interface CatalogReference {
  source: "ai-catalog";
  itemType: "agent" | "flow";
  itemId: number;
  version: string;
}

/** A kind of additional context that the flow takes (`flow.inputs`). */
export interface ContextCategory {
  category: string;
  versionConstraint: string;
  fields: ReadonlyMap<string, { type: string; optional: boolean; description?: string }>;
}

export interface Prompt {
  /** System messages, then the others. The history always follows them. */
  messages: readonly { role: "system" | "user" | "assistant"; template: Template }[];
  timeoutSeconds?: number;
  stop?: readonly string[];
}

export interface ToolUse {
  name: string;
  /** Arguments that overwrite the model's just before the tool runs. */
  options: Readonly<Record<string, unknown>>;
}

export interface Compaction {
  maxRecentMessages: number;
  recentMessagesTokenBudget: number;
  trimThreshold: number;
}

export type LogEvent =
  | "on_agent_final_answer"
  | "on_agent_reasoning"
  | "on_tool_execution_success"
  | "on_tool_execution_failed"
  | "on_tool_call_input"
  | "on_tool_approval_request"
  | "on_delegation"
  | "on_delegation_returns"
  | "on_delegation_error"
  | "on_user_input_prompt"
  | "on_user_response";

export type Component = Agent | OneOff | Step | HumanInput | SubFlow;

interface ComponentBase {
  name: string;
  inputs: readonly Input[];
  logEvents: readonly LogEvent[];
}

/** What the components that call a model have in common. */
export interface Prompted extends ComponentBase {
  prompt: Prompt;
  toolset: readonly ToolUse[];
  modelTags: readonly string[];
  compaction: Compaction | false;
}

export interface Agent extends Prompted {
  type: "AgentComponent";
  description?: string;
  /** The names of other components. `bindIncludes` adds those of the included agents. */
  subagents: readonly string[];
  claims: readonly Include[];
  maxDelegations?: number;
  logRole: "agent" | "tool";
  responseSchema?: ResponseSchema;
  requireToolApproval: boolean;
  preApprovedTools: readonly string[];
  /**
   * If this is absent, the installation's limit applies. A null `warningOffset` means no warning, and an absent one
   * means the default.
   */
  maxCycles?: { threshold: number; warningOffset?: number | null };
  maxWrapUpRetries: number;
  /** How often the agent may repeat the same call. 0 means no limit. */
  identicalToolCallLimit: number;
  /** The definition that this component was generated from. An agent that is run directly has no `source`. */
  included?: IncludedAgent | (AgentDefinition & { source?: undefined });
}

export interface OneOff extends Prompted {
  type: "OneOffComponent";
  /** At least 1. */
  maxAttempts: number;
}

export interface Step extends ComponentBase {
  type: "DeterministicStepComponent";
  tool: ToolUse;
}

export interface HumanInput extends ComponentBase {
  type: "HumanInputComponent";
  sendsResponseTo: string;
  message: Template;
  interaction: "approval" | "input";
}

/** Duet's extension: runs an included flow in the same session. The input named `goal` becomes its goal. */
export interface SubFlow extends ComponentBase {
  type: "SubFlowComponent";
  flow: CatalogReference;
}

/** A catalog, workspace or foundational agent. Its prompt is plain text and is never rendered. */
export interface AgentDefinition {
  name: string;
  description: string;
  systemPrompt: string;
  tools: readonly string[];
  /** Names of servers that the operator defined. */
  mcpServers: readonly string[];
  /** When not empty, the only tools of those servers that the agent gets. */
  mcpTools: readonly string[];
}

export type IncludedAgent = AgentDefinition &
  ({ source: "ai-catalog"; itemId: number; version: string } | { source: "workspace" });

export type Visibility = "private" | "restricted" | "public";

/** What a file says about its place in a catalog. */
export interface ItemMetadata {
  id?: number;
  /** A foundational item's name, such as `developer/v1`. */
  reference?: string;
  version?: string;
  name?: string;
  description?: string;
  project?: string;
  visibility: Visibility;
  enabledIn: readonly string[];
}

/** What the checker knows of a tool, so that it needs none of the tools' code. */
export interface ToolSignature {
  /** The parameter lists that the tool accepts, newest first. */
  forms: readonly { required: readonly string[]; optional: readonly string[] }[];
  /** Why Duet does not serve this tool of GitLab's. */
  unsupported?: string;
  /** Duet serves it, but GitLab's engine does not know the name. */
  duetOnly?: boolean;
}
