import { defineQuery, defineSignal, defineUpdate } from "@temporalio/workflow";
import * as z from "zod/mini";
import type { ChildReport, SessionStatus } from "./protocol.js";

/** GitLab's limit on a goal, which is also how a reply travels there. */
export const MAX_TEXT_LENGTH = 65_536;

const text = z.string("must be a string").check(z.maxLength(MAX_TEXT_LENGTH, `is over ${MAX_TEXT_LENGTH} characters`));
const name = z.optional(z.string("must be a string").check(z.maxLength(255, "is over 255 characters")));
const flag = z.boolean("must be true or false");
const object = "must be a JSON object with only the documented keys";

export const inputPayload = z.strictObject(
  { text: text.check(z.regex(/\S/, "is empty")), requestId: name, user: name },
  object,
);

export const approvalPayload = z.strictObject(
  { approved: flag, message: z.nullish(text), requestId: name, remember: z.optional(flag), user: name },
  object,
);

export type InputPayload = z.infer<typeof inputPayload>;

export type ApprovalPayload = z.infer<typeof approvalPayload>;

export const inputSignal = defineSignal<[unknown]>("input");
export const approvalSignal = defineSignal<[unknown]>("approval");
export const stopSignal = defineSignal<[unknown]>("stop");
export const childSignal = defineSignal<[ChildReport]>("childReport");
export const statusQuery = defineQuery<SessionStatus>("status");

/** Each resolves to the ids of the requests that it settled. */
export const sendInputUpdate = defineUpdate<string[], [unknown]>("sendInput");
export const sendApprovalUpdate = defineUpdate<string[], [unknown]>("sendApproval");
