import { type Model, ModelError, type ModelReply, type ModelRequest, type Usage } from "../core/model.js";
import type { TurnEnd } from "../core/protocol.js";
import { modelFailure } from "../core/public-errors.js";
import { relayed } from "../errors.js";
import { hasReasoning, refusesReasoning } from "../models/reasoning.js";
import type { Turn } from "./turn.js";

const MAX_RETRY_AFTER_MS = 3_600_000;
/** Going back to the first model at every step would cost a timeout each time, and both models' caches. */
const FALLBACK_MS = 300_000;

export interface Call extends Omit<ModelRequest, "caller" | "signal" | "timeoutMs"> {
  purpose: ModelRequest["caller"]["purpose"];
  timeoutSeconds?: number;
}

/** The model itself, or its fallback if the thread has lately turned to that. */
export function modelInUse({ journal }: Turn, model: Model): Model {
  const { fellBackAt } = journal.thread;
  return model.fallback && fellBackAt && Date.now() - fellBackAt < FALLBACK_MS ? model.fallback : model;
}

/** Makes one request, which counts against the chain's budget and is measured. Resolves to the error if the model fails. */
export async function callModel(turn: Turn, model: Model, call: Call): Promise<ModelReply | ModelError> {
  const { purpose, timeoutSeconds = 0, ...request } = call;
  const { visit, thread } = turn.journal;
  const { signal } = turn.control;
  signal.throwIfAborted();
  await turn.models.spendCall();
  turn.control.doing(`model ${model.id}`);
  const began = performance.now();
  const measured = (facts: { usage?: Usage; error?: string }): void =>
    turn.control.measured({ kind: "model", model: model.id, ms: Math.round(performance.now() - began), ...facts });
  try {
    const reply = await model.complete({
      ...request,
      caller: {
        agent: visit.agent,
        thread: visit.thread,
        subsession: visit.delegation?.ordinal,
        replies: thread.replies,
        depth: turn.session.depth,
        purpose,
      },
      timeoutMs: timeoutSeconds * 1000 || turn.config.limits.model_timeout,
      signal,
    });
    measured({ usage: reply.usage });
    return reply;
  } catch (thrown) {
    const error = modelFailure(thrown, `The model ${model.id}`);
    measured({ error: signal.aborted ? "cancelled" : error.code });
    signal.throwIfAborted();
    if (error instanceof ModelError) return error;
    throw error;
  }
}

/** Has the thread forget its reasoning so far, if that is what the provider refused. Says whether it did. */
export async function dropReasoning({ journal, control }: Turn, error: ModelError): Promise<boolean> {
  if (!refusesReasoning(error) || !journal.thread.history.some(hasReasoning)) return false;
  const message = `${journal.redact(error.message)} Asking again without the earlier reasoning.`;
  await journal.append([{ kind: "notice", code: "model_reasoning_refused", message }]);
  control.did("model: refused its earlier reasoning");
  return true;
}

/** Turns the thread to the model's fallback, if it has one and the error is an outage. Says whether it did. */
export async function fallBack({ journal, control }: Turn, { fallback }: Model, error: ModelError): Promise<boolean> {
  const isOutage = error.code === "model_quota_spent" || (error.retry && error.code !== "model_request_invalid");
  if (!fallback || !isOutage) return false;
  const message = `${journal.redact(error.message)} Using ${fallback.id} for the next ${FALLBACK_MS / 60_000} minutes.`;
  await journal.append([{ kind: "notice", code: "model_fallback", message }]);
  control.did(`model: ${error.code}, so ${fallback.id} is asked`);
  return true;
}

/**
 * Decides whether a failed model call is retried, which nothing else does. The workflow does the waiting, so no worker
 * is held.
 */
export async function pauseOrFail(turn: Turn, error: ModelError, retry = error.retry): Promise<TurnEnd> {
  const { failedCalls } = turn.journal.thread;
  const delay = turn.config.limits.model_retries[failedCalls];
  const message = turn.journal.redact(error.message);
  turn.control.did(`model: ${error.code}`);
  if (!retry || delay === undefined) {
    const final = failedCalls > 0 ? `${message} Gave up after ${failedCalls + 1} attempts.` : message;
    await turn.journal.append([{ kind: "notice", code: "model_failed", message: final }]);
    throw new ModelError(relayed(error.code), final);
  }
  const ms = retry.afterMs === undefined ? delay : Math.min(retry.afterMs, MAX_RETRY_AFTER_MS);
  await turn.journal.append([
    { kind: "notice", code: "model_retry", message: `${message} Trying again in ${ms / 1000} s.` },
  ]);
  return { kind: "pauses", ms, reason: `will call the model again after ${error.code}` };
}
