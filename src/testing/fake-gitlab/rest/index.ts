import { Hono } from "hono";
import { forbidden, Refusal, unauthorized } from "../refusal.js";
import { accessTokens } from "./access-tokens.js";
import { auditEvents } from "./audit-events.js";
import type { Call, Env } from "./call.js";
import { ci } from "./ci.js";
import { commits } from "./commits.js";
import { directory } from "./directory.js";
import { draftNotes } from "./draft-notes.js";
import { hooks } from "./hooks.js";
import { issues } from "./issues.js";
import { mergeRequests } from "./merge-requests.js";
import { notes } from "./notes.js";
import { repository } from "./repository.js";
import { search } from "./search.js";

/** Refuses a token that is unknown, blocked or without one of `scopes`. A request with no token passes. */
export function authenticate(c: Call, scopes: string[] | "any"): void {
  const { user, badToken } = c.env;
  // Basic authentication is for git alone.
  if (badToken || /^basic /i.test(c.req.header("Authorization") ?? "")) unauthorized();
  if (user?.blocked) forbidden("Your account has been blocked.");
  if (!user || scopes === "any" || scopes.some((scope) => (c.env.scopes ?? user.scopes).includes(scope))) return;
  throw new Refusal(403, {
    error: "insufficient_scope",
    error_description: "The request requires higher privileges than provided by the access token.",
    scope: scopes.join(" "),
  });
}

function scopesFor(path: string, reading: boolean): string[] | "any" {
  if (path.endsWith("/personal_access_tokens/self")) return "any";
  if (!reading) return ["api"];
  if (/^\/api\/v4\/(users?|version|metadata)\b/.test(path)) return ["api", "read_api", "read_user"];
  return path.includes("/repository/files/") ? ["api", "read_api", "read_repository"] : ["api", "read_api"];
}

export const rest = new Hono<Env>().use((c, next) => {
  const reading = c.req.method === "GET" || c.req.method === "HEAD";
  authenticate(c, scopesFor(c.req.path, reading));
  return reading || c.env.user ? next() : unauthorized();
});

for (const routes of [
  directory,
  issues,
  mergeRequests,
  notes,
  draftNotes,
  repository,
  commits,
  ci,
  search,
  hooks,
  accessTokens,
  auditEvents,
]) {
  rest.route("/", routes);
}
