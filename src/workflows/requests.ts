import { ApplicationFailure } from "@temporalio/common";
import type * as z from "zod/mini";
import { type Accepted, batchesOf, type Decision, type Question } from "../core/protocol.js";
import { NOT_JSON, UNREADABLE } from "./converter.js";
import { type ApprovalPayload, approvalPayload, type InputPayload, inputPayload } from "./payloads.js";

export interface Pending extends Question {
  /** The requests of one thread form a batch. */
  thread: string;
  /** Set on a descendant's request: the workflow that takes its answer. */
  workflowId?: string;
}

/** An answer that was found valid, and the open requests that it settles. */
export interface Settlement {
  requests: Pending[];
  decision: Decision;
  /** The answer as a signal, with which release 0.2 and earlier passed it on to a descendant. */
  signal: { name: "input"; payload: InputPayload } | { name: "approval"; payload: ApprovalPayload };
}

/**
 * Finds the requests that an answer settles. This and `matchApproval` throw if the answer is malformed or nothing is
 * waiting for it.
 */
export function matchInput(message: unknown, open: readonly Pending[]): Settlement {
  const payload = parse(inputPayload, message, "input");
  const takingText = open.filter((request) => request.kind !== "tool_approval");
  const named = open.find((request) => request.requestId === payload.requestId);
  if (named ? named.kind === "tool_approval" : open.length > 0 && takingText.length === 0) {
    throw refusal(
      "approval_expected",
      "The session is waiting for a tool call to be approved or rejected, not for text.",
    );
  }
  const requests = addressed(takingText, payload);
  const event = requests[0]?.kind === "approval" ? "modify" : "response";
  return { requests, decision: { event, text: payload.text, by: payload.user }, signal: { name: "input", payload } };
}

export function matchApproval(message: unknown, open: readonly Pending[]): Settlement {
  const payload = parse(approvalPayload, message, "approval");
  const text = payload.message?.trim() ? payload.message : undefined;
  const event = payload.approved ? "approve" : text ? "modify" : "reject";
  return {
    requests: addressed(open, payload),
    decision: { event, text, remember: payload.remember, by: payload.user },
    signal: { name: "approval", payload },
  };
}

/**
 * Makes one decision for each request of a batch. Only the last gets the answer's text, which may be long and should
 * reach the model once.
 */
export function accepted({ requests, decision }: Settlement): Accepted[] {
  const { text: _, ...wordless } = decision;
  return requests.map(({ requestId }, index) => ({
    ...(index === requests.length - 1 ? decision : wordless),
    requestId,
  }));
}

/** Finds the request with this id. Without an id, it finds the open batch, of which there must be only one. */
function addressed(
  open: readonly Pending[],
  { requestId, batch }: Pick<InputPayload, "requestId" | "batch">,
): Pending[] {
  const batches = batchesOf(open);
  if (requestId !== undefined) {
    const named = open.find((request) => request.requestId === requestId);
    if (!named) throw refusal("stale_request", `Request ${requestId} is not open.`);
    return batch ? batches.filter((one) => one.includes(named)).flat() : [named];
  }
  if (batches.length === 0) throw refusal("not_waiting", "The session is not waiting for an answer.");
  if (batches.length > 1) {
    const ids = open.map((request) => request.requestId).join(", ");
    throw refusal("ambiguous_request", `Several agents are waiting. Name the request to answer: ${ids}.`);
  }
  return [...open];
}

function parse<T>(schema: z.ZodMiniType<T>, message: unknown, name: string): T {
  if (message === UNREADABLE) throw refusal("invalid_message", `Malformed ${name}: ${NOT_JSON}.`);
  const result = schema.safeParse(message);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join(".") || "its payload"} ${message}`);
  throw refusal("invalid_message", `Malformed ${name}: ${problems.join("; ")}.`);
}

export function refusal(code: string, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, code);
}
