import type { Session } from "../core/session.js";
import type { Token } from "../core/token.js";
import type { Identity } from "../sessions/authorize.js";
import type { Services } from "../sessions/services.js";
import type { Host } from "./host.js";
import type { TurnJournal } from "./journal.js";
import type { TurnControl } from "./turn.js";

/** What it takes to act outside Duet for one session: on GitLab, on its files, on MCP servers and on other sessions. */
export interface SessionAccess {
  session: Session;
  identity: Identity;
  /** The owner's own GitLab token, if they signed in with one. */
  token: Token | undefined;
  services: Services;
  host: Pick<Host, "checkouts" | "hidden" | "mcp" | "temporal" | "temporalUrls" | "telemetry">;
  journal: TurnJournal;
  control: Pick<TurnControl, "doing" | "did">;
  signal: AbortSignal;
}
