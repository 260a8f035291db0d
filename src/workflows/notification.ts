import { proxyActivities } from "@temporalio/workflow";
import * as z from "zod/mini";
import type { Notification, NotificationActivities, NotificationOutcome } from "../core/notification-protocol.js";
import { checkInput } from "./failures.js";

/** Delivers one notification. It is a workflow of its own, so that a receiver that is down holds up no session. */
export function duoNotification(notification: Notification): Promise<NotificationOutcome> {
  checkInput(z.object({ sessionId: z.number(), urlVariable: z.string() }), notification);
  return proxyActivities<NotificationActivities>({
    summary: `Post to ${notification.urlVariable}`,
    startToCloseTimeout: "1 minute",
    // A person waits for the message, so it goes ahead of the turns that wait for a slot.
    priority: { priorityKey: 1 },
    // The ten attempts span three and a half hours.
    retry: { initialInterval: "5 seconds", backoffCoefficient: 3, maximumInterval: "1 hour", maximumAttempts: 10 },
  }).deliverNotification(notification);
}
