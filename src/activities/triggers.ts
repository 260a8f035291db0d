import { Context } from "@temporalio/activity";
import type { TriggerActivities } from "../core/trigger-protocol.js";
import { log } from "../telemetry/log.js";
import { actOnEvent } from "../triggers/act.js";
import { type TriggerContext, triggerContext } from "../triggers/context.js";
import { decideOnEvent } from "../triggers/decide.js";
import { reportRun } from "../triggers/report.js";
import { startRun, stopRun } from "../triggers/start.js";
import type { Host } from "../turn/host.js";
import { reporting } from "./failures.js";
import { heartbeating } from "./heartbeat.js";

export function createTriggerActivities({ services, temporal }: Host): TriggerActivities {
  const activity =
    <Args extends unknown[], Result>(work: (context: TriggerContext, ...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      const current = Context.current();
      const attempt = (): Promise<Result> =>
        work(triggerContext(services, temporal, current.cancellationSignal), ...args);
      return heartbeating(current, () => reporting(services, undefined, attempt, ({ outage }) => outage));
    };
  return {
    decideOnEvent: activity(decideOnEvent),
    actOnEvent: activity(actOnEvent),
    startRun: activity(startRun),
    stopRun: activity(stopRun),
    reportRun: activity(reportRun),
    async abandonEvent(key) {
      log("error", "An event is given up", { key, workflow_id: Context.current().info.workflowExecution?.workflowId });
      await services.store.inbox.markHandled(key);
    },
    async abandonRun(key) {
      log("error", "A trigger is given up", { key, workflow_id: Context.current().info.workflowExecution?.workflowId });
      await services.store.triggerRuns.setOpen(key, false);
    },
  };
}
