import { ActivityFailure, ApplicationFailure, TemporalFailure } from "@temporalio/workflow";
import type * as z from "zod/mini";
import type { Failure } from "../core/protocol.js";

export function failureOf(error: unknown): Failure {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure) return { code: cause.type ?? "internal_error", message: cause.message };
  if (cause instanceof TemporalFailure) {
    return { code: "worker_lost", message: `No worker could finish the session's current step: ${cause.message}.` };
  }
  return { code: "internal_error", message: String(cause) };
}

/** Fails the workflow, with the code as the failure's type and no stack. */
export function fail({ code, message }: Failure): never {
  const failure = ApplicationFailure.nonRetryable(message, code);
  failure.stack = "";
  throw failure;
}

/** Fails a workflow that only Duet should start, if it was given an input that Duet would not have sent. */
export function checkInput(schema: z.ZodMiniType, input: unknown): void {
  if (schema.safeParse(input).success) return;
  fail({ code: "invalid_input", message: "Malformed workflow input. Only Duet itself starts this workflow." });
}
