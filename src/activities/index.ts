import type { EvaluationActivities } from "../core/evaluation-protocol.js";
import type { NotificationActivities } from "../core/notification-protocol.js";
import type { Activities } from "../core/protocol.js";
import type { SweepActivities } from "../core/sweep-protocol.js";
import type { TriggerActivities } from "../core/trigger-protocol.js";
import { deliverNotification } from "../notifications/deliver.js";
import type { Host } from "../turn/host.js";
import { finish, halt, hasOpenRequests, logIgnored, showRequests, storeAnswers } from "./bookkeeping.js";
import { createEvaluationActivities } from "./evaluations.js";
import { reporting } from "./failures.js";
import { preauthorize } from "./preauthorize.js";
import { resolveCatalog } from "./resolve-catalog.js";
import { tracedTurn } from "./run-turn.js";
import { createSweepActivities } from "./sweep.js";
import { createTriggerActivities } from "./triggers.js";

export function createActivities(
  host: Host,
): Activities & EvaluationActivities & TriggerActivities & NotificationActivities & SweepActivities {
  const activity =
    <Args extends unknown[], Result>(work: (host: Host, ...args: Args) => Promise<Result>) =>
    (...args: Args): Promise<Result> =>
      reporting(host.services, sessionIdOf(args[0]), () => work(host, ...args));
  return {
    preauthorize: activity(preauthorize),
    resolveCatalog: activity(resolveCatalog),
    runTurn: (input) => tracedTurn(host, input),
    showRequests: activity(showRequests),
    hasOpenRequests: activity(hasOpenRequests),
    storeAnswers: activity(storeAnswers),
    logIgnored: activity(logIgnored),
    halt: activity(halt),
    finish: activity(finish),
    ...createEvaluationActivities(host),
    ...createTriggerActivities(host),
    ...createSweepActivities(host),
    deliverNotification: (notification) =>
      reporting(
        host.services,
        notification.sessionId,
        () => deliverNotification(host.services, notification),
        ({ outage }) => outage,
      ),
  };
}

/** The first argument of most activities is their session's id. */
function sessionIdOf(first: unknown): number | undefined {
  return typeof first === "number" ? first : undefined;
}
