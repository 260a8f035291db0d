/** What an evaluation is asked to do, and what it stores about each run. */
import type { AgentDefinition } from "../flow/types.js";
import type { Failure } from "./protocol.js";
import type { Door } from "./session.js";
import type { Spend } from "./usage.js";

/** Every run adds to the workflow's history, and this many stay well within Temporal's limit on that. */
export const MAX_RUNS = 500;
export const MAX_CONCURRENCY = 32;
export const MAX_SCORE = 5;

/** What a run is compared in. `writes` is which tools wrote, and `arguments` is what they were given. */
export const ASPECTS = ["status", "route", "writes", "arguments", "answer"] as const;
export type Aspect = (typeof ASPECTS)[number];

/** For all runs and judgements together. `cost` is in US dollars. */
export interface EvaluationBudget {
  tokens?: number;
  cost?: number;
}

/** A catalog agent that runs with this definition, whichever version a flow pins. */
export interface AgentChange {
  itemId: number;
  /** A version's number, or the file that the definition came from. */
  label: string;
  agent: AgentDefinition;
}

export interface PastCase {
  name: string;
  original: number;
  /** The flow file to run, as it was saved for the original's project. */
  staged?: { catalog: string; item: number };
}

export interface TestCaseRef {
  /** The case's name in its file. */
  name: string;
  /** `path` is absolute, and `file` is as the person wrote it. `index` counts the file's cases from 0. */
  test: { path: string; file: string; index: number };
}

export interface EvaluationPlan {
  cases: readonly (PastCase | TestCaseRef)[];
  door: Door;
  model?: string;
  flow?: { file: string; path: string };
  version?: string;
  agents: readonly AgentChange[];
  approveNew?: boolean;
  repeat: number;
  concurrency: number;
  budget?: EvaluationBudget;
  judge?: { rubric: string; model?: string; minScore?: number };
  /** Differences in these aspects are not reported. */
  ignore: readonly Aspect[];
  /** Set when the evaluation's workflow and sessions stay with the command that started it. */
  taskQueue?: string;
}

export interface Evaluation extends EvaluationPlan {
  id: number;
  workflowId: string;
  /** Who started it. Its sessions run with their rights, and count against their quotas. */
  user: string;
  status: "running" | "finished" | "stopped";
  createdAt: number;
}

/** What a session and those that it started have done. */
export interface Outcome {
  /** `waiting` means that it got as far as a question which has no answer. */
  status: "finished" | "failed" | "stopped" | "waiting";
  error?: Failure;
  route: string[];
  /** `args` is JSON. It and `answer` are cut if they are very long. */
  writes: { tool: string; args: string }[];
  answer?: string;
  models: string[];
  spend: Spend;
  /** The time spent in model calls and tools. A replayed call counts as long as it took in the original. */
  ms: number;
  reads: { recorded: number; live: number };
}

/** A judging model's opinion of one session. It has either a score or an error. */
export interface Judgement {
  sessionId?: number;
  model?: string;
  score?: number;
  reason?: string;
  error?: Failure;
  spend?: Spend;
}

/** An expectation of a flow test that a run did not meet. `report` adds its place in the file and the difference. */
export interface FailedCheck {
  code: string;
  message: string;
  report: string;
}

export interface RunResult {
  sessionId?: number;
  /** Why the run gives no comparison: it was refused, a budget or a quota cut it short, or its model was not to be had. */
  error?: Failure;
  outcome?: Outcome;
  original?: Outcome;
  differences: Aspect[];
  failedChecks: FailedCheck[];
  judgement?: Judgement;
  /** Only a case's first run has it. */
  originalJudgement?: Judgement;
}

/** Runs are numbered round by round, so that a budget which runs out has covered as many cases as it could. */
export function runsOf({ cases, repeat }: Pick<EvaluationPlan, "cases" | "repeat">): number {
  return cases.length * repeat;
}
