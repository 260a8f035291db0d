import * as z from "zod/mini";
import { STATUSES } from "../core/protocol.js";
import { MAX_ENTRIES } from "../flow/json-bounds.js";

/** GitLab's limit on a goal. It limits replies too, because GitLab's clients send a reply as a goal. */
export const MAX_TEXT_LENGTH = 65_536;

const text = z.string("must be a string").check(z.maxLength(MAX_TEXT_LENGTH, `is over ${MAX_TEXT_LENGTH} characters`));
const name = z.optional(z.string("must be a string").check(z.maxLength(255, "is over 255 characters")));
const flag = z.boolean("must be true or false");
/** `batch` widens `requestId` to every open request of the same agent. `user` is who answered, for the audit. */
const addressing = { requestId: name, batch: z.optional(flag), user: name };
const object = "must be a JSON object with only the documented keys";

/** The length is checked first, so that a long list does not get a complaint for each entry. */
const list = <Item extends z.ZodMiniType>(item: Item) =>
  z.pipe(z.array(z.any()).check(z.maxLength(MAX_ENTRIES)), z.array(item));

export const inputPayload = z.strictObject({ text: text.check(z.regex(/\S/, "is empty")), ...addressing }, object);

export const approvalPayload = z.strictObject(
  { approved: flag, message: z.nullish(text), ...addressing, remember: z.optional(flag) },
  object,
);

export const answeredPayload = z.object({ requestIds: list(z.string()) });

const question = z.object({
  requestId: z.string(),
  agent: z.string(),
  kind: z.enum(["input", "approval", "tool_approval"]),
  summary: z.string(),
  thread: z.string(),
});

const ancestorIds = z.optional(list(z.number()));

export const ancestorsPayload = z.object({ reportTo: list(z.string()), ancestorIds });

export const reportPayload = z.object({
  id: z.number(),
  workflowId: z.string(),
  order: z.optional(z.number()),
  status: z.enum(STATUSES),
  requests: list(question),
  ancestorIds,
});

export const triggerSettings = z.object({ heartbeatTimeoutMs: z.number(), historyLimit: z.number() });

export const labelled = z.object({ key: z.string(), label: z.string() });

export const runMessage = z.extend(labelled, {
  wants: z.optional(z.enum(["start", "retry", "stop"])),
  by: z.optional(z.string()),
});

export type InputPayload = z.infer<typeof inputPayload>;

export type ApprovalPayload = z.infer<typeof approvalPayload>;
