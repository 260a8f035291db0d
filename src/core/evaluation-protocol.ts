/** The names and payloads of evaluations that cross Temporal. The plan and the results stay in the store. */
import type { ChildStart, Failure } from "./protocol.js";

export const EVALUATION_WORKFLOW = "duoEvaluation";

/** What the workflow does next for a run. It asks again after a session that it has started, and after a wait. */
export type RunStep = { kind: "start"; session: ChildStart } | { kind: "wait" } | { kind: "done" };

export interface EvaluationInput {
  evaluation: number;
  runs: number;
  concurrency: number;
  heartbeatTimeoutMs: number;
}

export interface EvaluationActivities {
  advanceEvaluationRun(input: { evaluation: number; run: number }): Promise<RunStep>;
  abandonEvaluationRun(input: { evaluation: number; run: number; error: Failure }): Promise<void>;
  finishEvaluation(input: { evaluation: number; status: "finished" | "stopped" }): Promise<void>;
}
