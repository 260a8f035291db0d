import { Context } from "@temporalio/activity";
import type { EvaluationActivities } from "../core/evaluation-protocol.js";
import { abandonRun, advanceRun, endEvaluation } from "../evaluations/advance.js";
import type { Host } from "../turn/host.js";
import { reporting } from "./failures.js";
import { heartbeating } from "./heartbeat.js";

export function createEvaluationActivities(host: Host): EvaluationActivities {
  const attempt = <Result>(work: () => Promise<Result>): Promise<Result> =>
    heartbeating(Context.current(), () => reporting(host.services, undefined, work, ({ outage }) => outage));
  return {
    advanceEvaluationRun({ evaluation, run }) {
      // A flow test takes as long as a turn, so a worker that is stopped cuts it off in the same way.
      const own = new AbortController();
      const signal = AbortSignal.any([Context.current().cancellationSignal, own.signal]);
      host.turns.add(own);
      return attempt(() => advanceRun(host, evaluation, run, signal)).finally(() => host.turns.delete(own));
    },
    abandonEvaluationRun: ({ evaluation, run, error }) => attempt(() => abandonRun(host, evaluation, run, error)),
    finishEvaluation: ({ evaluation, status }) => attempt(() => endEvaluation(host, evaluation, status)),
  };
}
