import { randomBytes } from "node:crypto";
import { WorkflowNotFoundError } from "@temporalio/client";
import { type Evaluation, runsOf } from "../core/evaluation.js";
import { EVALUATION_WORKFLOW, type EvaluationInput } from "../core/evaluation-protocol.js";
import { type EvaluationReport, type EvaluationSummary, reportOf, summaryOf } from "../core/evaluation-report.js";
import { TASK_QUEUE } from "../core/protocol.js";
import { counted } from "../core/text.js";
import { DuetError, messageOf } from "../errors.js";
import { endEvaluation } from "../evaluations/advance.js";
import { inTime } from "../sessions/deadline.js";
import { findPageUrl, traceUrl } from "../sessions/links.js";
import { requireQuota } from "../sessions/quotas.js";
import { rightsOver } from "../sessions/rights.js";
import type { Caller } from "./context.js";
import { type EvaluationOptions, originalsOf, planEvaluation } from "./evaluation-plan.js";

const LISTED = 50;
const TEMPORAL_TIMEOUT_MS = 3000;
/** An evaluation is stored just before its workflow starts. After this long, the process that did so has died. */
const LAUNCH_MS = 60_000;

/** The evaluations that one person has started or, for an operator or an admin, everyone's. */
export class Evaluations {
  constructor(private readonly caller: Caller) {}

  /** Runs past sessions again, dry and as the caller, and compares each with its original. */
  async start(options: EvaluationOptions): Promise<EvaluationSummary> {
    const { services, temporal, user } = this.caller;
    await requireQuota(services, { user: user.username });
    const plan = await planEvaluation(this.caller, options);
    const workflowId = `duo-evaluation-${randomBytes(6).toString("hex")}`;
    const evaluation = await services.store.evaluations.create(user.username, workflowId, plan);
    const input: EvaluationInput = {
      evaluation: evaluation.id,
      runs: runsOf(plan),
      concurrency: plan.concurrency,
      heartbeatTimeoutMs: services.config.limits.heartbeat_timeout,
    };
    try {
      await temporal.workflow.start(EVALUATION_WORKFLOW, {
        workflowId,
        taskQueue: plan.taskQueue ?? TASK_QUEUE,
        args: [input],
        staticSummary: `Evaluation ${evaluation.id}: ${counted(input.runs, "run")}`,
      });
    } catch (error) {
      await services.store.evaluations.end(evaluation.id, "stopped");
      throw new DuetError("temporal_unavailable", `Temporal did not start the evaluation: ${messageOf(error)}`);
    }
    return summaryOf(evaluation, 0);
  }

  /** Whether any of the sessions that these options select worked in a directory, which only one machine has. */
  async needsDirectory(options: EvaluationOptions): Promise<boolean> {
    return (await originalsOf(this.caller, options)).some(({ directory }) => directory);
  }

  /** Lists the newest evaluations. */
  async list(): Promise<EvaluationSummary[]> {
    const { services, user } = this.caller;
    const found = await services.store.evaluations.list(user.admin ? undefined : user.username, LISTED);
    return Promise.all(found.map(async (one) => this.#summary(await this.#current(one))));
  }

  /** Says how far an evaluation is. This is cheap enough to poll. */
  async progress(id: number): Promise<EvaluationSummary> {
    return this.#summary(await this.#current(await this.#own(id)));
  }

  /** The results so far. A case whose original the caller may no longer read is left out. */
  async report(id: number): Promise<EvaluationReport> {
    const { services, user, temporal, uiUrl } = this.caller;
    const { evaluations, sessions } = services.store;
    const evaluation = await this.#current(await this.#own(id));
    const results = await evaluations.results(id);
    const hidden = new Set<number>();
    for (const one of user.admin ? [] : evaluation.cases) {
      const original = "original" in one ? await sessions.find(one.original) : undefined;
      if (original && !(await rightsOver(services, user, original)).read) hidden.add(original.id);
    }
    return {
      ...reportOf(evaluation, results, await evaluations.spent(id), hidden),
      webUrl: await findPageUrl(services, `evaluations/${id}`),
      traceUrl: user.admin && uiUrl ? traceUrl(uiUrl, temporal.options.namespace, evaluation) : undefined,
    };
  }

  /** Stops an evaluation and its sessions. The results so far stay. The store alone makes the stop hold. */
  async stop(id: number): Promise<EvaluationSummary> {
    const { temporal } = this.caller;
    const { status, workflowId } = await this.#own(id);
    if (status === "running") {
      await endEvaluation(this.caller, id, "stopped");
      // If the cancellation is lost, the workflow finds the stop in the store, and has nothing left to do.
      await this.#briefly(() => temporal.workflow.getHandle(workflowId).cancel()).catch(() => {});
    }
    return this.progress(id);
  }

  async #own(id: number): Promise<Evaluation> {
    const { services, user } = this.caller;
    const evaluation = await services.store.evaluations.find(id);
    if (evaluation && (user.admin || evaluation.user === user.username)) return evaluation;
    throw new DuetError("evaluation_not_found", `There is no evaluation ${id}.`);
  }

  /**
   * Shows an evaluation as stopped if its workflow has gone without saving an end, as after a termination. If Temporal
   * cannot be reached, the store is believed.
   */
  async #current(evaluation: Evaluation): Promise<Evaluation> {
    const { id, status, workflowId, createdAt } = evaluation;
    if (status !== "running") return evaluation;
    const isGone = await this.#briefly(() => this.caller.temporal.workflow.getHandle(workflowId).describe()).then(
      (run) => run.status.name !== "RUNNING",
      (error: unknown) => error instanceof WorkflowNotFoundError && Date.now() - createdAt > LAUNCH_MS,
    );
    if (!isGone) return evaluation;
    const latest = await this.#own(id);
    return latest.status === "running" ? { ...latest, status: "stopped" } : latest;
  }

  async #summary(evaluation: Evaluation): Promise<EvaluationSummary> {
    return summaryOf(evaluation, await this.caller.services.store.evaluations.countDone(evaluation.id));
  }

  #briefly<Result>(call: () => Promise<Result>): Promise<Result> {
    return inTime(this.caller.temporal, TEMPORAL_TIMEOUT_MS, call);
  }
}
