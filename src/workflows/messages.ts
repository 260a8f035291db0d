import { defineQuery, defineSignal, defineUpdate } from "@temporalio/workflow";
import { ANSWERED_SIGNAL, type SessionStatus } from "../core/protocol.js";

export const inputSignal = defineSignal<[unknown]>("input");
export const approvalSignal = defineSignal<[unknown]>("approval");
export const answeredSignal = defineSignal<[unknown]>(ANSWERED_SIGNAL);
export const stopSignal = defineSignal<[unknown]>("stop");
export const childSignal = defineSignal<[unknown]>("childReport");
export const statusQuery = defineQuery<SessionStatus>("status");

/** Each resolves to the ids of the requests that it settled. */
export const sendInputUpdate = defineUpdate<string[], [unknown]>("sendInput");
export const sendApprovalUpdate = defineUpdate<string[], [unknown]>("sendApproval");
