import { CancellationScope, isCancellation, proxyActivities, setCurrentDetails, sleep } from "@temporalio/workflow";
import type { EvaluationActivities, EvaluationInput } from "../core/evaluation-protocol.js";
import { startSessionWorkflow } from "./chain.js";
import { failureOf } from "./failures.js";

const WAIT_MS = { first: 250, longest: 60_000 };

/**
 * One `duet eval`. It takes its runs in order, `concurrency` at a time, and each run's sessions are its child workflows.
 * The plan and the results stay in the store.
 */
export async function duoEvaluation(input: EvaluationInput): Promise<void> {
  const { evaluation, runs, concurrency, heartbeatTimeoutMs } = input;
  const activities = (summary: string): EvaluationActivities =>
    proxyActivities<EvaluationActivities>({
      summary,
      priority: { fairnessKey: `evaluation:${evaluation}` },
      // A flow test is played within one call, and has a time limit of its own. The heartbeat detects a dead worker.
      startToCloseTimeout: "7 days",
      heartbeatTimeout: heartbeatTimeoutMs,
      retry: { initialInterval: 200, maximumInterval: 15_000, maximumAttempts: 45 },
    });

  async function complete(run: number): Promise<void> {
    for (let waits = 0; ; ) {
      const step = await activities(`Run ${run + 1}`).advanceEvaluationRun({ evaluation, run });
      if (step.kind === "done") return;
      const session = step.kind === "start" ? await startSessionWorkflow(step.session) : undefined;
      // A session that fails is a result like any other, and the next step reads it from the store.
      if (session) await ended(session.result());
      else await sleep(Math.min(WAIT_MS.first * 2 ** waits++, WAIT_MS.longest));
    }
  }

  let [next, done] = [0, 0];
  async function takeRuns(): Promise<void> {
    while (next < runs) {
      const run = next++;
      await complete(run).catch((error: unknown) => {
        if (isCancellation(error)) throw error;
        return activities(`Give up run ${run + 1}`).abandonEvaluationRun({ evaluation, run, error: failureOf(error) });
      });
      setCurrentDetails(`Evaluation ${evaluation}: ${++done} of ${runs} runs are done.`);
    }
  }

  try {
    await Promise.all(Array.from({ length: concurrency }, takeRuns));
  } finally {
    const status = done === runs ? "finished" : "stopped";
    await CancellationScope.nonCancellable(() => activities("Finish").finishEvaluation({ evaluation, status }));
  }
}

/** Resolves when a session's workflow has closed in any way. Rejects if this workflow is cancelled first. */
function ended(result: Promise<unknown>): Promise<unknown> {
  return Promise.race([result.catch(() => {}), CancellationScope.current().cancelRequested]);
}
