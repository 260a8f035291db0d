import type { Context } from "hono";
import type { WebSocket } from "ws";
import type { SignIns } from "../api/sign-ins.js";
import type { Account } from "../client.js";

export interface HttpEnv {
  Bindings: {
    /** Present when the request asks for a WebSocket. Calling it completes the handshake. */
    upgrade?: (connected: (socket: WebSocket) => void) => void;
  };
  Variables: {
    /** Where callers reach this server, without a trailing slash. */
    serverUrl: string;
    signIns: SignIns;
    /** This variable and the following ones are set once the caller has signed in. */
    account: Account;
    /** Checks the caller's token or key again. Rejects with `unauthorized` if it has stopped working. */
    authenticate: () => Promise<Account>;
    /** What the caller sent: a token or, on Duet's own routes, perhaps a browser's key. */
    token: string;
    /** Call it before starting a session. Rejects with `rate_limited` when the caller has started too many. */
    countStart: () => Promise<void>;
  };
}

export type HttpContext = Context<HttpEnv>;

/** The most that a request's body, or one WebSocket message, may hold. */
export const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
