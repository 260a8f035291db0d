import type { Context } from "hono";
import type { WebSocket } from "ws";
import type { Account } from "../client.js";

export interface HttpEnv {
  Bindings: {
    /** Present when the request asks for a WebSocket. Calling it completes the handshake. */
    upgrade?: (connected: (socket: WebSocket) => void) => void;
  };
  Variables: {
    /** Where callers reach this server, without a trailing slash. */
    serverUrl: string;
    /** This variable and the following ones are set once the caller has signed in. */
    account: Account;
    token: string;
    /** Call it before starting a session. Rejects with `rate_limited` when the caller has started too many. */
    countStart: () => Promise<void>;
  };
}

export type HttpContext = Context<HttpEnv>;

/** The most that a request's body, or one WebSocket message, may hold. */
export const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
