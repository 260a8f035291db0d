import { STATUS_CODES } from "node:http";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { DuetError } from "../errors.js";
import { log } from "../telemetry/log.js";
import type { HttpContext } from "./context.js";
import { RateLimited } from "./start-rate.js";

/** The first match wins. Any other code means that the request itself is wrong. */
const STATUS_BY_CODE: readonly [ContentfulStatusCode, RegExp][] = [
  [401, /^unauthorized$/],
  [403, /^(forbidden|location|visibility|not_resumable|not_restartable|composite_identity_required|access_revoked)$/],
  [403, /_(not_allowed|not_enabled|disabled)$|^(trigger_|chain_|parent_workflow_)/],
  [404, /_not_found$|^(unknown_(item|version|project|user)|root_item_not_readable)$/],
  [409, /^(turn_in_progress|not_waiting|stale_request|ambiguous_request|approval_expected|not_retryable)$/],
  [409, /^(just_restarted|version_immutable|id_taken|item_in_use|fenced)$/],
  [413, /^(body|trace)_too_large$/],
  [422, /^missing_catalog_item_version$/],
  [429, /^rate_limited$/],
  [500, /^internal_error$/],
  [503, /^(starting|no_worker|store_\w+|\w+_unavailable)$/],
];

export function statusOf({ code }: DuetError): ContentfulStatusCode {
  return STATUS_BY_CODE.find(([, codes]) => codes.test(code))?.[0] ?? 400;
}

/** What the caller may be told. A defect's own words go to the operator instead. */
export function presentable(error: unknown): DuetError {
  if (error instanceof DuetError) return error;
  log("error", "Internal error", { error });
  return new DuetError("internal_error", "The server failed. Its log has the cause.");
}

/** Every refusal has a `code` and a `message`. Under /api/v4 they are worded as GitLab's clients expect. */
export function refuse(thrown: unknown, context: HttpContext): Response {
  const error = presentable(thrown);
  const { code, message } = error;
  const status = statusOf(error);
  if (status === 401) context.header("WWW-Authenticate", "Bearer");
  if (error instanceof RateLimited) context.header("Retry-After", String(error.retryAfterSeconds));
  // The rest of the body is never read, so the connection cannot carry another request.
  if (code === "body_too_large") context.header("Connection", "close");
  if (!context.req.path.startsWith("/api/v4/")) return context.json({ code, message }, status);
  const validation = code === "invalid_parameters" ? { error: message } : {};
  return context.json({ code, message: `${status} ${STATUS_CODES[status]} - ${message}`, ...validation }, status);
}
