import type { Evaluation, Judgement, Outcome, PastCase, RunResult, TestCaseRef } from "../core/evaluation.js";
import type { RunStep } from "../core/evaluation-protocol.js";
import { ENDED, type Failure } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { classify, type ErrorCode } from "../error-codes.js";
import { DuetError } from "../errors.js";
import { type Admission, admit } from "../sessions/admit.js";
import { derive } from "../sessions/derive.js";
import { requireEvaluationBudget } from "../sessions/evaluation-budget.js";
import { childStartOf } from "../sessions/labels.js";
import { settle } from "../sessions/liveness.js";
import { rightsOver } from "../sessions/rights.js";
import { stopSession } from "../sessions/stop.js";
import { selectorOf } from "../sessions/subject.js";
import type { Host } from "../turn/host.js";
import { tieToOriginal } from "../turn/replay.js";
import { JUDGE_FLOW, judgeGoal, judgementOf } from "./judge.js";
import { differencesOf, observe } from "./outcome.js";

/** A session that fails with one of these says nothing about the change that is being tried. */
const CUT_SHORT: readonly string[] = [
  ...(["evaluation_budget_spent", "quota_exceeded", "original_pruned"] satisfies ErrorCode[]),
  ...(["invalid_model", "model_not_set", "model_not_found", "model_key_missing"] satisfies ErrorCode[]),
  ...(["model_key_refused", "model_quota_spent", "model_rate_limited"] satisfies ErrorCode[]),
  ...(["model_unavailable", "model_unreachable"] satisfies ErrorCode[]),
];

const NOTHING: RunResult = { differences: [], failedChecks: [] };

/** Ends the work on a run for now, with what the workflow has to do first. */
class Pending {
  constructor(readonly step: RunStep) {}
}

/**
 * Moves one run on: its session, then the judge's sessions, then its result. Each session is found again by its origin,
 * so calling this again, on any worker, repeats nothing.
 */
export async function advanceRun(host: Host, id: number, number: number, signal: AbortSignal): Promise<RunStep> {
  const { evaluations } = host.services.store;
  const evaluation = await evaluations.find(id);
  const saved = await evaluations.run(id, number);
  if (evaluation?.status !== "running" || saved?.done) return { kind: "done" };
  const run = new Run(host, evaluation, number, signal);
  try {
    const result = saved?.result ?? (await run.compare());
    if (!saved && evaluation.judge) await evaluations.saveRun(id, number, result, false);
    await evaluations.saveRun(id, number, { ...result, ...(await run.judge(result)) }, true);
    return { kind: "done" };
  } catch (error) {
    if (error instanceof Pending) return error.step;
    await abandonRun(host, id, number, refusalOf(error));
    return { kind: "done" };
  }
}

export async function abandonRun({ services }: Host, id: number, number: number, error: Failure): Promise<void> {
  await services.store.evaluations.saveRun(id, number, { ...NOTHING, error }, true);
}

/** Ends an evaluation, and stops those of its sessions that are still open. */
export async function endEvaluation(
  { services: { store }, temporal }: Pick<Host, "services" | "temporal">,
  id: number,
  status: "finished" | "stopped",
): Promise<void> {
  await store.evaluations.end(id, status);
  for (const sessionId of await store.evaluations.openSessionIds(id))
    await stopSession(store, temporal, await store.sessions.get(sessionId), `Evaluation ${id} has ${status}.`);
}

/** An outage is thrown on, so that Temporal tries again. */
function refusalOf(error: unknown): Failure {
  if (!(error instanceof DuetError) || classify(error.code).outage) throw error;
  return { code: error.code, message: error.message };
}

class Run {
  readonly #case: PastCase | TestCaseRef;

  constructor(
    private readonly host: Host,
    private readonly evaluation: Evaluation,
    private readonly number: number,
    private readonly signal: AbortSignal,
  ) {
    const { cases } = evaluation;
    this.#case = cases[number % cases.length] as PastCase | TestCaseRef;
  }

  async compare(): Promise<RunResult> {
    const result = "test" in this.#case ? await this.#play(this.#case) : await this.#replay(this.#case);
    const { error } = result.outcome ?? {};
    return error && CUT_SHORT.includes(error.code) ? { ...result, ...NOTHING, error } : result;
  }

  async judge({ sessionId, outcome, original, error }: RunResult): Promise<Partial<RunResult>> {
    if (!this.evaluation.judge || !outcome || !sessionId || error) return {};
    const session = await this.host.services.store.sessions.get(sessionId);
    const isFirst = this.number < this.evaluation.cases.length;
    return {
      judgement: await this.#judgement("judge", session, outcome),
      originalJudgement: original && isFirst ? await this.#judgement("judge-original", session, original) : undefined,
    };
  }

  async #replay({ original: id, staged }: PastCase): Promise<RunResult> {
    const { services } = this.host;
    const { store } = services;
    const { user, door, model, version, taskQueue, ignore } = this.evaluation;
    const original = await store.sessions.get(id);
    const requireReadable = async (): Promise<void> => {
      if (!(await rightsOver(services, await services.access.user(user), original)).read)
        throw new DuetError("session_not_found", `There is no session ${id}.`);
    };
    await requireReadable();
    const admission: Admission = {
      // It runs as the person who asked for the evaluation, so that a live read shows them only what they may see.
      ...derive(original, "fork", {
        ...{ user, model, version, door, dryRun: true, mayChangeRuntime: true },
        catalog: staged?.catalog,
        run: staged ? { item: staged.item } : selectorOf(original.subject),
        evaluation: { id: this.evaluation.id },
      }),
      taskQueue,
    };
    const session = await this.#ended("run", admission, original);
    const before = await observe(store, original);
    // The original may have read something more meanwhile.
    await requireReadable();
    const after = await observe(store, session, before);
    const differences = differencesOf(before, after, ignore);
    return { ...NOTHING, sessionId: session.id, outcome: after.outcome, original: before.outcome, differences };
  }

  async #play(test: TestCaseRef): Promise<RunResult> {
    const { options, services } = this.host;
    if (!options.playTest) throw new DuetError("usage", "Only the worker of `duet eval` runs flow tests.");
    await requireEvaluationBudget(services.store, this.evaluation);
    const played = await options.playTest(test, this.evaluation, this.signal);
    const { sessionId, failedChecks } = played;
    if (sessionId === undefined) return { ...NOTHING, failedChecks };
    const { outcome } = await observe(services.store, await services.store.sessions.get(sessionId));
    return { ...NOTHING, sessionId, outcome, failedChecks };
  }

  async #judgement(part: string, { goal, container }: Session, outcome: Outcome): Promise<Judgement> {
    const { user, door, judge, taskQueue, id } = this.evaluation;
    const admission: Admission = {
      ...{ user, taskQueue, door, dryRun: true, evaluation: { id } },
      // A flow test's project exists only on its fake GitLab.
      place: "test" in this.#case ? undefined : { kind: container.kind, ref: container.path },
      run: { inline: JUDGE_FLOW },
      goal: judgeGoal(judge?.rubric ?? "", goal, outcome),
      model: judge?.model,
    };
    try {
      return await judgementOf(this.host.services.store, await this.#ended(part, admission));
    } catch (error) {
      return { error: refusalOf(error) };
    }
  }

  /** Resolves to the run's session of this name once its whole chain has ended. Until then, it throws `Pending`. */
  async #ended(part: string, admission: Admission, original?: Session): Promise<Session> {
    const { services, temporal } = this.host;
    const { store } = services;
    const workflowId = `${this.evaluation.workflowId}/${this.number + 1}-${part}`;
    const origin = `evaluation:${workflowId}`;
    const found = await store.sessions.findByOrigin(origin);
    if (!found) await requireEvaluationBudget(store, this.evaluation);
    // It is deferred because its workflow starts only when a worker gets to it, which may be after a restart.
    const admitted = found ?? (await admit(services, { ...admission, origin, workflowId, deferred: true }));
    const session = found ? await settle(store, temporal, found) : admitted;
    if (session.status === "created") {
      if (original) await tieToOriginal(store, session, original);
      throw new Pending({ kind: "start", session: childStartOf(session) });
    }
    const descendants = await store.sessions.descendants(session);
    const chain = [session, ...(await Promise.all(descendants.map((one) => settle(store, temporal, one))))];
    if (chain.some(({ status }) => !ENDED.includes(status))) throw new Pending({ kind: "wait" });
    return session;
  }
}
