import { STATUS_CODES } from "node:http";
import { RateLimited } from "../api/start-rate.js";
import { classify } from "../error-codes.js";
import { DuetError } from "../errors.js";
import { log } from "../telemetry/log.js";
import type { HttpContext } from "./context.js";

/** The error to show to the caller. An unexpected error is logged for the operator, and replaced by a general one. */
export function presentable(error: unknown): DuetError {
  if (error instanceof DuetError) return error;
  log("error", "Internal error", { error });
  return new DuetError("internal_error", "The server failed. Its log has the cause.");
}

/** Every refusal has a `code` and a `message`. Under /api/v4 they are worded as GitLab's clients expect. */
export function refuse(thrown: unknown, context: HttpContext): Response {
  const error = presentable(thrown);
  const { code, message } = error;
  const status = classify(code).httpStatus;
  if (status === 401) context.header("WWW-Authenticate", "Bearer");
  if (error instanceof RateLimited) context.header("Retry-After", String(error.retryAfterSeconds));
  // The rest of the body is never read, so the connection cannot carry another request.
  if (code === "body_too_large") context.header("Connection", "close");
  if (!context.req.path.startsWith("/api/v4/")) return context.json({ code, message }, status);
  const validation = code === "invalid_parameters" ? { error: message } : {};
  return context.json({ code, message: `${status} ${STATUS_CODES[status]} - ${message}`, ...validation }, status);
}
